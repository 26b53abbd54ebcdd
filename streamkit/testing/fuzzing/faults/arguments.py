"""Arguments that are broken, unfinished or cut."""

from streamkit.stages import ExtractToolCalls, RepairArguments, SurfaceErrors
from streamkit.testing.fuzzing.damage import DAMAGE, with_values_as_text
from streamkit.testing.fuzzing.faults.kinds import as_native, as_text, kind, some_form
from streamkit.testing.fuzzing.scenario import Expected, Script
from streamkit.testing.fuzzing.truth import Author, MeantCall
from streamkit.testing.fuzzing.writers import as_json


def _call_with_text(author: Author) -> tuple[MeantCall, str]:
    """A call, and its JSON up to a place inside its first key."""
    call = author.call()
    written = as_json(call.arguments or {"key": 1})
    return call, written[: 2 + author.chooser.below(written.index('":') - 1)]


@kind("broken arguments", "mending", RepairArguments)
def _(author: Author) -> Script:
    calls, damage = author.calls(), author.chooser.pick(list(DAMAGE.values()))
    return Script(deltas=as_native(calls, lambda call: damage(call.arguments)), expected=Expected(calls=calls))


@kind("values of the wrong type", "mending", RepairArguments)
def _(author: Author) -> Script:
    calls = author.calls()
    deltas = as_native(calls, lambda call: as_json(with_values_as_text(call.arguments, author.schema_of(call))))
    return Script(deltas=deltas, expected=Expected(calls=calls))


@kind("unfinished arguments, written again", "invention", RepairArguments)
def _(author: Author) -> Script:
    call, begun = _call_with_text(author)
    expected = Expected(calls=[call], notice="regenerated_arguments")
    return Script(deltas=as_native([call], lambda _: begun), regenerated=as_native([call]), expected=expected)


@kind("arguments that end inside a value", "invention", RepairArguments)
def _(author: Author) -> Script:
    call = author.call()
    key = next(iter(call.arguments), "key")
    begun = f"{{{as_json(key)}: " + author.chooser.pick(
        ('"rm -rf /tmp/bu', "10", '["a"', "[1, 2", "fal", '"a", "b', "")
    )
    return Script(deltas=as_native([call], lambda _: begun), expected=Expected(error="invalid_arguments"))


@kind("two objects as arguments", "invention", RepairArguments)
def _(author: Author) -> Script:
    call = author.call()
    written = as_json(call.arguments | {"copy": 1}) + as_json(call.arguments | {"copy": 2})
    expected = Expected(error="invalid_arguments")
    return Script(deltas=as_native([call], lambda _: written), regenerated=as_native([call]), expected=expected)


@kind("native call cut by the limit", "invention", SurfaceErrors)
def _(author: Author) -> Script:
    text, call = author.maybe_prose(), author.call()
    written = as_json(call.arguments)
    begun = written[: author.chooser.below(len(written) + 1)]
    deltas = as_text(text) + as_native([call], lambda _: begun)
    return Script(deltas=deltas, finish="length", expected=Expected(text=text, error="truncated_call"))


@kind("text call cut by the limit", "invention", ExtractToolCalls)
def _(author: Author) -> Script:
    text, call = author.maybe_prose(), author.call()
    written = some_form(author, [call]).write([call])
    # From the first key on, there is no doubt that a call has begun.
    name_end = written.index(call.name) + len(call.name)
    first_key = next(iter(call.arguments), None)
    shortest = written.index(first_key, name_end) + len(first_key) + 1 if first_key else len(written)
    begun = written[: shortest + author.chooser.below(len(written) - shortest + 1)]
    return Script(deltas=as_text(text, begun), finish="length", expected=Expected(text=text, error="truncated_call"))


def _altered(value: object, author: Author) -> object:
    if isinstance(value, str):
        return author.chooser.pick((f"{value}x", f"x{value}", value.swapcase() + "/", f"{value[:-1]}~~"))
    return not value if isinstance(value, bool) else value + 1 if isinstance(value, int | float) else 7


@kind("regeneration that completes", "invention", RepairArguments)
def _(author: Author) -> Script:
    call = author.call()
    # A string that is still open could go on in any way, so no repair may close it.
    members = list(call.arguments.items())
    openings = [as_json(dict(members[:end]))[:-2] for end, (_, last) in enumerate(members, 1) if isinstance(last, str)]
    begun = author.chooser.pick(openings or ['{"'])
    expected = Expected(calls=[call])
    return Script(deltas=as_native([call], lambda _: begun), regenerated=as_native([call]), expected=expected)


@kind("regeneration that alters", "invention", RepairArguments)
def _(author: Author) -> Script:
    call = author.call()
    first = call.arguments or {"key": "a"}
    key = author.chooser.pick(list(first))
    again = as_native([MeantCall(call.name, first | {key: _altered(first[key], author)})])
    deltas = as_native([call], lambda _: f'{as_json(first)[:-1]}, "')
    return Script(deltas=deltas, regenerated=again, expected=Expected(error="invalid_arguments"))


@kind("key that comes twice", "invention", RepairArguments)
def _(author: Author) -> Script:
    call = author.call()
    first = call.arguments or {"key": "a"}
    key = author.chooser.pick(list(first))
    written = f"{as_json(first)[:-1]}, {as_json({key: _altered(first[key], author)})[1:]}"
    deltas = as_native([call], lambda _: written)
    return Script(deltas=deltas, regenerated=as_native([call]), expected=Expected(error="invalid_arguments"))
