"""Tells a call that the model is making from one that it copies out of a page."""

import html
import re
from functools import cached_property

from streamkit.jsontext import rejoin
from streamkit.request import Request

# A page often arrives as JSON, with its quotes and line ends escaped.
_LAYOUT = re.compile(r"""(?:[\s"'“”‘’>]|\\++[nrt]?)++""")
_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_SPECIAL_TOKEN = re.compile(r"<\|[^<>]*>|<[^<>]*\|>|<escape>|\[(?:TOOL_CALLS|ARGS|CALL_ID)\]")
# What stands before each line: in a numbered listing, in grep's output, in a diff or a comment.
_MARGINS = [
    re.compile(rf"(?:\n|\\n|^)[ \t>]*+(?:{margin})")
    for margin in (r"L?\d++ ?(?:[|│:→.)-]|\\t)?", r"[^\s:\\]{1,200}?[:-]\d++[:-]|[^\s:<{\\]{1,200}+:", r"[-+#*|]|//")
]


def _decoded(text: str) -> str:
    return html.unescape(rejoin(_UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)))


class Echoes:
    """Holds a piece of markup if a user or a tool has said it."""

    def __init__(self, request: Request) -> None:
        self._request = request

    def __contains__(self, markup: str) -> bool:
        return _LAYOUT.sub("", _decoded(markup)) in self._sources

    @cached_property
    def _sources(self) -> str:
        text = _decoded(self._request.foreign_text)
        forms = {text, html.unescape(text), *(margin.sub("\n", text) for margin in _MARGINS)}
        # The server may strip the model's copy of its special tokens.
        return _LAYOUT.sub("", "\0".join(forms | {_SPECIAL_TOKEN.sub("", form) for form in forms}))
