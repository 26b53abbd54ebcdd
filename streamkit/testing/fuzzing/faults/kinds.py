"""What a kind of fault is. Each starts from a truth, damages it, and names the outcome that it requires."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from streamkit.jsontext import Json
from streamkit.pipeline import Stage
from streamkit.testing.fuzzing.chooser import Chooser
from streamkit.testing.fuzzing.scenario import Dialogue, Expected, Scenario, Script
from streamkit.testing.fuzzing.truth import Author, MeantCall
from streamkit.testing.fuzzing.writers import FORMS, Form, as_json

_MODELS = ("some-model", "google/gemma-4-31B-it", "Qwen/Qwen3.8-27B", "mistralai/Mistral-Small-3.2-24B-Instruct-2506")
_WAYS_TO_CUT = 1_000_000
_MOST_DRAWS = 8


class Fault(NamedTuple):
    law: str
    needs: tuple[type[Stage], ...]
    write: Callable[[Author], Script | Dialogue]
    is_dialogue: bool = False


FAULTS: dict[str, Fault] = {}


def kind(name: str, law: str, *needs: type[Stage]) -> Callable[[Callable[[Author], Script]], None]:
    """Adds a kind to `FAULTS`. `needs` are the stages that bring its outcome about."""
    return lambda write: FAULTS.update({name: Fault(law, needs, write)})


def dialogue_kind(name: str, law: str, *needs: type[Stage]) -> Callable[[Callable[[Author], Dialogue]], None]:
    """As `kind`, for a case that is run against a scripted server."""
    return lambda write: FAULTS.update({name: Fault(law, needs, write, is_dialogue=True)})


def single_responses() -> list[str]:
    """The kinds whose whole case a recording holds."""
    return [name for name, fault in FAULTS.items() if not fault.is_dialogue]


def scenario(author: Author, faults: Sequence[str]) -> Scenario:
    """A stream with one of `faults`."""
    chooser = author.chooser
    name = chooser.pick(faults)
    request = {
        "model": chooser.pick(_MODELS),
        "stream": True,
        "tools": list(author.tools),
        "messages": [message("user", "Go.")],
    }
    script = FAULTS[name].write(author)
    if isinstance(script, Dialogue):
        return _of_dialogue(name, script, request, chooser)
    recording, uncut = script.record(request, chooser), script.record(request, None)
    return Scenario(fault=name, law=FAULTS[name].law, recording=recording, uncut=uncut, expected=script.expected)


def _of_dialogue(name: str, dialogue: Dialogue, request: Json, chooser: Chooser) -> Scenario:
    request = request | dialogue.request
    if chooser.flip():
        request["stream_options"] = {"include_usage": True}
    plan = replace(dialogue.plan, cuts=chooser.below(_WAYS_TO_CUT))
    recording = plan.as_recording(request)
    return Scenario(
        fault=name,
        law=FAULTS[name].law,
        recording=recording,
        uncut=recording,
        expected=dialogue.expected,
        dialogue=replace(dialogue, plan=plan, request=request),
    )


def some_script(author: Author, suits: Callable[[Script], bool]) -> Script:
    """A case of another kind that ends well in one generation, for a dialogue to build on."""
    names = [
        name
        for name in single_responses()
        if FAULTS[name].law in ("healthy", "mending", "quoting") and {name, FAULTS[name].law}.isdisjoint(author.skip)
    ]
    for _ in range(_MOST_DRAWS if names else 0):
        script = FAULTS[author.chooser.pick(names)].write(author)
        if isinstance(script, Script) and not (script.regenerated or script.expected.error) and suits(script):
            return script
    text = author.prose()
    return Script(deltas=as_text(text), expected=Expected(text=text, untouched=True))


def message(role: str, text: str) -> Json:
    return {"role": role, "content": text}


def after_a_result(call: MeantCall) -> list[Json]:
    """A history whose last step made `call`, and got its result."""
    function = {"name": call.name, "arguments": as_json(call.arguments)}
    made = {"id": "earlier00", "type": "function", "function": function}
    return [
        message("user", "Go."),
        {"role": "assistant", "content": "", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": made["id"], "content": "Done."},
    ]


def as_text(*pieces: str) -> list[Json]:
    return [{"content": "".join(pieces)}]


def as_native(
    calls: Sequence[MeantCall], spell: Callable[[MeantCall], object] = lambda call: as_json(call.arguments)
) -> list[Json]:
    functions = ({"name": call.name, "arguments": spell(call)} for call in calls)
    return [
        {"tool_calls": [{"index": i, "id": f"id{i}", "type": "function", "function": f}]}
        for i, f in enumerate(functions)
    ]


def some_form(author: Author, calls: list[MeantCall], *, has_marker: bool | None = True) -> Form:
    return author.chooser.pick([f for f in FORMS if has_marker in (None, f.has_marker) and f.can_write(calls)])
