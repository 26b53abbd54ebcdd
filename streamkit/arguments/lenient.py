"""Reads JSON as models write it, wherever that has one reasonable reading."""

import re
from typing import Any

from streamkit.arguments.cursor import Cursor, NotMine, NotYet, TooDeep
from streamkit.arguments.escapes import unescape
from streamkit.jsontext import Json, canonical, load

QUOTE_TOKENS = ('<|"|>', "<escape>")
LITERALS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}

_VERBATIM = {f'"{QUOTE_TOKENS[0]}': f'{QUOTE_TOKENS[0]}"', **{token: token for token in QUOTE_TOKENS}}
_BODIES = {
    '"""': r'(?:[^"\\]++|\\.|"(?!""))*+"""',
    "'''": r"(?:[^'\\]++|\\.|'(?!''))*+'''",
    '"': r'(?:[^"\\]++|\\.)*+"',
    "'": r"(?:[^'\\]++|\\.)*+'",
    "“": r"(?:[^“”\\]++|\\.)*+”",
    "‘": r"(?:[^‘’\\]++|\\.)*+’",
}
_STRING_BODY = {quote: re.compile(body, re.DOTALL) for quote, body in _BODIES.items()}
_QUOTES = (*_VERBATIM, *_STRING_BODY)
_WORD = re.compile(r"[\w.+$-]*")
_REST_OF_LINE = re.compile(r"[^\n]*")
_THOUSANDS = re.compile(r"(?<=\d) \d{3}\b")


def put(members: Json, key: str, value: Any) -> None:
    """A key that comes again with another value has two readings."""
    if key in members and canonical(members[key]) != canonical(value):
        raise NotMine
    members[key] = value


class Reader:
    """Raises `NotYet` when the text stops short, and `NotMine` when it cannot be read without a guess."""

    def __init__(self, cursor: Cursor, *, python: bool = False) -> None:
        self.cursor, self._python = cursor, python
        self.last_string = cursor.position
        """Where the latest string began. After a fault, its end is in doubt."""
        self._path: list[str | int] = []

    def value(self) -> Any:
        self.skip_comments()
        if opener := self.cursor.accept("{", "[", "("):
            if len(self._path) >= self.cursor.max_depth:
                raise TooDeep
            return self._object() if opener == "{" else self._array(opener)
        if (text := self.string()) is not None:
            return text
        self.cursor.skip_space()
        word = self.cursor.run(_WORD)
        if word in LITERALS:
            return LITERALS[word]
        if self.cursor.at_end():  # 12 may have been 125
            raise NotYet
        try:
            return load(word)
        except ValueError:
            raise NotMine from None

    def string(self) -> str | None:
        """The string that comes next, if one does."""
        cursor = self.cursor
        is_raw = self._python and cursor.peek('r"', "r'") and cursor.accept("r")
        if not (quote := cursor.accept(*_QUOTES)):
            return None
        self.last_string = cursor.position
        if quote in _VERBATIM:
            text = cursor.until(_VERBATIM[quote])
            self.last_string = cursor.position  # a token leaves no doubt
            return text
        if not (match := _STRING_BODY[quote].match(cursor.text, cursor.position)):
            raise NotYet
        cursor.position = match.end()
        body = match[0][: -len(quote)]
        return body if is_raw else unescape(body, python=self._python or quote[0] == "'")

    def key(self) -> str:
        if (key := self.string()) is not None:
            return key
        self.cursor.skip_space()
        key = self.cursor.run(_WORD)
        if not key or key[0].isdigit():  # as in {"amount": 2,375}
            raise self.cursor.mismatch()
        return key

    def _object(self) -> Json:
        cursor = self.cursor
        members: Json = {}
        self.skip_comments()
        while not cursor.accept("}"):
            quoted = cursor.peek(*_QUOTES)
            key = self.key()
            cursor.expect(":")
            self._path.append(key)
            put(members, key, value := self.value())
            self._path.pop()
            if self._stops_after(members, value):
                break
            start = cursor.position
            if not self._comma(value) and quoted and not cursor.peek("}", *_QUOTES):
                cursor.skip_space()
                if "\n" not in cursor.text[start : cursor.position]:  # more likely a quote inside the value
                    raise cursor.mismatch()
        return members

    def _stops_after(self, members: Json, value: Any) -> bool:
        """Whether the open object ends here, though no brace says so."""
        return False

    def _array(self, opener: str) -> Any:
        cursor, closer = self.cursor, "]" if opener == "[" else ")"
        items: list[Any] = []
        had_comma = False
        self.skip_comments()
        while not cursor.accept(closer):
            self._path.append(len(items))
            items.append(self.value())
            self._path.pop()
            start = cursor.position
            if self._comma(items[-1]):
                had_comma = True
            elif not cursor.peek(closer):
                glued = not cursor.skip_space() and cursor.position == start and cursor.text[start - 1] not in "}]"
                # Python would join ("a" "b"), and [12 500] may be one number.
                if glued or opener == "(" or self._python or _THOUSANDS.match(cursor.text, start):
                    raise cursor.mismatch()
        return items[0] if opener == "(" and len(items) == 1 and not had_comma else items

    def _comma(self, after: Any) -> bool:
        is_glued = self.cursor.peek("/", "#", tight=True)
        if '"' in self.skip_comments() and is_glued and isinstance(after, str):  # as in "<a href="//example.org">"
            raise NotMine
        found = self.cursor.accept(",")
        self.skip_comments()
        return bool(found)

    def skip_comments(self) -> str:
        comments = []
        while opener := self.cursor.accept("//", "/*", "#"):
            comments.append(self.cursor.until("*/") if opener == "/*" else self.cursor.run(_REST_OF_LINE))
        return "".join(comments)
