import itertools
import time

import pytest

import streamkit
from streamkit import Text
from streamkit.testing.replies import DONE, chunk, event, tokens, usage_chunk
from tests.support import CALL, REQUEST, payloads, sse


def wire(parts, **options):
    return b"".join(streamkit.wrap_sync(parts, REQUEST, **options).sse())


def test_untouched_chunks_leave_as_their_own_bytes():
    parts = [part.replace(b'"choices":', b'"choices" : ') for part in sse("Hello", " there")]
    assert wire(parts).startswith(b"".join(parts[:3]))


def test_a_changed_chunk_keeps_its_head_and_its_logprobs():
    logprobs = {"content": [{"token": "a", "logprob": -0.5}]}
    parts = [*sse(finish=None), event(chunk({"content": "a"}, logprobs=logprobs)), *sse()[1:]]
    body = wire(parts, pipeline=lambda e: e.replace(text="b") if isinstance(e, Text) else e)
    assert payloads(body)[1] == chunk({"content": "b"}, logprobs=logprobs)


def test_usage_follows_the_finish_as_it_came():
    *_, finish, usage = payloads(wire([*sse(CALL)[:-1], event(usage_chunk(3, 4)), DONE]))
    assert (finish["choices"][0]["finish_reason"], usage) == ("tool_calls", usage_chunk(3, 4))


def test_an_error_is_in_band_only_in_sse():
    parts = sse("It is", finish="abort")
    *chunks, last = payloads(body := wire(parts))
    assert (last["error"]["type"], last["error"]["code"], body.endswith(DONE)) == ("upstream", 502, True)
    assert not any(item["choices"][0]["finish_reason"] for item in chunks)
    dicts = streamkit.wrap_sync(parts).chunks()
    assert next(dicts)["choices"][0]["delta"] == {"role": "assistant", "content": "It is"}
    with pytest.raises(streamkit.StreamError, match="abort"):
        next(dicts)


def test_heartbeats_leave_while_input_is_held(monkeypatch):
    pieces, now = tokens(CALL), [0]

    def source():
        for now[0], part in zip(itertools.count(), sse(*pieces)):
            yield part

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    choices = [item["choices"][0] for item in payloads(wire(source()))]
    assert sum(choice["delta"] == {} and not choice["finish_reason"] for choice in choices) == (len(pieces) + 2) // 5
