"""The lane cannot be seen: with it on and off, under any cut, the same bytes, events, notices and metrics come."""

import re
from collections import Counter
from itertools import pairwise
from unittest import mock

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import REGISTRY

import streamkit
from streamkit import Limits, Reasoning, Text
from streamkit.exchange import attempt, lane, outputs
from streamkit.testing.replies import DONE, chunk, event, tokens
from tests.support import CALL, REQUEST, native, payloads, sse

PROSE = "The train reaches the coast at six, so sleep early. "
PIECES = [
    *(PROSE, PROSE * 12, "Il fait 12 °C 🙂. ", "\n", "\n\n", " ", "    ", "> ", "- ", '"', "“", "”", "\\", ".", "Next"),
    *("`", "```python\n", "\n```\n", "~~~", "<code>", "</code>", "<!--", "-->", "<", "<tool", "[", "{", "call", " f"),
    *(CALL, f"\n{CALL}\n", "call:get_time{}", "get_time()", '{"name": "get_time", "arguments": {}}'),
    *("<think>", "</think>", "<|im_end|>", "<|im_start|>user\n", "[TOOL_CALLS]", "\ud83d"),
]
REQUESTS = {
    "chat/completions": REQUEST,
    "responses": {"model": "m", "stream": True, "store": False, "input": "Go."},
    "messages": {"model": "m", "stream": True, "messages": REQUEST["messages"], "tools": [{"name": "get_time"}]},
}
OPTIONS = [{}, {"for_agents": True}, {"limits": Limits(held_size=700)}, {"limits": Limits(event_size=400)}]
# Ids and times that streamkit makes up.
MADE_UP = re.compile(rb'"(?:\w*_)?(?:id|created|created_at|completed_at)":\s*(?:"[^"]*"|\d+)')


@st.composite
def deltas(draw):
    found = []
    for field in draw(st.lists(st.sampled_from(["content", "content", "reasoning"]), min_size=1, max_size=3)):
        text = "".join(draw(st.lists(st.sampled_from(PIECES), max_size=12)))
        width = draw(st.sampled_from([0, 0, 1, 2, 5, 40]))
        pieces = [text[start : start + width] for start in range(0, len(text), width)] if width else tokens(text)
        found += [{field: piece} for piece in pieces]
        if draw(st.integers(0, 5)) == 0:
            found.append(native("get_time", "{}", index=len(found)))
    return found


@st.composite
def reads(draw, ids=None):
    """A response, with some of its reads joined and some cut anywhere. It may break off."""
    events = [event(chunk(delta, token_ids=ids)) for delta in ({"role": "assistant"}, *draw(deltas()))]
    ending = draw(st.sampled_from(["stop", "stop", "length", None]))
    events += [event(chunk({}, ending, token_ids=ids)), DONE] if ending else []
    body = b"".join(events)
    ends = [found.end() for found in re.finditer(b"\n\n", body)][:: draw(st.sampled_from([1, 1, 3]))]
    cuts = sorted({0, len(body), *ends, *draw(st.lists(st.integers(0, len(body)), max_size=4))})
    return [body[start:end] for start, end in pairwise(cuts)]


def counted():
    samples = (sample for metric in REGISTRY.collect() for sample in metric.samples)
    counts = (each for each in samples if re.fullmatch(r"streamkit_.*_(total|count)", each.name))
    return Counter({(each.name, *each.labels.values()): each.value for each in counts})


def guarded(parts, route="chat/completions", owner="nobody", **options):
    notices, asked, before = [], [], counted()

    def serve(request):
        asked.append(request.content)
        if request.url.path.endswith("/models"):
            return httpx.Response(200, json={"data": [{"id": REQUESTS[route]["model"], "owned_by": owner}]})
        return httpx.Response(200, content=iter(parts if request.url.path.endswith("/completions") else [b"{}"]))

    options |= {"translate": True, "metrics": True, "on_notice": notices.append}
    with httpx.Client(transport=streamkit.Transport(httpx.MockTransport(serve), **options)) as client:
        response = client.post(f"http://127.0.0.1/v1/{route}", json=REQUESTS[route])
    told = [(notice.kind, notice.message, notice.original) for notice in notices]
    return response.status_code, MADE_UP.sub(b'"id":0', response.content), told, counted() - before, asked


def wrapped(parts, **options):
    events = []
    stream = streamkit.wrap_sync(parts, REQUEST, **options)
    try:
        events += stream
        step = stream.result()
    except streamkit.StreamError as error:
        events.append(str(error))
        step = error.partial
    return re.sub(r"\bid='\w*'", "", repr(events)), step.text, step.reasoning


