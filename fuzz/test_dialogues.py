"""Dialogues with a scripted server: the laws, the same through `Client`, and what is remembered afterwards."""

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamkit
from streamkit.jsontext import canonical
from streamkit.testing.fuzzing.faults import FAULTS
from streamkit.testing.fuzzing.relayed import visit
from streamkit.testing.fuzzing.seen import seen_plainly
from streamkit.testing.fuzzing.upstream import Upstream
from streamkit.testing.strategies import check_scenario, scenarios
from streamkit.wire.recording import Recording

pytestmark = pytest.mark.timeout(0)
PIPELINE = streamkit.default_pipeline()
# A short run that drew from all kinds at once would miss some.
for_each_kind = pytest.mark.parametrize("kind", [name for name, fault in FAULTS.items() if fault.is_dialogue])
a_share_of_the_examples = settings(max_examples=settings().max_examples // 15)


def server_for(dialogue):
    return Upstream(dialogue.plan, dialogue.request["model"])


@for_each_kind
@a_share_of_the_examples
@given(data=st.data())
def test_a_healthy_step_is_never_changed_and_no_step_costs_three_generations(kind, data):
    check_scenario(PIPELINE, data.draw(scenarios([kind])))


@for_each_kind
@a_share_of_the_examples
@given(data=st.data())
def test_the_client_gets_the_same_calls_as_a_program_behind_the_transport(kind, data):
    dialogue = data.draw(scenarios([kind])).dialogue
    fields = {name: value for name, value in dialogue.request.items() if name not in ("model", "messages", "stream")}
    server = server_for(dialogue)
    options = {"base_url": "http://scripted.invalid/v1", "transport": httpx.MockTransport(server), "retries": 0}
    with streamkit.SyncClient(f"vllm:{dialogue.request['model']}", **options) as client:
        try:
            step, has_failed = client.complete(dialogue.request["messages"], **fields), False
            calls = [[call.name, call.arguments] for call in step.calls]
        except streamkit.StreamError:
            calls, has_failed = [], True
    behind = seen_plainly(visit(server_for(dialogue), dialogue.request, PIPELINE).response)
    assert (canonical(calls), has_failed) == (behind.calls, bool(behind.error))
    assert sum(trip.fate == "generated" for trip in server.trips) <= 2


@settings(max_examples=settings().max_examples // 3)
@given(scenarios(["refusal with a remedy", "refusal, and then a second try"]))
def test_a_remedy_that_has_worked_spares_the_next_request_its_refusals(scenario):
    dialogue, servers, results = scenario.dialogue, [], []
    with streamkit.http_client(httpx.MockTransport(lambda request: servers[-1](request))) as client:
        for _ in range(2):
            servers.append(server_for(dialogue))
            response = client.post("http://scripted.invalid/v1/chat/completions", json=dialogue.request)
            results.append(seen_plainly(Recording(body=response.content, status=response.status_code)))
    first, second = servers
    assert results[0] == results[1]
    assert second.trips == [trip for trip in first.trips if trip.fate != "refused"]
