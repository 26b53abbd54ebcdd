"""What a caller gets from a response, in a form that can be compared."""

from typing import NamedTuple

from streamkit.drivers.replay import Outcome
from streamkit.jsontext import as_dict, as_str, canonical, load_object
from streamkit.wire.chat.plain import PlainChoice, read_plainly
from streamkit.wire.recording import Recording


class Seen(NamedTuple):
    text: str
    reasoning: str
    calls: str
    error: str | None


def seen_in(outcome: Outcome) -> Seen:
    """Through streamkit's events."""
    step = outcome.steps[0]
    calls = canonical([[call.name, call.arguments] for call in step.calls])
    return Seen(step.text, step.reasoning, calls, outcome.error.kind if outcome.error else None)


def seen_plainly(response: Recording) -> Seen:
    """By a client that mends nothing."""
    plain = read_plainly(response)
    choice = plain.choices.get(0, PlainChoice())
    calls = canonical([[call.name, load_object(call.arguments)] for call in choice.calls.values()])
    return Seen(choice.text, choice.reasoning, calls, plain.error and _error_kind(response.body))


def _error_kind(body: bytes) -> str:
    payloads = (load_object(line.removeprefix(b"data:").decode(errors="replace").strip()) for line in body.splitlines())
    kinds = (as_str(as_dict(as_dict(payload).get("error")).get("type")) for payload in payloads)
    return next(filter(None, kinds), "an error of no kind")
