"""Tells a call that the model is making from one that it copies out of a page."""

import html
import re
from functools import cached_property
from typing import NamedTuple

from streamkit.dialects.markup import Call
from streamkit.dialects.reader import CallReader, Parse
from streamkit.jsontext import canonical, load_object, rejoin
from streamkit.request import Request

# A page often arrives as JSON, with its quotes and line ends escaped.
_LAYOUT = re.compile(r"""(?:[\s"'“”‘’>]|\\++[nrt]?|<br ?/?>)++""")
_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_SPECIAL_TOKEN = re.compile(r"<\|[^<>]*>|<[^<>]*\|>|<escape>|\[(?:TOOL_CALLS|ARGS|CALL_ID)\]")
# What stands before each line: in a numbered listing, in grep's output, in a diff or a comment.
_NUMBER = r"(?:[^\W\d]{1,12}+ ?|\[)?\d++(?:#\w\w)? ?(?:[]|│:→.)-]|\\t)?"
_GREP = r"(?:(?!\\n)[^\n<{]){1,200}?[:-]\d++(?::\d++)?[:-]|[^\s:<{\\]{1,200}+:"
_MARK = r"[-+#*|]|//"
_MARGINS = [
    re.compile(rf"(?:{line_end})[ \t>]*+(?:{margin})")
    for line_end in (r"\n", r"\n|\\n")  # an escaped one may belong to a value of the call
    for margin in (_NUMBER, _GREP, _MARK, rf"{_NUMBER}[ \t]*+(?:{_MARK})")
]


def _decoded(text: str) -> str:
    """The text without JSON's Unicode escapes, Markdown's escaped underscores and HTML's entities."""
    if "\\" in text:
        text = rejoin(_UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)).replace("\\_", "_")
    return html.unescape(html.unescape(text))  # pages are often escaped twice


class _Passages(NamedTuple):
    """The parts of the messages that have a tool's name."""

    text: str
    """Their text, without its layout."""
    meanings: set[str]
    """The name and values of each marked call in them."""


class Echoes:
    """What users and tools have said."""

    def __init__(self, request: Request, reader: CallReader) -> None:
        self._request = request
        self._reader = reader
        self._known: dict[tuple[str, int], _Passages] = {}

    def hold(self, markup: str, name: str) -> bool:
        """Whether they have said `markup`, a call to `name`."""
        passages = self._passages(name if name in markup else "", len(markup))
        return _LAYOUT.sub("", _decoded(markup)) in passages.text

    def hold_call(self, parse: Parse) -> bool:
        """Whether they have said one of these calls as it is written, or marked in any dialect."""
        for form in parse.forms():
            name = next((call.name for call in parse.calls if call.name in form), "")
            if self.hold(form, name):
                return True
        size = len(parse.written)
        for call in parse.calls:
            meanings = self._passages(self._name(call), size).meanings
            if meanings and self._meaning(call) in meanings:
                return True
        return False

    def _name(self, call: Call) -> str:
        return self._request.tools.resolve(call.name) or call.name

    def _meaning(self, call: Call) -> str:
        arguments = load_object(call.arguments) if isinstance(call.arguments, str) else None
        return canonical([self._name(call), call.arguments if arguments is None else arguments])

    def _passages(self, name: str, size: int) -> _Passages:
        """Those in which a copy of `size` characters could have its source."""
        # Margins and layout make the source longer than the copy. A power of two lets similar sizes share the work.
        reach = 8 << max(size.bit_length(), 6)
        if (name, reach) not in self._known:
            text = self._around(name, reach)
            forms = {text, *(margin.sub("\n", text) for margin in _MARGINS)}
            parses = (parse for form in forms for parse in self._reader.calls_in(form))
            meanings = {self._meaning(call) for parse in parses for call in parse.calls}
            forms |= {_SPECIAL_TOKEN.sub("", form) for form in forms}  # the server may strip the model's copy of them
            self._known[name, reach] = _Passages(_LAYOUT.sub("", "\0".join(forms)), meanings)
        return self._known[name, reach]

    def _around(self, name: str, reach: int) -> str:
        """The text within `reach` of the name. A history may have megabytes, so no more than that is compared."""
        text = self._text
        pieces: list[str] = []
        end = 0
        found = text.find(name)
        while found >= 0 and end < len(text):
            start = max(found - reach, end)
            if start > end:
                pieces.append("\0")  # no copy can match across the gap
            last = max(text.rfind(name, found, found + reach), found)
            end = last + reach
            pieces.append(text[start:end])
            found = text.find(name, last + 1)
        return "".join(pieces)

    @cached_property
    def _text(self) -> str:
        return _decoded(self._request.foreign_text)
