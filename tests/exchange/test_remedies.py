"""How a remedy is tried and remembered. The rows themselves are tested with `fitting`."""

import json

import httpx
import pytest

import streamkit
from streamkit import Remedy
from streamkit.exchange import server
from streamkit.testing import Reply, ScriptedServer
from tests.support import REQUEST, URL, kinds_of, sse


def without(field, **more):
    def change(request):
        return request.replace(**{field: None})

    return Remedy(name=field, wording=f"no {field}", change=change, notice="it went", cure="Mend it.", **more)


def refusal(message, status=400):
    return Reply(status=status, body=json.dumps({"error": {"message": message}}).encode())


def strict(*fields, then=None):
    def answer(request):
        refused = [refusal(f"There is no {field}.") for field in fields if field in request]
        return refused[0] if refused else then or Reply("Hi.")

    return ScriptedServer(answer)


REMEDIES = [without("alpha"), without("beta")]
BOTH = REQUEST | {"alpha": 1, "beta": 2}


def trips(upstream, *requests, remedies=REMEDIES):
    """The status of each response, and how many requests it took."""
    results = []
    with httpx.Client(transport=streamkit.Transport(upstream, remedies=remedies)) as client:
        for request in requests:
            before = len(upstream.requests)
            results.append((client.post(URL, json=request).status_code, len(upstream.requests) - before))
    return results


def test_remedies_add_up_and_are_remembered_for_their_model(caplog):
    upstream = strict("alpha", "beta")
    assert trips(upstream, BOTH, BOTH, BOTH | {"model": "other"}) == [(200, 3), (200, 1), (200, 3)]
    assert upstream.requests[2] == upstream.requests[3] == REQUEST
    assert (caplog.text.count("fitted_request"), caplog.text.count("(alpha). Mend it.")) == (3, 2)


def test_they_are_forgotten_in_time(monkeypatch):
    monkeypatch.setattr(server, "SECONDS_TO_TRUST", 0)
    assert trips(strict("alpha"), BOTH, BOTH) == [(200, 2), (200, 2)]


def test_one_that_depends_on_the_prompt_is_not_remembered():
    assert trips(strict("alpha"), BOTH, BOTH, remedies=[without("alpha", is_remembered=False)]) == [(200, 2), (200, 2)]


def test_a_remedy_that_learns_something_new_each_time_still_ends():
    upstream = ScriptedServer(lambda request: refusal(f"Try {request['alpha'] + 1}."))
    endless = Remedy(name="n", wording=r"Try (?P<n>\d+)", change=lambda r, n: r.replace(alpha=int(n)), notice="more")
    assert trips(upstream, BOTH, remedies=[endless])[0][1] <= 17


def test_nor_is_one_that_did_not_help():
    assert trips(strict("alpha", then=refusal("Still no.")), BOTH, BOTH) == [(400, 2), (400, 2)]


LATER_REFUSALS = {
    "the first refusal stands": (refusal("Still no.", 422), 400, "no alpha"),
    "but overload is handed on": (refusal("Busy.", 429), 429, "Busy"),
    "and so is a prompt that is too long": (refusal("the request exceeds the available context size"), 400, "exceeds"),
}


@pytest.mark.parametrize(("later", "status", "words"), LATER_REFUSALS.values(), ids=list(LATER_REFUSALS))
def test_which_refusal_the_client_gets(later, status, words):
    with httpx.Client(transport=streamkit.Transport(strict("alpha", then=later), remedies=REMEDIES)) as client:
        response = client.post(URL, json=BOTH)
    assert (response.status_code, words in response.text) == (status, True)


def test_a_refusal_that_opens_a_200_is_remedied_but_not_an_error_after_text():
    error = b'data: {"error": {"message": "There is no alpha.", "code": 400}}\n\n'
    assert trips(ScriptedServer(Reply(body=error), "Hi."), BOTH) == [(200, 2)]
    assert trips(ScriptedServer(Reply(body=[*sse("It", finish=None), error]), "Hi."), BOTH) == [(200, 1)]


def test_a_remedy_costs_the_step_no_generation():
    upstream = ScriptedServer(refusal("There is no alpha."), "", "Hi.")
    assert trips(upstream, BOTH) == [(200, 3)]
    assert "alpha" not in upstream.requests[2]


def test_a_refused_request_adds_nothing_to_the_ledger():
    entries = []
    with streamkit.SyncClient("vllm:m", transport=strict("alpha"), remedies=REMEDIES) as client:
        usage = client.complete("Go.", alpha=1, on_entry=entries.append).usage
    assert [(entry.input_tokens, entry.estimated) for entry in entries] == [(usage.prompt_tokens, False)]


def test_wrap_sends_the_fitted_request():
    upstream = ScriptedServer(refusal("System role not supported"), "Hi.")
    request = REQUEST | {"messages": [{"role": "system", "content": "Be brief."}, *REQUEST["messages"]]}
    with httpx.Client(transport=upstream) as client:
        step = streamkit.wrap_sync(client.post(URL, json=request), client=client).result()
    assert (step.text, kinds_of(step), len(upstream.requests[1]["messages"])) == ("Hi.", ["fitted_request"], 1)


def test_wrap_takes_remedies_too():
    with httpx.Client(transport=strict("alpha")) as client:
        assert streamkit.wrap_sync(client.post(URL, json=BOTH), client=client, remedies=REMEDIES).result().text == "Hi."


def test_the_client_takes_remedies_too():
    with streamkit.SyncClient("vllm:m", transport=strict("alpha"), remedies=REMEDIES) as client:
        assert kinds_of(client.complete("Go.", alpha=1)) == ["fitted_request"]
