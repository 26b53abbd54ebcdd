"""The input of a custom tool, which the model writes as `{"input": "..."}`."""

import re

from streamkit.events import ToolCall
from streamkit.jsontext import load

_OPENING = re.compile(r'\s*\{\s*"input"\s*:\s*"')
_WHOLE_CHARACTERS = re.compile(
    r"""(?: [^"\\\x00-\x1f]++
          | \\["\\/bfnrt]
          | \\u(?i: (?!d[89ab]) [0-9a-f]{4} )
          | \\u(?i: d[89ab][0-9a-f]{2} ) \\u(?i: d[c-f][0-9a-f]{2} )  # half a pair waits for the other half
        )*+""",
    re.VERBOSE,
)
_LONGEST_WAIT = 100


def free_text(call: ToolCall) -> str:
    """Arguments of another shape reach the tool as they were written, so that its complaint reaches the model."""
    text = call.arguments.get("input")
    return text if isinstance(text, str) else call.arguments_json


class FreeTextDecoder:
    """Decodes the input as far as it is certain, from pieces of the arguments."""

    def __init__(self) -> None:
        self._waiting = ""
        self._has_opened = False

    def feed(self, arguments: str) -> str:
        """The next piece of the input, which may be empty."""
        if len(self._waiting) > _LONGEST_WAIT:  # the string has ended, or these arguments have another shape
            return ""
        self._waiting += arguments
        if not self._has_opened:
            if not (opening := _OPENING.match(self._waiting)):
                return ""
            self._has_opened, self._waiting = True, self._waiting[opening.end() :]
        certain = _WHOLE_CHARACTERS.match(self._waiting)
        assert certain
        self._waiting = self._waiting[certain.end() :]
        return str(load(f'"{certain[0]}"'))
