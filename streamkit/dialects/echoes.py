"""Tells a call that the model is making from one that it copies out of a page."""

import html
import re
from functools import cached_property

from streamkit.dialects.markup import Call
from streamkit.dialects.reader import CallReader, Parse
from streamkit.jsontext import as_dict, canonical, load_object, rejoin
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

_WORD = re.compile(r"[^\W_]{3,12}")
_MOST_WORDS = 12
_QUICK_TO_COMPARE = 4000
# For a step with very many calls, it is cheaper to prepare all passages once than to narrow them for each call.
_MOST_NARROWINGS = 64


def _arguments(call: Call) -> object:
    arguments = load_object(call.arguments) if isinstance(call.arguments, str) else None
    return call.arguments if arguments is None else arguments


def _decoded(text: str) -> str:
    """The text without JSON's Unicode escapes, Markdown's escaped underscores and HTML's entities."""
    if "\\" in text:
        text = rejoin(_UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)).replace("\\_", "_")
    return html.unescape(html.unescape(text))  # pages are often escaped twice


def _forms(text: str) -> set[str]:
    """The text as it is, and without each kind of margin."""
    return {text, *(margin.sub("\n", text) for margin in _MARGINS)}


def _near(word: str, text: str, reach: int) -> str:
    """The text within `reach` of the word, which the end of a line may have split."""
    pattern = re.compile(r"[\s>]*+".join(word))
    pieces: list[str] = []
    end = 0
    found = pattern.search(text)
    while found:
        start = max(found.start() - reach, end)
        if start > end:
            pieces.append("\0")
        end = found.start() + 2 * reach  # This covers the next `reach` characters too, so they need no search.
        pieces.append(text[start:end])
        found = pattern.search(text, found.start() + reach)
    return "".join(pieces)


class Echoes:
    """What users and tools have said.

    A history may have megabytes, and comparing is slow. So only passages that have the tool's name are compared, and
    if those are many, only the ones that also have the call's first words.
    """

    def __init__(self, request: Request, reader: CallReader) -> None:
        self._request = request
        self._reader = reader
        self._named: dict[tuple[str, int], str] = {}
        self._squeezed: dict[str, str] = {}
        self._meanings: dict[str, set[str]] = {}
        self._narrowings = 0

    def hold(self, markup: str, name: str) -> bool:
        """Whether they have said `markup`, a call to `name`."""
        text = self._passages(name if name in markup else "", len(markup), markup)
        if text not in self._squeezed:
            forms = _forms(text)
            forms |= {_SPECIAL_TOKEN.sub("", form) for form in forms}  # the server may strip the model's copy of them
            self._squeezed[text] = _LAYOUT.sub("", "\0".join(forms))
        return _LAYOUT.sub("", _decoded(markup)) in self._squeezed[text]

    def hold_call(self, parse: Parse) -> bool:
        """Whether they have said one of these calls as it is written, or marked in any dialect."""
        for form in parse.forms():
            name = next((call.name for call in parse.calls if call.name in form), "")
            if self.hold(form, name):
                return True
        return any(self._hold_meaning(call, len(parse.written)) for call in parse.calls)

    def _hold_meaning(self, call: Call, size: int) -> bool:
        # Dialects spell all else in their own ways.
        strings = [value for value in as_dict(_arguments(call)).values() if isinstance(value, str)]
        text = self._passages(self._name(call), size, " ".join(strings))
        if text not in self._meanings:
            forms = _forms(text) if self._reader.has_marker(text) else ()
            parses = (parse for form in forms for parse in self._reader.calls_in(form))
            self._meanings[text] = {self._meaning(other) for parse in parses for other in parse.calls}
        return bool(self._meanings[text]) and self._meaning(call) in self._meanings[text]

    def _name(self, call: Call) -> str:
        return self._request.tools.resolve(call.name) or call.name

    def _meaning(self, call: Call) -> str:
        return canonical([self._name(call), _arguments(call)])

    def _passages(self, name: str, size: int, wording: str) -> str:
        """Those in which a copy of `size` characters, with the words of `wording`, could have its source."""
        # Margins and layout make the source longer than the copy. A power of two lets similar sizes share the work.
        reach = 8 << max(size.bit_length(), 6)
        if (name, reach) not in self._named:
            self._named[name, reach] = self._around(name, reach)
        text = self._named[name, reach]
        if len(text) <= _QUICK_TO_COMPARE or self._narrowings >= _MOST_NARROWINGS:
            return text
        self._narrowings += 1
        words = dict.fromkeys(_WORD.findall(_LAYOUT.sub(" ", _decoded(wording))))
        for word in list(words)[:_MOST_WORDS]:
            if len(text) > _QUICK_TO_COMPARE:
                text = _near(word, text, reach)
        return text

    def _around(self, name: str, reach: int) -> str:
        """The text within `reach` of the name."""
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