def is_the_same_on_and_off(run):
    with mock.patch.object(attempt.Attempt, "_open_lane"):
        without_it = run()
    assert run() == without_it


@settings(max_examples=40, deadline=None)
@given(reads(), st.sampled_from(list(REQUESTS)), st.sampled_from(OPTIONS))
def test_on_the_wire(parts, route, options):
    is_the_same_on_and_off(lambda: guarded(parts, route, **options))


@settings(max_examples=15, deadline=None)
@given(reads(ids=[17]))
def test_with_hidden_token_ids(parts):
    is_the_same_on_and_off(lambda: guarded(parts, owner="vllm"))


@settings(max_examples=30, deadline=None)
@given(reads(), st.sampled_from([{}, {"limits": Limits(held_size=700)}, {"pipeline": streamkit.SplitReasoning()}]))
def test_as_events(parts, options):
    is_the_same_on_and_off(lambda: wrapped(parts, **options))


@pytest.fixture
def taken(monkeypatch):
    """The chunks that have gone through a lane."""
    chunks, read = [], lane.Lane.read

    def noting(self, data):
        items = read(self, data)
        chunks.extend([] if items is None else [data])
        return items

    monkeypatch.setattr(lane.Lane, "read", noting)
    return chunks


@pytest.mark.parametrize("field", ["content", "reasoning"])
@pytest.mark.parametrize(("route", "owner"), [*((route, "nobody") for route in REQUESTS), ("chat/completions", "vllm")])
def test_nearly_all_prose_takes_it(taken, route, owner, field):
    pieces, ids = tokens(PROSE * 20), [17] if owner == "vllm" else None
    said = ({"role": "assistant"}, *({field: piece} for piece in pieces), {"content": "Done."})
    guarded([*(event(chunk(delta, token_ids=ids)) for delta in said), DONE], route, owner, for_agents=True)
    assert len(taken) > 0.85 * len(pieces)


@pytest.mark.parametrize("field", ["content", "reasoning"])
def test_a_loop_is_cut_at_the_same_character(taken, field):
    parts = sse(*[{field: "Again and again. " * 3}] * 1100)
    is_the_same_on_and_off(lambda: guarded(parts, for_agents=True))
    assert taken
    assert len(payloads(guarded(parts, for_agents=True)[1])) < len(parts) * (2 if field == "reasoning" else 1)


def test_text_after_blank_text_still_counts_as_said(taken):
    """Otherwise the answer that breaks off would be asked for again, and said twice."""
    parts = sse({"reasoning": "Hm."}, *" " * 8, *tokens(PROSE), finish=None)
    is_the_same_on_and_off(lambda: guarded(parts))
    assert taken


def test_a_step_that_is_read_in_mid_stream_has_all_that_has_left(taken):
    stream = streamkit.wrap_sync(sse(*tokens(PROSE * 3)), REQUEST)
    said = "".join(next(stream).text for _ in range(20))
    assert taken
    assert stream._exchange.step(0).text == said
    assert stream.result().text == PROSE * 3


def test_a_chunk_in_it_puts_off_the_heartbeat(taken, monkeypatch):
    now = 1.0
    monkeypatch.setattr(outputs.time, "monotonic", lambda: now)
    monkeypatch.setattr(lane, "monotonic", lambda: now)

    def slowly():
        nonlocal now
        for part in sse(*tokens(PROSE * 3), finish=None):
            now += 1
            yield part
        yield b": a comment, which is a chance for a heartbeat\n\n"
        yield DONE

    deltas = [fields["choices"][0] for fields in payloads(guarded(slowly())[1])]
    assert taken
    assert [choice["finish_reason"] for choice in deltas if not choice["delta"]] == ["stop"]


class Counting(streamkit.ExtractToolCalls):
    def __init__(self, seen):
        super().__init__()
        self.seen = seen

    def feed(self, event):
        self.seen.append(event)
        return super().feed(event)


@pytest.mark.parametrize("kind", ["function", "subclass"])
def test_a_users_stage_sees_every_event(taken, kind):
    seen, pieces = [], tokens(PROSE * 3)
    pipelines = {
        "function": streamkit.default_pipeline() | (lambda event: seen.append(event) or event),
        "subclass": streamkit.default_pipeline(Counting(seen)),
    }
    guarded(sse(*({"reasoning": piece} for piece in pieces), *pieces), pipeline=pipelines[kind])
    assert [event for event in seen if isinstance(event, Text | Reasoning)] == [
        *map(Reasoning, pieces),
        *map(Text, pieces),
    ]
    assert not taken
