"""Without a request no tool is declared, and no call would be mended. This assumes the tools that an output calls."""

import re
from collections.abc import Iterable

import msgspec

from streamkit.drivers.replay import replay
from streamkit.pipeline import Pipeline
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording

STAND_IN = "stand_in_for_any_tool"
"""Call markup is looked at only when some tool is declared."""

_WORD = re.compile(r"[A-Za-z_][\w-]{0,63}", re.ASCII)
_NAME_IN_JSON = re.compile(r'\{\s*"name"\s*:\s*"([\w.-]{1,64})"\s*,\s*"(?:arguments|parameters)"\s*:')
_MOST_WORDS = 300


def with_assumed_tools(recording: Recording, pipeline: Pipeline) -> Recording:
    """Only the pipeline's dialects can tell which word of some markup is a tool's name, so each is offered."""
    choices = read_plainly(recording).choices.values()
    names = [call.name for choice in choices for call in choice.calls.values()]
    names += (name for choice in choices for name in _NAME_IN_JSON.findall(choice.text))
    steps = replay(_declaring(recording, [STAND_IN]), pipeline).steps.values()
    about_calls = [notice for step in steps for notice in step.notices if notice.kind.endswith("_call")]
    if markup := " ".join(notice.original for notice in about_calls if notice.kind == "undeclared_text_call"):
        words = list(dict.fromkeys(_WORD.findall(markup)))[:_MOST_WORDS]
        steps = replay(_declaring(recording, [*names, *words]), pipeline).steps.values()
        names += (call.name for step in steps for call in step.calls)
    return _declaring(recording, names or [STAND_IN]) if names or about_calls else recording


def _declaring(recording: Recording, names: Iterable[str]) -> Recording:
    tools = [{"type": "function", "function": {"name": name}} for name in dict.fromkeys(names)]
    return msgspec.structs.replace(recording, request=(recording.request or {}) | {"tools": tools})
