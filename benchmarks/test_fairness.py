"""The streams make the pipeline work, and the judge lets a peer pass where it should."""

from functools import partial

import pytest

import streamkit
from benchmarks import accuracy
from benchmarks.delay import TEXTS, held_characters
from benchmarks.playback import Seen
from benchmarks.workloads import CODE, PROSE, REPLIES, copies, workload
from tests.cases import Case

FILE = [{"path": "a.md", "content": copies(PROSE, 1)}]
MENDED = {
    "prose": (copies(PROSE, 1), []),
    "code": (copies(CODE, 1), []),
    "native call": ("", FILE),
    "call as text": ("", FILE),
    "broken arguments": ("", FILE),
    "repeated step": ("The file is saved.", []),
}
CALLED = {"calls": [{"name": "f", "arguments": {}}]}
VERDICTS = {
    "any exception is an error": ({"error": "upstream"}, Seen(raised=True), True),
    "so are arguments that do not parse": ({"error": "truncated_call"}, Seen(calls=(("f", "{"),)), True),
    "a hidden error is wrong": ({"error": "upstream"}, Seen("Hi"), False),
    "a needless error is wrong": ({"text": ""}, Seen(raised=True), False),
    "white space does not count": ({"text": "a b"}, Seen(" a\nb"), True),
    "empty arguments are an empty object": (CALLED, Seen(calls=(("f", ""),)), True),
    "other arguments are wrong": (CALLED, Seen(calls=(("f", '{"a": 1}'),)), False),
}


@pytest.mark.parametrize("stream", REPLIES)
def test_each_stream_is_mended(stream):
    request, parts = workload(stream, 1)
    step = streamkit.wrap_sync(parts, request).result()
    assert (step.text, [call.arguments for call in step.calls]) == MENDED[stream]


@pytest.mark.parametrize("stream", ["prose", "code"])
def test_a_healthy_stream_gives_no_notice(stream):
    request, parts = workload(stream)
    assert not streamkit.wrap_sync(parts, request).result().notices


def test_prose_is_hardly_held():
    held = held_characters(PROSE * 3)
    assert held.count(0) / len(held) >= 0.95


@pytest.mark.parametrize("name", TEXTS)
def test_no_kind_of_text_is_held_for_long(name):
    assert max(held_characters(TEXTS[name])) <= 40


@pytest.mark.parametrize(("expect", "got", "verdict"), VERDICTS.values(), ids=list(VERDICTS))
def test_the_judge(expect, got, verdict):
    assert accuracy.is_right(Case("id", "kind", {}, {}, expect), got) == verdict


def test_the_judge_agrees_with_the_tests_about_streamkit():
    assert accuracy.right_cases(accuracy.by_streamkit) == {case.id for case in accuracy.FAIR_CASES}


@pytest.mark.parametrize("peer", ["openai SDK", "LiteLLM"])
def test_a_peer_gets_nearly_all_healthy_streams_right(peer, request):
    read = partial(accuracy.by_litellm, request.getfixturevalue("litellm")) if peer == "LiteLLM" else accuracy.by_sdk
    verdicts = [accuracy.is_right(case, read(case)) for case in accuracy.FAIR_CASES if case.kind == "healthy"]
    assert sum(verdicts) >= 0.9 * len(verdicts)


def test_json_repair_is_credited_with_its_repairs():
    assert {"args-trailing-commas", "args-python-dict"} <= accuracy.right_with_json_repair()
