"""Reads JSON as models write it, wherever that has one reasonable reading."""

import json
import re
from typing import Any

from streamkit.arguments.cursor import Cursor, NotMine, NotYet, TooDeep
from streamkit.arguments.escapes import unescape
from streamkit.digits import exact_float, exact_key, load_exact
from streamkit.jsontext import Json, finite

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
_DIVISOR = re.compile(r"//[\d\s.+*/(),-]*\d[\s),]*")
_GLUED = re.compile(r"(?://|#)(?! )")
# In JSON, a model may put Python's `r` before a string and escape it all the same. That has two readings.
_ESCAPED_AS_JSON = re.compile(r'[^\\]*+(?:\\[\\"][^\\]*+)++')
# A failed try costs time in proportion to its position, so there are only a few.
_MOST_FAILED_TRIES = 16


class KeyTwice(NotMine):
    """A key comes again with another value."""


def put(members: Json, key: str, value: Any) -> None:
    """A key that comes again with another value has two readings."""
    if key in members and exact_key(members[key]) != exact_key(value):
        raise KeyTwice
    members[key] = value


def _once_keyed(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    if len(members) < len(pairs):
        for key, value in pairs:
            put(members, key, value)
    return members


_STRICT = json.JSONDecoder(object_pairs_hook=_once_keyed, parse_float=exact_float, parse_constant=finite)


def load_once_keyed(text: str) -> Any:
    """Like `load`, but it raises `KeyTwice` where that would silently keep the last value."""
    return _STRICT.decode(text)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def depth_of(value: object) -> int:
    """How many levels of objects and arrays `value` has."""
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    return depth


class Reader:
    """Raises `NotYet` when the text stops short, and `NotMine` when it cannot be read without a guess."""

    def __init__(self, cursor: Cursor, *, python: bool = False) -> None:
        self.cursor, self._python = cursor, python
        self.last_string = cursor.position
        """Where the latest string began. After a fault, its end is in doubt."""
        self._path: list[str | int] = []
        self._tries_left = 0 if python else _MOST_FAILED_TRIES

    def value(self) -> Any:
        self.skip_comments()
        if opener := self.cursor.accept("{", "[", "("):
            return self._container(opener)
        text = self.string()
        if text is not None:
            return text
        self.cursor.skip_space()
        word = self.cursor.run(_WORD)
        if word in LITERALS:
            return LITERALS[word]
        if self.cursor.at_end():  # The 12 may have been 125.
            raise NotYet
        try:
            return load_exact(word)
        except ValueError:
            raise NotMine from None

    def _container(self, opener: str) -> Any:
        if len(self._path) >= self.cursor.max_depth:
            raise TooDeep
        if self._tries_left and opener != "(":
            valid = self._valid_json()
            if valid is not None:
                return valid
        return self._object() if opener == "{" else self._array(opener)

    def _valid_json(self) -> Any:
        """The object or array just opened, if it has no fault. Most parts have none, and this is 30 times faster."""
        cursor, start = self.cursor, self.cursor.position - 1
        try:
            value, end = _STRICT.raw_decode(cursor.text, start)
        except (ValueError, RecursionError, KeyTwice):
            self._tries_left -= 1
            return None
        if len(self._path) + depth_of(value) > cursor.max_depth:
            raise TooDeep
        last_quote = cursor.text.rfind('"', start, end)
        if last_quote >= 0:
            self.last_string = _opening_quote(cursor.text, last_quote) + 1
        cursor.position = end
        return value

    def string(self) -> str | None:
        """The string that comes next, if one does."""
        cursor = self.cursor
        is_raw = cursor.peek('r"', "r'") and cursor.accept("r")
        quote = cursor.accept(*_QUOTES)
        if not quote:
            return None
        self.last_string = cursor.position
        if quote in _VERBATIM:
            text = cursor.until(_VERBATIM[quote])
            self.last_string = cursor.position  # A token leaves no doubt about the end.
            return text
        match = _STRING_BODY[quote].match(cursor.text, cursor.position)
        if not match:
            raise NotYet
        cursor.position = match.end()
        body = match[0][: -len(quote)]
        if quote == '"' and body.endswith("<|") and cursor.peek("|>,", "|>}", "|>]", tight=True):
            cursor.position += len("|>")  # A quote token closes what a plain quote opened.
            body = body.removesuffix("<|")
        if not is_raw:
            return unescape(body, python=self._python or quote[0] == "'")
        if not self._python and _ESCAPED_AS_JSON.fullmatch(body):
            raise NotMine
        return body

    def key(self) -> str:
        key = self.string()
        if key is not None:
            return key
        self.cursor.skip_space()
        key = self.cursor.run(_WORD)
        if not key or key[0].isdigit():  # The digits belong to a value, as in {"amount": 2,375}.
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
            value = self.value()
            put(members, key, value)
            self._path.pop()
            if self._stops_after(members, value):
                break
            start = cursor.position
            if not self._comma(value) and quoted and not cursor.peek("}", *_QUOTES):
                cursor.skip_space()
                if "\n" not in cursor.text[start : cursor.position]:  # More likely, a quote was part of the value.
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
                self._check_comma_is_missing(start, opener)
        is_bracketed_value = opener == "(" and len(items) == 1 and not had_comma
        return items[0] if is_bracketed_value else items

    def _check_comma_is_missing(self, item_end: int, opener: str) -> None:
        """Two items with no comma may be one value: Python joins `("a" "b")`, and `[12 500]` may be one number."""
        cursor = self.cursor
        cursor.skip_space()
        is_glued = cursor.position == item_end and cursor.text[item_end - 1] not in "}]"
        if is_glued or opener == "(" or self._python or _THOUSANDS.match(cursor.text, item_end):
            raise cursor.mismatch()

    def _comma(self, after: Any) -> bool:
        cursor, start = self.cursor, self.cursor.position
        self.skip_comments()
        if cursor.position > start and _goes_on(after, cursor.text[start : cursor.position]):
            raise NotMine
        found = self.cursor.accept(",")
        self.skip_comments()
        return bool(found)

    def skip_comments(self) -> str:
        comments = []
        while opener := self.cursor.accept("//", "/*", "#"):
            comments.append(self.cursor.until("*/") if opener == "/*" else self.cursor.run(_REST_OF_LINE))
        return "".join(comments)


def _goes_on(value: Any, comment: str) -> bool:
    """Whether what looks like a comment may be more of the value: `100//3`, or `"<a href="//example.org">"`."""
    if isinstance(value, str) and '"' in comment and not comment[0].isspace():
        return True
    if is_number(value) and _DIVISOR.fullmatch(comment.strip()):
        return True
    return not isinstance(value, dict | list) and bool(_GLUED.match(comment))


def _opening_quote(text: str, closing: int) -> int:
    quote = text.rindex('"', 0, closing)
    while text[quote - 1] == "\\":
        quote = text.rindex('"', 0, quote)
    return quote
