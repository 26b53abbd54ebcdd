import itertools
import pickle
import time

import pytest

import streamkit
from streamkit import Limits, StreamError, Text
from streamkit.dialects.reader import CallReader
from streamkit.testing.replies import chunk, event
from tests.support import CALL, REQUEST, after_step, failure, native, run, sse

SMALL = Limits(event_size=2000, held_size=1000, depth=8, calls=4)


def words(text):
    return event(chunk({"content": text}))


ENDLESS = {
    # what never ends: how it begins, what it repeats, the limit that stops it
    "a line": ([b"data: "], b"x" * 100, "event_size"),
    "an event": ([], b"data: x\n", "event_size"),
    "a JSON body": ([b"{\n"], b'"a": 1,\n', "event_size"),
    "native arguments": (
        sse(native("get_time", '{"a": "'), finish=None),
        event(chunk({"tool_calls": [{"index": 0, "function": {"arguments": "x" * 50}}]})),
        "held_size",
    ),
    "a call as text": ([words('<tool_call>{"name": "get_time", "arguments": {"a": "')], words("x" * 50), "held_size"),
    "opening white space": ([], words(" " * 50), "held_size"),
    "white space after a call": ([words(CALL)], words(" " * 50), "held_size"),
    "control tokens": ([words("a")], words("<eos>"), "held_size"),
    "repeats": ([], words("Said before. "), "held_size"),
    "calls as text": ([], words(CALL), "calls"),
}


@pytest.mark.parametrize(("start", "part", "limit"), ENDLESS.values(), ids=list(ENDLESS))
def test_endless_input_is_refused_soon_and_the_error_names_the_limit(start, part, limit):
    source = itertools.chain(start, itertools.repeat(part, 2000), iter(lambda: pytest.fail("read too far"), None))
    error = failure(source, after_step("Said before."), limits=SMALL)
    assert (error.kind, error.status) == ("limit", 422)
    assert f"Limits({limit}=" in str(error)


@pytest.mark.parametrize("depth", [200, 100_000])
@pytest.mark.parametrize("form", ["native", "unclosed", "text", "gemma"])
def test_deep_nesting_is_a_limit(form, depth):
    value = "[" * depth if form == "unclosed" else "[" * depth + "]" * depth
    deltas = {
        "text": f'<tool_call>{{"name": "get_time", "arguments": {{"a": {value}}}}}</tool_call>',
        "gemma": f"<|tool_call>call:get_time{{a:{value}}}<tool_call|>",
    }
    assert failure(sse(deltas.get(form, native("get_time", f'{{"a": {value}}}')))).kind == "limit"


def test_the_limits_themselves_are_allowed():
    deepest = '{"a": ' + "[" * 7 + "]" * 7 + "}"
    assert len(run(sse(*(native("get_time", deepest, i) for i in range(4))), limits=SMALL).calls) == 4
    assert failure(sse(*(native("get_time", "{}", i) for i in range(5))), limits=SMALL).kind == "limit"


def test_prose_of_any_length_streams_but_is_not_collected():
    stream = streamkit.wrap_sync(sse(*["word " * 20] * 30), REQUEST, limits=SMALL)
    assert sum(len(item.text) for item in stream if isinstance(item, Text)) == 3000
    with pytest.raises(StreamError, match="held_size"):
        stream.result()


@pytest.mark.parametrize("keep_alive", [b": keep-alive\n\n", b'data: {"type": "ping"}\n\n'])
def test_keep_alives_do_not_hide_a_stall(keep_alive, monkeypatch):
    monkeypatch.setattr(time, "monotonic", itertools.count(100, 100).__next__)
    assert run([words("a"), *[keep_alive] * 3, words("b"), *[keep_alive] * 3, *sse()]).text == "ab"
    error = failure([words("a"), *[keep_alive] * 9, *sse()])
    assert (error.kind, error.status, error.partial.text) == ("stalled", 504, "a")


def test_a_limit_must_be_positive():
    with pytest.raises(ValueError, match=r"Limits\(\w+=\.\.\.\) must be above zero"):
        Limits(depth=0)


def test_an_error_survives_pickling():
    copy = pickle.loads(pickle.dumps(error := failure(sse("a", finish=None))))
    assert (str(copy), copy.kind, copy.partial) == (str(error), error.kind, error.partial)


def test_a_loop_of_unfinished_markers_is_not_read_again_and_again(monkeypatch):
    reads, read = [], CallReader.read
    monkeypatch.setattr(CallReader, "read", lambda *given, **named: reads.append(1) or read(*given, **named))
    assert "unfinished call markers" in str(failure(sse("call:x(" * 4000)))
    assert len(reads) < 200


def test_long_reasoning_is_a_limit_only_if_a_call_may_be_hidden_in_it():
    reasoning = {"reasoning": "word " * 300}
    assert failure(sse(reasoning), limits=SMALL).kind == "limit"
    assert "".join(streamkit.wrap_sync(sse(reasoning, "Yes."), REQUEST, limits=SMALL).text()) == "Yes."
