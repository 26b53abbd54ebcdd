"""Which of the project's cases each contender gets right, by one judge that asks for nothing special to streamkit."""

import asyncio
import itertools
import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import httpx
import json_repair

import streamkit
from benchmarks.contenders import URL, sdk_on
from benchmarks.playback import Seen, playing, seen
from streamkit.jsontext import canonical
from tests.cases import CASES, Case

# No peer sends a second request, so the cases that need one are left out.
FAIR_CASES = [case for case in CASES if "regenerated" not in case.upstream]


def is_right(case: Case, got: Seen, parse: Callable[[str, str], object] = lambda _, text: json.loads(text)) -> bool:
    """Any exception counts as an error, and so do arguments that `parse` makes no object of."""
    calls = None
    with suppress(ValueError):
        calls = [{"name": name, "arguments": parse(name, text or "{}")} for name, text in got.calls]
    failed = got.raised or calls is None or not all(isinstance(call["arguments"], dict) for call in calls)
    if failed or "error" in case.expect:
        return failed and "error" in case.expect
    has_text = got.text.split() == case.expect.get("text", "").split()
    return has_text and canonical(calls) == canonical(case.expect.get("calls", []))


def _response(case: Case) -> tuple[list[bytes], int, str]:
    return case.parts(), case.upstream.get("status", 200), case.upstream.get("content_type", "text/event-stream")


def by_streamkit(case: Case) -> Seen:
    with httpx.Client(transport=case.server()) as client, client.stream("POST", URL, json=case.request) as response:
        try:
            step = streamkit.wrap_sync(response, client=client).result()
        except streamkit.StreamError:
            return Seen(raised=True)
    return Seen(step.text, tuple((call.name, call.arguments_json) for call in step.calls))


def by_sdk(case: Case) -> Seen:
    create = sdk_on(playing(*_response(case))).chat.completions.create
    return asyncio.run(seen(create(model="", messages=[], stream=True, extra_body=case.request)))


def by_litellm(ask: Callable[..., Seen], case: Case) -> Seen:
    ask("load", case.request, *_response(case))
    return ask("seen")


def right_cases(read: Callable[[Case], Seen]) -> set[str]:
    return {case.id for case in FAIR_CASES if is_right(case, read(case))}


def right_with_json_repair() -> set[str]:
    """On the arguments that the SDK gives, with whichever of its settings gets the most cases right."""
    results = [(case, by_sdk(case)) for case in FAIR_CASES if case.kind == "arguments"]

    def right_with(stable: bool, strict: bool, uses_schema: bool) -> set[str]:
        def repair(case: Case, name: str, text: str) -> object:
            schemas = {t["function"]["name"]: t["function"].get("parameters") for t in case.request["tools"]}
            schema = schemas.get(name) if uses_schema else None
            return json_repair.loads(text, stream_stable=stable, strict=strict, schema=schema)

        return {case.id for case, got in results if is_right(case, got, partial(repair, case))}

    return max(itertools.starmap(right_with, itertools.product((False, True), repeat=3)), key=len)
