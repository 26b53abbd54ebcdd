"""The laws on what passes between streamkit and the server."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from streamkit.jsontext import Json, as_dict
from streamkit.pipeline import Pipeline, Stage
from streamkit.testing.fuzzing.other_apis import OTHER_APIS, ApiClient, Disagreement
from streamkit.testing.fuzzing.relayed import Visit, visit
from streamkit.testing.fuzzing.scenario import Dialogue, Scenario
from streamkit.testing.fuzzing.seen import Seen, seen_plainly
from streamkit.testing.fuzzing.upstream import OVERLOADS, PROMPT_TOKENS, RETRY_AFTER, Upstream
from streamkit.testing.fuzzing.verdicts import Breach, Leeway, against_the_truth
from streamkit.testing.fuzzing.wire_view import payloads_of, wire_view

_MOST_GENERATIONS = 2
# These ask vLLM for its raw tokens, and change nothing that the model reads or writes.
_ASKS_FOR_IDS = ("return_token_ids", "stream_options")


def run_dialogue(
    scenario: Scenario, dialogue: Dialogue, pipeline: Pipeline, leeway: Leeway, *, thorough: bool
) -> tuple[Seen, Iterator[Breach]]:
    visited = _visit(dialogue, pipeline)
    seen = seen_plainly(visited.response)
    checks = [over_budget(visited), _in_usage(dialogue, visited)]
    if dialogue.is_healthy and leeway.leaves_alone(scenario):
        checks.append(_changes(dialogue, visited, pipeline))
    checks.append(against_the_truth(scenario, seen, visited.notices, leeway))
    if leeway.leaves_alone(scenario):
        checks.append(_in_requests(dialogue, visited, scenario.law))
    if thorough:
        checks.append(_across_visits(dialogue, pipeline, seen))
    return seen, chain(*checks)


def _visit(dialogue: Dialogue, pipeline: Pipeline, api: ApiClient | None = None) -> Visit:
    return visit(Upstream(dialogue.plan, dialogue.request["model"]), dialogue.request, pipeline, api)


def over_budget(visited: Visit) -> Iterator[Breach]:
    """The retries of the client's own SDK count too, so an error after a second try must forbid them."""
    count, status = len(visited.generations), visited.response.status
    if count > _MOST_GENERATIONS:
        yield Breach("cost", f"the model was set to work {count} times")
    if any(trip.fate == "overloaded" for trip in visited.trips[:-1]):
        yield Breach("cost", "an overloaded server was sent another request at once")
    would_be_retried = status >= 500 and status not in OVERLOADS and visited.headers.get("x-should-retry") != "false"
    if count == _MOST_GENERATIONS and would_be_retried:
        yield Breach("cost", f"after a second try, the status {status} came without x-should-retry: false")


def _in_usage(dialogue: Dialogue, visited: Visit) -> Iterator[Breach]:
    """Agents read the size of their context from `prompt_tokens`, and bills from the rest."""
    # A response that is left at a loop or an imagined turn has not given its usage yet.
    may_be_left_early = dialogue.plan.breaks or any(answer.finish == "length" for answer in dialogue.plan.answers)
    generated = sum(trip.completion_tokens for trip in visited.trips)
    for payload in payloads_of(visited.response.body):
        usage = as_dict(payload.get("usage"))
        counts = usage.get("prompt_tokens"), usage.get("completion_tokens")
        if usage and counts[0] != PROMPT_TOKENS:
            yield Breach("cost", f"the usage has {counts[0]} prompt tokens, and one prompt has {PROMPT_TOKENS}")
        elif usage and counts[1] != generated and not may_be_left_early:
            yield Breach("cost", f"the usage has {counts[1]} completion tokens, and the server reported {generated}")


def _changes(dialogue: Dialogue, visited: Visit, pipeline: Pipeline) -> Iterator[Breach]:
    """Compares with what a client gets that asks the same server without streamkit."""
    if len(visited.trips) != 1:
        yield Breach("unchanged", f"the server got {len(visited.trips)} requests")
        return
    sent, given = visited.trips[0].request, dialogue.request
    differing = [name for name in sent | given if name not in _ASKS_FOR_IDS and sent.get(name) != given.get(name)]
    if differing and not any(map(_prepares_requests, pipeline.stages)):
        yield Breach("unchanged", f"the request's {differing[0]} reached the server changed")
    direct = Upstream(dialogue.plan, given["model"]).answer_to(given)
    due, got = wire_view(direct), wire_view(visited.response.body)
    for part in due:
        if got[part] != due[part]:
            changed = part if part in ("text", "reasoning", "calls") else ""
            yield Breach("unchanged", f"the client got the {part} {got[part]!r}, not {due[part]!r}", changed)


