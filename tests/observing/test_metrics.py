"""Outcomes, and the labels that they are counted under."""

import pytest
from prometheus_client import REGISTRY, generate_latest

import streamkit
from streamkit.drivers.replay import replay
from streamkit.observing import metrics
from streamkit.observing.outcomes import verdict_on
from streamkit.survey.findings import differs
from streamkit.testing import Reply, ScriptedServer
from streamkit.wire.chat.plain import PlainChoice, read_plainly
from streamkit.wire.recording import Recording
from tests.cases import CASES
from tests.support import CALL, REQUEST

URL = "http://model.test/v1/chat/completions"
ONLY_RESPELT = ("args-empty-string", "mistral-thinking-parts")


@pytest.fixture(autouse=True)
def no_model_is_known(monkeypatch):
    monkeypatch.setattr(metrics, "METRICS", metrics.Metrics())


def ask(model, *replies):
    with streamkit.http_client(ScriptedServer(*replies), metrics=True) as client:
        client.post(URL, content=streamkit.jsontext.dump_bytes(REQUEST | {"model": model}))


def count(name, **labels):
    return REGISTRY.get_sample_value(f"streamkit_{name}", labels) or 0


def test_the_notices_say_mended_exactly_where_a_plain_client_would_see_a_change():
    wrong, pipeline = [], streamkit.default_pipeline()
    for case in CASES:
        recording = Recording(body=b"".join(case.parts()), request=case.request)
        if case.kind in ("wire", "error") or case.id in ONLY_RESPELT or (outcome := replay(recording, pipeline)).error:
            continue
        step, plain = outcome.steps[0], read_plainly(recording).choices.get(0, PlainChoice())
        kinds = {notice.kind for notice in step.notices}
        is_unseen = kinds & {"call_id", "missing_call"}  # the comparison leaves out ids and the finish reason
        if (verdict_on(kinds, None) == "mended") != bool(differs(plain, step) or is_unseen):
            wrong.append((case.id, kinds))
    assert not wrong


@pytest.mark.parametrize("reply", [Reply(status=404), Reply(body=b'data: {"error": {"code": 404}}\n\n')])
def test_a_model_that_the_upstream_does_not_serve_is_no_label(reply):
    before = count("responses_with_error_total", model="unknown", kind="http" if reply.status == 404 else "upstream")
    ask("misspelt", reply)
    after = count("responses_with_error_total", model="unknown", kind="http" if reply.status == 404 else "upstream")
    assert (after - before, b"misspelt" in generate_latest()) == (1, False)


def test_an_upstream_that_accepts_any_name_gives_only_so_many_labels(monkeypatch):
    monkeypatch.setattr(metrics, "_MOST_MODELS", 2)
    before = count("responses_total", model="other", outcome="clean")
    for model in ("any-1", "any-2", "any-3", "any-4", "any-1"):
        ask(model, "Fine.")
    assert count("responses_total", model="any-1", outcome="clean") == 2
    assert count("responses_total", model="other", outcome="clean") - before == 2


def test_an_odd_name_leaves_the_page_readable():
    ask('odd"\n\ud800' + "x" * 999, "Fine.")
    assert b'model="odd\\"\\n?' + b"x" * 194 + b'"' in generate_latest()


def test_a_response_with_two_notices_of_a_kind_counts_once():
    ask("twice", CALL + CALL.replace("Lyon", "Nice"))
    assert count("responses_with_notice_total", model="twice", kind="text_call") == 1


def test_a_client_that_leaves_is_neither_clean_nor_a_failure():
    open_streams = count("open_streams")
    with streamkit.http_client(ScriptedServer("word " * 50), metrics=True) as client:
        with client.stream("POST", URL, json=REQUEST | {"model": "left"}):
            assert count("open_streams") == open_streams + 1
    assert (count("responses_total", model="left", outcome="abandoned"), count("open_streams")) == (1, open_streams)


def test_the_transport_counts_only_when_it_is_asked_to():
    streamkit.http_client(ScriptedServer("Fine.")).post(URL, json=REQUEST | {"model": "uncounted"})
    ask("counted", "Fine.")
    assert [count("responses_total", model=name, outcome="clean") for name in ("uncounted", "counted")] == [0, 1]
