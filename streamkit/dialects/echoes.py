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
    re.compile(rf"(?:{line_end})[ \t>]*+(?:{margin})")
    for line_end in (r"\n", r"\n|\\n")  # an escaped one may belong to a value of the call
    for margin in (r"L?\d++ ?(?:[|│:→.)-]|\\t)?", r"[^\s:\\]{1,200}?[:-]\d++[:-]|[^\s:<{\\]{1,200}+:", r"[-+#*|]|//")
]


def _decoded(text: str) -> str:
    if "\\" in text:
        text = rejoin(_UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text))
    return html.unescape(html.unescape(text))


class Echoes:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._passages: dict[tuple[str, int], str] = {}

    def hold(self, markup: str, name: str) -> bool:
        """Whether a user or a tool has said `markup`, a call to `name`."""
        # Margins and layout make the source longer than the copy.
        key = name if name in markup else "", 8 << max(len(markup).bit_length(), 6)
        if key not in self._passages:
            text = self._around(*key)
            forms = {text, *(margin.sub("\n", text) for margin in _MARGINS)}
            # The server may strip the model's copy of its special tokens.
            self._passages[key] = _LAYOUT.sub("", "\0".join(forms | {_SPECIAL_TOKEN.sub("", form) for form in forms}))
        return _LAYOUT.sub("", _decoded(markup)) in self._passages[key]

    def _around(self, name: str, reach: int) -> str:
        """A history may have megabytes, so only the passages that have the name are compared."""
        text, end = self._text, 0
        pieces: list[str] = []
        while end < len(text) and (found := text.find(name, max(end - reach, 0) + bool(end))) >= 0:
            start = max(found - reach, end)
            last = max(text.rfind(name, found, found + reach), found)
            pieces += ("\0" * (start > end), text[start : (end := last + reach)])
        return "".join(pieces)

    @cached_property
    def _text(self) -> str:
        return _decoded(self._request.foreign_text)
