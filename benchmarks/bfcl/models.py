"""Who answers a request: a live model, or the saved answers through a scripted server."""

from dataclasses import dataclass
from typing import Protocol

import httpx

from benchmarks.bfcl.answers import MODEL, SETS, Generation, SavedAnswer, fingerprint
from benchmarks.bfcl.question import CannotRun
from benchmarks.bfcl.received import Received, read
from streamkit.jsontext import Json

END_OF_TURN = "<|im_end|>"
_SAMPLING = ("temperature", "top_p", "max_tokens", "seed")
# llama.cpp's defaults would narrow the sampling, and vLLM's would drop the control tokens.
_UNFILTERED = {"top_k": 0, "min_p": 0, "skip_special_tokens": False}


class Respondent(Protocol):
    """What a comparison asks."""

    server: httpx.Client

    def settings(self, answer: SavedAnswer) -> Json:
        """The fields of the first request, apart from its messages and tools."""

    def respond(self, answer: SavedAnswer, body: Json, earlier: int) -> tuple[httpx.Response, str] | None:
        """The server's whole response, and the text that the model wrote. None if that is not known."""


@dataclass(frozen=True, slots=True)
class LiveModel:
    """Any OpenAI-compatible server. Whether the model thinks is left to it."""

    server: httpx.Client
    name: str
    max_tokens: int

    def settings(self, answer: SavedAnswer) -> Json:
        how = SETS[answer.set]
        return {"model": self.name, "temperature": how.temperature, "top_p": how.top_p, "max_tokens": self.max_tokens}

    def respond(self, answer: SavedAnswer, body: Json, earlier: int) -> tuple[httpx.Response, str]:
        response = self.server.post("chat/completions", json=body)
        received = read(response)
        parsed = [received.text, *(function["arguments"] for function in received.functions.values())]
        return response, _raw_text(self.server, self.name, received) or "\n".join(parsed)


@dataclass(frozen=True, slots=True)
class SavedModel:
    """Has the scripted server write what the model wrote for that very request, and never anything else."""

    server: httpx.Client
    weights: httpx.Client | None = None
    """A server with the real model, vLLM or llama.cpp. It is asked what has no saved answer, which is then kept."""

    def settings(self, answer: SavedAnswer) -> Json:
        how = SETS[answer.set]
        sampling = {"temperature": how.temperature, "top_p": how.top_p, "max_tokens": how.max_tokens}
        return {"model": MODEL, **sampling, "chat_template_kwargs": {"enable_thinking": how.thinking}}

    def respond(self, answer: SavedAnswer, body: Json, earlier: int) -> tuple[httpx.Response, str] | None:
        key = fingerprint(body, earlier)
        if key not in answer.generations and self.weights:
            answer.generations[key] = self._generate(self.weights, body)
        generation = answer.generations.get(key)
        if generation is None:
            return None
        body = body | {"vllm_xargs": {"script": generation.text}}
        if generation.cut:  # The text may now take fewer tokens than the model spent on it.
            counting = {"prompt": generation.text, "add_special_tokens": False}
            body["max_tokens"] = _beside(self.server, "tokenize", counting).raise_for_status().json()["count"]
        return self.server.post("chat/completions", json=body), generation.text

    def _generate(self, weights: httpx.Client, body: Json) -> Generation:
        """vLLM renders the prompt and the weights only continue it, so no parser or grammar has a part in the text."""
        chat = {key: body[key] for key in ("messages", "tools", "chat_template_kwargs") if key in body}
        prompt = _beside(self.server, "tokenize", chat).raise_for_status().json()["tokens"]
        sampling = {key: body[key] for key in _SAMPLING if key in body}
        response = weights.post("completions", json={"model": MODEL, "prompt": prompt, **sampling, **_UNFILTERED})
        if not response.is_success:
            raise CannotRun(f"{weights.base_url} gave no text to save: HTTP {response.status_code}: {response.text}")
        choice = response.json()["choices"][0]
        return Generation(choice["text"].removesuffix(END_OF_TURN), cut=choice["finish_reason"] == "length")


def _raw_text(server: httpx.Client, model: str, received: Received) -> str | None:
    if not received.token_ids:
        return None
    response = _beside(server, "detokenize", {"model": model, "tokens": received.token_ids})
    return str(response.json()["prompt"]) if response.is_success else None


def _beside(server: httpx.Client, route: str, body: Json) -> httpx.Response:
    """vLLM has these routes beside /v1."""
    return server.post(server.base_url.join(f"../{route}"), json=body)