def _prepares_requests(stage: Stage) -> bool:
    """A stage of the user's that has `prepare` is there to change requests."""
    return not type(stage).prepare.__module__.startswith("streamkit.")


def _in_requests(dialogue: Dialogue, visited: Visit, law: str) -> Iterator[Breach]:
    status, generations = visited.response.status, [trip.request for trip in visited.generations]
    if status != dialogue.status:
        yield Breach("errors", f"the status was {status}, not {dialogue.status}")
    if status in OVERLOADS and visited.headers.get("retry-after") != RETRY_AFTER:
        yield Breach("errors", "the server's Retry-After did not reach the client")
    if dialogue.generations not in (None, len(generations)):
        yield Breach(law, f"the model was set to work {len(generations)} times, not {dialogue.generations}")
    refused = [trip.request for trip in visited.trips if trip.fate == "refused"]
    if any(request in refused[:place] for place, request in enumerate(refused)):
        yield Breach("cost", "a request that the server had refused was sent again as it was")
    for request in generations:
        read = json.dumps(request["messages"], ensure_ascii=False)
        if dialogue.request["tools"][0]["function"]["name"] not in json.dumps(request, ensure_ascii=False):
            yield Breach("notices", "the model was not told of the tools")
        for words in dialogue.must_read:
            if words not in read:
                yield Breach("notices", f"the model never got {words!r}")
    if dialogue.is_told is not None and len(generations) == _MOST_GENERATIONS:
        yield from _in_second_request(*generations, is_told=dialogue.is_told)


def _in_second_request(first: Json, second: Json, *, is_told: bool) -> Iterator[Breach]:
    if "seed" in first and second.get("seed") == first["seed"]:
        yield Breach("mending", "the second try had the first one's seed, and would only repeat it")
    has_message = second["messages"] != first["messages"] and second["messages"][-1]["role"] == "user"
    if is_told and not has_message:
        yield Breach("mending", "the second try did not tell the model what went wrong")
    if not is_told and second["messages"] != first["messages"]:
        yield Breach("mending", "the second try had other messages than the first")


def _across_visits(dialogue: Dialogue, pipeline: Pipeline, seen: Seen) -> Iterator[Breach]:
    """Each dialogue is also held uncut, and by one other kind of client."""
    plan = dialogue.plan
    uncut = seen_plainly(_visit(replace(dialogue, plan=replace(plan, cuts=0)), pipeline).response)
    if uncut != seen:
        yield Breach("cuts", f"cut, it gave {seen}; uncut, {uncut}")

    # A server's rules are about the shape of a chat request, which a translation would change.
    clients = [None] if plan.rules else [None, *OTHER_APIS]
    api = clients[plan.cuts % len(clients)]
    if api:
        yield from _on_other_api(dialogue, pipeline, seen, api)
    elif not dialogue.needs_a_stream:
        request = {name: value for name, value in dialogue.request.items() if not name.startswith("stream")}
        visited = _visit(replace(dialogue, request=request), pipeline)
        whole = seen_plainly(visited.response)
        yield from over_budget(visited)
        if (whole.calls, bool(whole.error)) != (seen.calls, bool(seen.error)):
            yield Breach("routes", f"streamed, it gave {seen}; whole, {whole}")


def _on_other_api(dialogue: Dialogue, pipeline: Pipeline, seen: Seen, api: ApiClient) -> Iterator[Breach]:
    visited = _visit(dialogue, pipeline, api)
    yield from over_budget(visited)
    try:
        on_other = api.seen_in(visited.response.status, visited.response.body)
    except Disagreement as fault:
        yield Breach("routes", f"on /v1/{api.path}, {fault}")
        return
    # Each API has its own words for an error of the server's.
    if (*on_other[:3], bool(on_other.error)) != (*seen[:3], bool(seen.error)):
        yield Breach("routes", f"the chat route gave {seen}; /v1/{api.path} gave {on_other}")
    if dialogue.status in OVERLOADS and seen.error and visited.headers.get("retry-after") != RETRY_AFTER:
        yield Breach("routes", f"on /v1/{api.path}, the server's Retry-After did not reach the client")
