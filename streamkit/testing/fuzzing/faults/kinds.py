"""What a kind of fault is. Each starts from a truth, damages it, and names the outcome that it requires."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from streamkit.jsontext import Json
from streamkit.pipeline import Stage
from streamkit.testing.fuzzing.scenario import Scenario, Script
from streamkit.testing.fuzzing.truth import Author, MeantCall
from streamkit.testing.fuzzing.writers import FORMS, Form, as_json

_MODELS = ("some-model", "google/gemma-4-31B-it", "Qwen/Qwen3.8-27B", "mistralai/Mistral-Small-3.2-24B-Instruct-2506")


class Fault(NamedTuple):
    law: str
    needs: tuple[type[Stage], ...]
    write: Callable[[Author], Script]


FAULTS: dict[str, Fault] = {}


def kind(name: str, law: str, *needs: type[Stage]) -> Callable[[Callable[[Author], Script]], None]:
    """Adds a kind to `FAULTS`. `needs` are the stages that bring its outcome about."""
    return lambda write: FAULTS.update({name: Fault(law, needs, write)})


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
    recording, uncut = script.record(request, chooser), script.record(request, None)
    return Scenario(fault=name, law=FAULTS[name].law, recording=recording, uncut=uncut, expected=script.expected)


def message(role: str, text: str) -> Json:
    return {"role": role, "content": text}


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
