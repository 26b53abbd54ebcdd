"""A server that follows a plan. Unlike a recording, it looks at what it is sent, and keeps a log of that."""

import json
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import httpx

from streamkit.jsontext import Json, as_dict
from streamkit.testing.fuzzing.chooser import Chooser
from streamkit.testing.fuzzing.cutting import cut_delta, reframed
from streamkit.testing.replies import DONE, chunk, event, usage_chunk
from streamkit.wire.chat.plain import PlainChoice
from streamkit.wire.recording import Recording

PROMPT_TOKENS = 1000
RETRY_AFTER = "7"
SERVERS_OWN_ERROR = "ServerError"
"""The type in this server's error bodies, by which a client can tell that one has reached it."""
OVERLOADS = (429, 503)

_END_OF_TURN = 0
_SPACE_THAT_IS_TIDIED = re.compile(r" (?=[.,?!]|n't|'(?:m|s|ve|re))")


@dataclass(frozen=True)
class Answer:
    """One response, as the server's parser gives it."""

    deltas: Sequence[Json] = ()
    finish: str | None = "stop"
    """None for a response that does not get that far."""
    tail: bytes = DONE
    connection_lost: bool = False
    status: int = 200
    raw_text: str | None = None
    """What the model wrote. By default the text of the deltas, as if the parser had found nothing."""

    @property
    def text(self) -> str:
        return "".join(delta.get("content", "") for delta in self.deltas)

    @property
    def token_ids(self) -> list[int]:
        """Each character is a token."""
        return [*map(ord, self.text if self.raw_text is None else self.raw_text), _END_OF_TURN]


class Rule(NamedTuple):
    """A kind of request that the server refuses."""

    refuses: Callable[[Json], object]
    wording: str
    status: int = 400


@dataclass(frozen=True, kw_only=True)
class Plan:
    answers: Sequence[Answer]
    """One for each generation. The last is repeated, as by a model that keeps making its mistake."""
    software: str = "unknown"
    """The owner in its list of models. Only `vllm` gives token ids."""
    rules: Sequence[Rule] = ()
    breaks: Sequence[int] = ()
    """The offsets in the first answer's text at which the server dies, in order."""
    death: Answer = Answer(finish=None, tail=b"")
    """How such a response ends."""
    echoes: bool = False
    """Whether a continuation begins with the text that it continues, as in some builds of llama.cpp."""
    drops_spaces: bool = False
    """Whether `/detokenize` takes the space from before a punctuation mark."""
    failing: Mapping[str, int] = field(default_factory=dict)
    """The status with which `models`, `tokenize`, `detokenize` or a `continuation` fails."""
    cuts: int = 0
    """A seed for the cuts of all responses. With 0, each is in as few pieces as it can be."""

    def as_recording(self, request: Json) -> Recording:
        """As much of the plan as `streamkit replay` can show."""
        answers = [answer for answer in self.answers if answer.status == 200] or [Answer()]
        has_raw_text = self.software == "vllm" and answers[0].raw_text is not None
        asking = request | {"return_token_ids": has_raw_text}
        first, *others = (_streamed(answer, asking, None).body for answer in answers)
        return Recording(
            body=first,
            request=request,
            connection_lost=answers[0].connection_lost,
            regenerations=tuple(body.decode() for body in others),
            raw_texts=(json.dumps({"prompt": answers[0].raw_text}),) if has_raw_text else (),
        )


class Trip(NamedTuple):
    """One chat request that has reached the server."""

    request: Json
    fate: Literal["generated", "continued", "refused", "overloaded"]
    completion_tokens: int = 0
    """As far as the response has reported them."""


