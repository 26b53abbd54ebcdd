"""The same answers as vLLM sends them, with and without the ids of their tokens."""

import json
from collections.abc import Callable
from functools import cache

import httpx

import streamkit
from benchmarks.contenders import URL, Reader, wrapped
from benchmarks.playback import playing
from benchmarks.workloads import PROSE, REQUEST, SIZE, copies, file_arguments
from streamkit.testing.replies import DONE, chunk, event, tokens

ASKS_FOR_IDS = {"return_token_ids": True}
Said = list[tuple[dict, str]]
"""Each chunk's delta, with the token that the model wrote for it."""


def _prose() -> Said:
    return [({"content": token}, token) for token in tokens(copies(PROSE, SIZE))]


def _native_call() -> Said:
    def fragment(**fields: object) -> dict:
        return {"tool_calls": [{"index": 0, **fields}]}

    said: Said = [({}, token) for token in tokens('<tool_call>\n{"name": "write_file", "arguments":')]
    said.append((fragment(id="call_a", type="function", function={"name": "write_file"}), " "))
    said += ((fragment(function={"arguments": token}), token) for token in tokens(file_arguments(SIZE)))
    return said + [({}, token) for token in tokens("}\n</tool_call>")]


ANSWERS: dict[str, Callable[[], Said]] = {"prose": _prose, "native call": _native_call}


@cache
def spoken(answer: str, *, with_ids: bool) -> list[bytes]:
    """One event for each read. Without ids, vLLM leaves out the chunks that say nothing."""
    said = ANSWERS[answer]()
    reason = "tool_calls" if any("tool_calls" in delta for delta, _ in said) else "stop"
    first = chunk({"role": "assistant", "content": ""}) | {"prompt_token_ids": [7] * 300 if with_ids else None}
    chunks = [
        chunk(delta, token_ids=[10_000 + place] if with_ids else None)
        for place, (delta, _) in enumerate(said)
        if delta or with_ids
    ]
    last = chunk({}, reason, stop_reason=None, token_ids=[2] if with_ids else None)
    chunks.append(last | {"system_fingerprint": "vllm-0.35.0"})
    return [event(first), *(event(each | {"kv_transfer_params": None}) for each in chunks), DONE]


class PlayedVllm(httpx.AsyncBaseTransport):
    def __init__(self, answer: str) -> None:
        self.gave_ids = self.detokenized = False
        self._probe = ""
        self._streams = {with_ids: playing(spoken(answer, with_ids=with_ids)) for with_ids in (False, True)}
        self._raw_text = "".join(token for _, token in ANSWERS[answer]()) + "<|im_end|>"

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if request.url.path.endswith("/models"):
            return httpx.Response(200, json={"data": [{"id": REQUEST["model"], "owned_by": "vllm"}]})
        if request.url.path == "/tokenize":  # It is asked once, to see whether the tokenizer keeps spaces.
            self._probe = json.loads(request.content)["prompt"]
            return httpx.Response(200, json={"tokens": [0]})
        if request.url.path == "/detokenize":
            self.detokenized = True
            is_probe = len(request.content) < 100
            return httpx.Response(200, json={"prompt": self._probe if is_probe else self._raw_text})
        self.gave_ids = bool(json.loads(request.content).get("return_token_ids"))
        return await self._streams[self.gave_ids].handle_async_request(request)


def through_the_transport(server: PlayedVllm, **options: object) -> Reader:
    """It reads only the bytes, since an SDK's parsing would hide the difference."""
    http = httpx.AsyncClient(transport=streamkit.AsyncTransport(server, **options))

    async def read() -> str:
        async with http.stream("POST", URL, json=REQUEST) as response:
            async for part in response.aiter_bytes():
                last = part
        return json.loads(last.split(b"\n\n")[-3].removeprefix(b"data:"))["choices"][0]["finish_reason"]

    return read


WAYS: dict[tuple[str, bool], Callable[[PlayedVllm], Reader]] = {
    ("wrap", False): lambda server: wrapped(server, REQUEST),
    ("wrap", True): lambda server: wrapped(server, REQUEST | ASKS_FOR_IDS),
    ("transport", False): lambda server: through_the_transport(server, raw_tokens=False),
    ("transport", True): through_the_transport,
}
"""By the way in, and whether ids come. The transport asks for them since the list of models shows vLLM."""
