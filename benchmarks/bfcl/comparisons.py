"""Asks each question through streamkit, and scores both what the server sent and what streamkit made of it."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field

import httpx

import streamkit
from benchmarks.bfcl.answers import SavedAnswer
from benchmarks.bfcl.models import Respondent
from benchmarks.bfcl.question import CannotRun, Question
from benchmarks.bfcl.received import Received, read
from benchmarks.bfcl.values import altered


@dataclass(slots=True)
class Comparison:
    """What became of one question. Both sides read the same first generation, so luck cannot part them."""

    answer: SavedAnswer
    question: Question
    plain: Received | None = None
    delivered: Received = field(default_factory=Received)
    written: list[str] = field(default_factory=list)
    """The text of each try."""
    requests: int = 0
    unanswered: int = 0
    """Further requests for which no answer is saved."""

    @property
    def right_without(self) -> bool:
        return self._is_right(self.plain)

    @property
    def right_with(self) -> bool:
        return self._is_right(self.delivered)

    @property
    def altered(self) -> list[object]:
        """The delivered values that the model did not write."""
        return altered(self.delivered.calls or [], "\n".join(self.written))

    def _is_right(self, received: Received | None) -> bool:
        calls = received.calls if received else None
        return calls is not None and self.question.accepts(calls)


_current: ContextVar[Comparison] = ContextVar("comparison")


class _Tap(httpx.BaseTransport):
    """Lies under streamkit, and so sees each request as it leaves and each response before it is mended."""

    def __init__(self, model: Respondent) -> None:
        self._model = model

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        comparison = _current.get(None)
        if comparison is None or not request.url.path.endswith("/chat/completions"):
            return _again(self._model.server.send(request))
        body = json.loads(request.read())
        earlier = comparison.requests
        comparison.requests += 1
        answered = self._model.respond(comparison.answer, body, earlier)
        if answered is None:
            comparison.unanswered += 1
            return httpx.Response(503, json={"error": {"message": "No answer is saved for this request."}})
        response, text = answered
        if not earlier:
            comparison.plain = read(response)
        comparison.written.append(text)
        return _again(response)


def _again(response: httpx.Response) -> httpx.Response:
    """A response that has been read, to be read once more, event by event."""
    headers = {"content-type": response.headers.get("content-type", "")}
    return httpx.Response(response.status_code, headers=headers, content=iter(response.content.splitlines(True)))


def run(
    model: Respondent, answers: Sequence[SavedAnswer], questions: Mapping[str, Question], concurrency: int
) -> list[Comparison]:
    """With streamkit's transport and its default options."""

    def attempt(answer: SavedAnswer) -> Comparison:
        question = questions[answer.id]
        comparison = Comparison(answer, question)
        _current.set(comparison)
        body = model.settings(answer) | {"messages": question.messages, "tools": question.tools, "stream": True}
        comparison.delivered = read(client.post("chat/completions", json=body))
        if comparison.plain is None:
            raise CannotRun(f"No answer is saved for the request that asks {answer.id}. --record would get one.")
        return comparison

    server, transport = model.server, streamkit.Transport(_Tap(model))
    with httpx.Client(
        base_url=server.base_url, headers=server.headers, timeout=server.timeout, transport=transport
    ) as client:
        with ThreadPoolExecutor(concurrency) as pool:
            comparisons = list(pool.map(attempt, answers))
    errors = [comparison.plain.error for comparison in comparisons if comparison.plain and comparison.plain.error]
    if errors and len(errors) == len(comparisons):
        raise CannotRun(f"The server failed every request, the first with {errors[0]}")
    return comparisons