class Upstream:
    """A handler for `httpx.MockTransport`."""

    def __init__(self, plan: Plan, model: str) -> None:
        self.trips: list[Trip] = []
        self._plan, self._model = plan, model
        self._chooser = Chooser.seeded(plan.cuts) if plan.cuts else None
        self._breaks = list(plan.breaks)
        self._answers_given = 0

    def __call__(self, request: httpx.Request) -> httpx.Response:
        path, plan = request.url.path, self._plan
        if path == "/v1/chat/completions":
            return self._chat(json.loads(request.content))
        if status := plan.failing.get(path.rpartition("/")[2]):
            return _failure(status)
        if path == "/v1/models":
            return httpx.Response(200, json={"data": [{"id": self._model, "owned_by": plan.software}]})
        if path == "/tokenize" and plan.software == "vllm":
            return httpx.Response(200, json={"tokens": list(map(ord, json.loads(request.content)["prompt"]))})
        if path == "/detokenize" and plan.software == "vllm":
            text = "".join(map(chr, json.loads(request.content)["tokens"]))
            return httpx.Response(
                200, json={"prompt": _SPACE_THAT_IS_TIDIED.sub("", text) if plan.drops_spaces else text}
            )
        return _failure(404)

    def answer_to(self, request: Json) -> bytes:
        """What a client gets that asks without streamkit."""
        return self._chat(request).read()

    def _chat(self, request: Json) -> httpx.Response:
        for rule in self._plan.rules:
            if rule.refuses(request):
                self.trips.append(Trip(request, "refused"))
                return _failure(rule.status, rule.wording)

        continues = request.get("continue_final_message") and request.get("add_generation_prompt") is False
        answer = self._continuation(request["messages"][-1]["content"]) if continues else self._generation()
        if answer.status != 200:
            self.trips.append(Trip(request, "overloaded" if answer.status in OVERLOADS else "refused"))
            return _failure(answer.status)

        counted = len(answer.token_ids) if answer.finish and _wants_usage(request) else 0
        self.trips.append(Trip(request, "continued" if continues else "generated", counted))
        if self._plan.software != "vllm":
            request = request | {"return_token_ids": False}
        if request.get("stream"):
            return as_response(_streamed(answer, request, self._chooser))
        return httpx.Response(200, json=_whole(answer, request)) if answer.finish else _failure(500)

    def _generation(self) -> Answer:
        answers = self._plan.answers
        answer = answers[min(self._answers_given, len(answers) - 1)]
        self._answers_given += 1
        if self._breaks and self._answers_given == 1:
            thoughts = [delta for delta in answer.deltas if "reasoning" in delta]
            return replace(self._plan.death, deltas=[*thoughts, {"content": answer.text[: self._breaks.pop(0)]}])
        return answer

    def _continuation(self, prefill: str) -> Answer:
        plan, first = self._plan, self._plan.answers[0]
        if status := plan.failing.get("continuation"):
            return Answer(status=status)
        if not first.text.startswith(prefill):
            return Answer([{"content": "The model was made to go on from words that it had not written."}])
        start = 0 if plan.echoes else len(prefill)
        if self._breaks:
            return replace(plan.death, deltas=[{"content": first.text[start : self._breaks.pop(0)]}])
        return replace(first, deltas=[{"content": first.text[start:]}])


def _failure(status: int, wording: str = "The server cannot answer.") -> httpx.Response:
    headers = {"retry-after": RETRY_AFTER} if status in OVERLOADS else {}
    error = {"message": wording, "type": SERVERS_OWN_ERROR, "code": status}
    return httpx.Response(status, headers=headers, json={"error": error})


def _wants_usage(request: Json) -> bool:
    return not request.get("stream") or bool(as_dict(request.get("stream_options")).get("include_usage"))


def _streamed(answer: Answer, request: Json, chooser: Chooser | None) -> Recording:
    deltas = [piece for delta in answer.deltas for piece in cut_delta(delta, chooser)] if chooser else answer.deltas
    chunks = [chunk({"role": "assistant", "content": ""}), *map(chunk, deltas)]
    if answer.finish:
        chunks.append(chunk({}, answer.finish))
    ids = answer.token_ids
    if request.get("return_token_ids"):
        chunks[0]["prompt_token_ids"] = [1, 2, 3]
        for place, later in enumerate(chunks[1:]):
            start, end = (len(ids) * share // (len(chunks) - 1) for share in (place, place + 1))
            later["choices"][0]["token_ids"] = ids[start:end]
    if answer.finish and _wants_usage(request):
        chunks.append(usage_chunk(PROMPT_TOKENS, len(ids)))
    parts = [*map(event, chunks), answer.tail]
    body, cuts = reframed(parts, chooser) if chooser else (b"".join(parts), ())
    return Recording(body=body, cuts=cuts, connection_lost=answer.connection_lost)


def _whole(answer: Answer, request: Json) -> Json:
    said = PlainChoice()
    for delta in answer.deltas:
        said.add({"delta": delta})
    calls = [call for delta in answer.deltas for call in delta.get("tool_calls", ())]
    message = {
        "role": "assistant",
        "content": said.text or None,
        "reasoning": said.reasoning or None,
        "tool_calls": calls,
    }
    choice: Json = {"index": 0, "message": message, "finish_reason": answer.finish}
    if request.get("return_token_ids"):
        choice["token_ids"] = answer.token_ids
    return usage_chunk(PROMPT_TOKENS, len(answer.token_ids)) | {"object": "chat.completion", "choices": [choice]}


class RecordedUpstream:
    """A handler that gives a recording's answers in order."""

    def __init__(self, recording: Recording) -> None:
        self.trips: list[Trip] = []
        self._answers = iter([recording, *(Recording(body=body.encode()) for body in recording.regenerations)])

    def __call__(self, request: httpx.Request) -> httpx.Response:
        if not request.url.path.endswith("/chat/completions"):
            return _failure(404)
        self.trips.append(Trip(json.loads(request.content), "generated"))
        # A refused connection would look like a restart, which is waited for.
        return as_response(next(self._answers, Recording(connection_lost=True)))


def as_response(recording: Recording) -> httpx.Response:
    return httpx.Response(recording.status, headers={"content-type": "text/event-stream"}, stream=_Body(recording))


class _Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def __iter__(self) -> Iterator[bytes]:
        recording = self._recording
        yield from (recording.body[start:end] for start, end in pairwise((0, *recording.cuts, None)))
        if recording.connection_lost:
            raise httpx.ReadError("as recorded")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for part in self:
            yield part
