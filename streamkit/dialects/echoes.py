"""Tells a call that the model is making from one that it copies out of a page."""

import html
import re
from functools import cached_property

from streamkit.dialects.markup import Call
from streamkit.dialects.reader import CallReader, Parse
from streamkit.jsontext import canonical, load_object, rejoin
from streamkit.request import Request

# A page often arrives as JSON, with its quotes and line ends escaped.
_LAYOUT = re.compile(r"""(?:[\s"'“”‘’>]|\\++[nrt]?|<br ?/?>)++""")
_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_SPECIAL_TOKEN = re.compile(r"<\|[^<>]*>|<[^<>]*\|>|<escape>|\[(?:TOOL_CALLS|ARGS|CALL_ID)\]")
# What stands before each line: in a numbered listing, in grep's output, in a diff or a comment.
_NUMBER = r"(?:L|[Ll]ine |\[)?\d++(?:#\w\w)? ?(?:[]|│:→.)-]|\\t)?"
_GREP = r"(?:(?!\\n)[^\n<{]){1,200}?[:-]\d++(?::\d++)?[:-]|[^\s:<{\\]{1,200}+:"
_MARK = r"[-+#*|]|//"
_MARGINS = [
    re.compile(rf"(?:{line_end})[ \t>]*+(?:{margin})")
    for line_end in (r"\n", r"\n|\\n")  # an escaped one may belong to a value of the call
    for margin in (_NUMBER, _GREP, _MARK, rf"{_NUMBER}[ \t]*+(?:{_MARK})")
]


def _decoded(text: str) -> str:
    if "\\" in text:
        text = rejoin(_UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)).replace("\\_", "_")
    return html.unescape(html.unescape(text))


class Echoes:
    """What users and tools have said."""

    def __init__(self, request: Request, reader: CallReader) -> None:
        self._request, self._reader = request, reader
        self._known: dict[tuple[str, int], tuple[str, set[str]]] = {}

    def hold(self, markup: str, name: str) -> bool:
        """Whether they have said `markup`, a call to `name`."""
        return _LAYOUT.sub("", _decoded(markup)) in self._passages(name if name in markup else "", len(markup))[0]

    def hold_call(self, parse: Parse) -> bool:
        """Whether they have said one of these calls as it is written, or marked in any dialect."""
        names, size = [call.name for call in parse.calls], len(parse.written)
        return any(
            self.hold(form, next((name for name in names if name in form), "")) for form in parse.forms()
        ) or any(
            (said := self._passages(self._name(call), size)[1]) and self._meaning(call) in said for call in parse.calls
        )

    def _name(self, call: Call) -> str:
        return self._request.tools.resolve(call.name) or call.name

    def _meaning(self, call: Call) -> str:
        arguments = load_object(call.arguments) if isinstance(call.arguments, str) else None
        return canonical([self._name(call), call.arguments if arguments is None else arguments])

    def _passages(self, name: str, size: int) -> tuple[str, set[str]]:
        """Those that have the name, without their layout; and the meaning of each marked call in them."""
        key = name, 8 << max(size.bit_length(), 6)  # margins and layout make the source longer than the copy
        if key not in self._known:
            text = self._around(*key)
            forms = {text, *(margin.sub("\n", text) for margin in _MARGINS)}
            parses = (parse for form in forms for parse in self._reader.calls_in(form))
            meanings = {self._meaning(call) for parse in parses for call in parse.calls}
            forms |= {_SPECIAL_TOKEN.sub("", form) for form in forms}  # the server may strip the model's copy of them
            self._known[key] = _LAYOUT.sub("", "\0".join(forms)), meanings
        return self._known[key]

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
