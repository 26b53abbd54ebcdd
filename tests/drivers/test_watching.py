"""What an operator sees of a request, through each way in."""

import re

import pytest
from prometheus_client import REGISTRY

from streamkit.testing import Reply
from streamkit.wire.recording import Recording
from tests.support import CALL

WHOLE = {"stream": False}

IDS = {
    # rule                                     the client's    the upstream's   in the log      in the response
    "the client's id is kept": ("trace-7", None, "trace-7", "trace-7"),
    "else the upstream's is taken": (None, "req_9", "req_9", "req_9"),
    "the upstream's header is never replaced": ("trace-7", "req_9", "trace-7", "req_9"),
    "an id stays one word": ('../a b"%s', None, "../a%20b%22%s", "../a%20b%22%s"),
    "a long id is cut": ("x" * 999, None, "x" * 128, "x" * 128),
}


@pytest.mark.parametrize(("clients", "upstreams", "logged", "returned"), IDS.values(), ids=list(IDS))
def test_the_id_is_in_the_log_the_hook_and_the_file(ask, clients, upstreams, logged, returned, caplog, tmp_path):
    reply, notices = Reply(CALL, headers=[("x-request-id", upstreams)] if upstreams else []), []
    headers = {"X-Request-Id": clients} if clients else {}
    response = ask(reply, headers=headers, on_notice=notices.append, save_to=tmp_path)
    [record], [notice], [path] = caplog.records, notices, tmp_path.iterdir()
    saved = Recording.from_bytes(path.read_bytes())
    assert response.headers["x-request-id"] == returned
    assert record.request_id == notice.request_id == saved.request_id == logged
    assert record.model == notice.model == saved.request["model"] == "some-model"
    assert record.getMessage().endswith(f"[request {logged}]")
    assert re.sub(r"[^\w-]", "_", logged[:64]) in path.name


def test_a_refusal_is_logged_under_an_id_that_is_made_up_and_returned(ask, caplog):
    response = ask(Reply(status=503))
    [record] = caplog.records
    assert (record.status, record.outcome, record.request_id) == (503, "refused", response.headers["x-request-id"])
    assert len(record.request_id) == 32
    assert "x-request-id" not in response.server.headers[0]  # a router may choose a worker by it


CHANGES = {
    "a mend is named": (f"<think>Hm.</think>{CALL}", {}, "reasoning_in_text, text_call"),
    "a notice that changed nothing is not": ("<|run|>Lyon", {}, None),
    "nor is what was only observed": (CALL, {"observe_only": True}, None),
}


@pytest.mark.parametrize(("text", "options", "header"), CHANGES.values(), ids=list(CHANGES))
def test_a_whole_response_says_what_was_changed(ask, text, options, header):
    assert ask(text, body=WHOLE, **options).headers.get("x-streamkit-mended") == header


def test_metrics_are_in_the_default_registry(ask, request):
    model = request.node.name
    for reply in (CALL, "Fine.", "<|run|>Lyon", Reply("It is", ending="eof"), Reply(status=429)):
        ask(reply, body={"model": model}, metrics=True)

    def count(name, **labels):
        return REGISTRY.get_sample_value(f"streamkit_{name}", {"model": model, **labels})

    outcomes = {
        outcome: count("responses_total", outcome=outcome) for outcome in ("clean", "mended", "failed", "refused")
    }
    assert outcomes == {"clean": 2, "mended": 1, "failed": 1, "refused": 1}
    assert count("responses_with_notice_total", kind="text_call") == 1
    assert count("responses_with_error_total", kind="incomplete") == 1
    assert count("model_first_token_seconds_count") == 4
