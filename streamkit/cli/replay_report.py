"""The format that `streamkit replay --json` prints."""

import msgspec

from streamkit.drivers.replay import Outcome
from streamkit.jsontext import Json
from streamkit.wire.chat.encode import usage_fields
from streamkit.wire.chat.plain import PlainResponse

VERSION = 1


def replay_report(before: PlainResponse, after: Outcome) -> Json:
    plain_choices = [
        {"index": index, **msgspec.to_builtins(choice), "calls": msgspec.to_builtins(list(choice.calls.values()))}
        for index, choice in sorted(before.choices.items())
    ]
    choices = [
        {
            "index": index,
            "text": step.text,
            "reasoning": step.reasoning,
            "calls": [{"name": call.name, "arguments": call.arguments} for call in step.calls],
            "finish_reason": step.finish_reason,
            "notices": [{"kind": n.kind, "message": n.message, "original": n.original} for n in step.notices],
        }
        for index, step in after.steps.items()
    ]
    usage = next((usage_fields(step.usage) for step in after.steps.values() if step.usage), None)
    error = after.error and {"kind": after.error.kind, "message": str(after.error), "status": after.error.status}
    return {
        "version": VERSION,
        "plain": {"choices": plain_choices, "error": before.error},
        "streamkit": {"choices": choices, "usage": usage, "error": error},
    }
