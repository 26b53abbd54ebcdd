"""Spans, as OpenTelemetry's own SDK exports them."""

import asyncio

import httpx
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

import streamkit
from streamkit.asgi import Middleware
from streamkit.testing import Reply, ScriptedServer
from tests.support import CALL, REQUEST

URL = "http://model.test/v1/chat/completions"
TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
HEADERS = {"traceparent": f"00-{TRACE}-{PARENT}-01", "x-request-id": "r1"}


@pytest.fixture
def spans(monkeypatch):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


def through_the_middleware(server, **body):
    client = httpx.AsyncClient(transport=httpx.ASGITransport(Middleware(server)))
    asyncio.run(client.post(URL, json=REQUEST | body, headers=HEADERS))


def test_a_request_is_a_span_between_the_callers_and_the_upstreams(spans):
    sampling = {"temperature": 1, "max_tokens": 900, "seed": 10**30, "top_p": "high"}
    through_the_middleware(server := ScriptedServer(CALL), stream=False, **sampling)
    [span] = spans()
    assert (span.name, span.kind, f"{span.parent.span_id:016x}") == ("chat some-model", trace.SpanKind.CLIENT, PARENT)
    assert server.headers[0]["traceparent"].startswith(f"00-{TRACE}-{span.context.span_id:016x}-")
    attributes = dict(span.attributes)
    assert {name for name in attributes if name.startswith("gen_ai")} <= set(map(str, vars(gen_ai_attributes).values()))
    assert attributes.pop("gen_ai.usage.input_tokens") > 0 < attributes.pop("gen_ai.usage.output_tokens")
    assert attributes == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "some-model",
        "gen_ai.request.max_tokens": 900,
        "gen_ai.request.temperature": 1.0,
        "gen_ai.response.id": "chatcmpl-1",
        "gen_ai.response.model": "scripted",
        "gen_ai.response.finish_reasons": ("tool_calls",),
        "streamkit.request_id": "r1",
        "streamkit.observe_only": False,
        "streamkit.outcome": "mended",
    }
    assert [e.attributes["streamkit.notice.kind"] for e in span.events if e.name == "streamkit.notice"] == ["text_call"]
    assert "Lyon" not in span.to_json()


def test_a_stream_is_marked_and_top_k_is_an_integer(spans):
    through_the_middleware(ScriptedServer("Fine."), top_k=20)
    [span] = spans()
    assert [repr(span.attributes[f"gen_ai.request.{name}"]) for name in ("stream", "top_k")] == ["True", "20"]


@pytest.mark.parametrize(("status", "kind"), [(429, "429"), (200, "upstream")])
def test_a_failure_is_an_error_without_the_servers_words(spans, status, kind):
    through_the_middleware(ScriptedServer(Reply(status=status, body=b'{"error": "Lyon"}')))
    [span] = spans()
    assert (span.status.status_code, span.attributes["error.type"]) == (trace.StatusCode.ERROR, kind)
    assert "Lyon" not in span.to_json()


def test_the_transports_span_stands_under_the_current_one(spans):
    with trace.get_tracer("app").start_as_current_span("work") as work:
        streamkit.http_client(ScriptedServer("Fine.")).post(URL, json=REQUEST)
    assert spans()[0].parent.span_id == work.context.span_id


def test_without_an_sdk_the_callers_header_passes_as_it_is():
    through_the_middleware(server := ScriptedServer("Fine."))
    assert server.headers[0]["traceparent"] == HEADERS["traceparent"]
