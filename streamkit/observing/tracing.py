"""An OpenTelemetry span for each request. It holds nothing that a user or a model has written.

The names are those of an inference span in https://opentelemetry.io/docs/specs/semconv/gen-ai/gen-ai-spans/.
"""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from opentelemetry import context, propagate, trace

from streamkit.errors import Refusal
from streamkit.events import Notice
from streamkit.jsontext import as_str
from streamkit.observing.observer import Listener, Observer
from streamkit.wire.headers import without

_SAMPLING = ("temperature", "top_p", "frequency_penalty", "presence_penalty")
_LARGEST = 2**63 - 1


class Tracing(Listener):
    def __init__(self) -> None:
        self._tracer = trace.get_tracer("streamkit")
        self._spans: WeakKeyDictionary[Observer, trace.Span] = WeakKeyDictionary()

    def began(self, seen: Observer) -> None:
        carried = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in seen.headers}
        parent = propagate.extract(carried, context.get_current())
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai"}  # the API's flavour
        attributes |= {"gen_ai.request.model": seen.model} if seen.model else {}
        span = self._tracer.start_span(f"chat {seen.model}".rstrip(), parent, trace.SpanKind.CLIENT, attributes)
        if span.is_recording():
            self._spans[seen] = span
            onward: dict[str, str] = {}
            propagate.inject(onward, trace.set_span_in_context(span, parent))
            added = [(name.lower().encode(), value.encode()) for name, value in onward.items()]
            seen.headers = [*without(seen.headers, *(name for name, _ in added)), *added]

    def first_output(self, seen: Observer) -> None:
        if span := self._spans.get(seen):
            span.add_event("streamkit.first_output")

    def notice(self, seen: Observer, notice: Notice) -> None:
        if span := self._spans.get(seen):
            span.add_event("streamkit.notice", {"streamkit.notice.kind": notice.kind})

    def ended(self, seen: Observer) -> None:
        if not (span := self._spans.pop(seen, None)):
            return
        attributes = (*_of_request(seen), *_of_response(seen))
        span.set_attributes({name: value for name, value in attributes if value not in (None, "", [])})
        if error := seen.error:
            span.set_attribute("error.type", str(error.http_status) if isinstance(error, Refusal) else error.kind)
            span.set_status(trace.StatusCode.ERROR, error.remedy)
        span.end()


def _of_request(seen: Observer) -> Iterator[tuple[str, Any]]:
    request = seen.request
    yield "streamkit.request_id", seen.request_id
    yield "streamkit.observe_only", seen.only_observes
    yield "gen_ai.output.type", None if request.answer_schema is None else "json"
    yield "gen_ai.request.choice.count", None if request.choices == 1 else _number(request.choices, int)
    yield "gen_ai.request.max_tokens", _number(request.max_tokens, int)
    yield "gen_ai.request.stream", True if request.is_streamed else None
    yield "gen_ai.request.top_k", _number(request.body.get("top_k"), int)
    yield "gen_ai.request.seed", _number(request.body.get("seed"), int)
    yield from ((f"gen_ai.request.{name}", _number(request.body.get(name), float)) for name in _SAMPLING)


def _of_response(seen: Observer) -> Iterator[tuple[str, Any]]:
    yield "streamkit.outcome", seen.outcome
    yield from ((f"gen_ai.response.{name}", as_str(seen.envelope.head.get(name))) for name in ("id", "model"))
    yield "gen_ai.response.finish_reasons", seen.finish_reasons
    if usage := seen.usage:
        yield "gen_ai.usage.input_tokens", usage.prompt_tokens
        yield "gen_ai.usage.output_tokens", usage.completion_tokens


def _number(value: object, kind: type[float]) -> float | None:
    """A client may send anything, and OTLP holds only 64 bits."""
    return kind(value) if isinstance(value, int | float) and abs(value) <= _LARGEST else None
