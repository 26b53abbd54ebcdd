"""Whether regenerated arguments only complete the first writing.

The first writing cannot be parsed, or it would have been repaired. So the second one leads: each of its values must be
found in the first, up to where that breaks off, and nothing but punctuation and markup may be left over.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise
from typing import Any

from streamkit.arguments.cursor import NotMine
from streamkit.jsontext import Json, dump, load

_QUOTE = r"""(?:"?<\|"\|>"?|<escape>|\"{3}|'{3}|["'`“”‘’])"""
_CLOSER = r"</[^<>\s]{1,40}>|<[\w|｜▁]{1,40}[|｜]>|\[/[A-Z_]+\]|```\w*+"
_GAP = re.compile(rf"(?:[\s,;]++|{_CLOSER}|<\|\"\|>(?=\s*[,}}\]])|(?<=[\s,])(?://|# )[^\n\"]*+|/\*.*?\*/)*+")
_LAST_CLOSER = re.compile(rf"(?:{_CLOSER}|\n)\Z")
_PREAMBLE = re.compile(r"""[^{"':=]++:?\s*+(?=\{)""")
_UNNAMED = re.compile(r"\[|\((?!\s*+\w++\s*+=)")
_KEY = re.compile(
    rf"(?:<?[\w|｜:]*?parameter(?:=| name=)|<arg_key>|<(?!\|\"|escape>))?"
    rf"(?:{_QUOTE}(?P<quoted>(?:[^\"\\\n]|\\.){{0,200}}?){_QUOTE}(?=\s*+[:=>]| string=)"
    rf"|{_QUOTE}?(?P<bare>[^\s:=<>\"',{{}}]++){_QUOTE}?)"
    r"(?:(?: string=\"\w+\")?>|</arg_key>\s*+(?:<arg_value>)?|\s*+[:=]?[ \t]*+)"
)
_OPENING = re.compile(rf"\s*+{_QUOTE}")
_ENDING = re.compile(rf"""{_QUOTE}|(?=,\s*+"\w+"\s*+:|[}}\]\s]++\Z)""")
_BARE_ENDING = re.compile(r"\s*?(?=[,;}\])<\n]|\Z)")
_NEXT_MEMBER = re.compile(r"""(["'])(?:\s*+,\s*+\1(?:(?P<key>\w++)\1\s*+:|\w*+\1?\s*+:?\s*+\Z)|\}\Z)""")
_HALF_A_KEY = re.compile(r"""(?<=[\s,{])(?:"(?:[^"\\\n]|\\.?)*+"?|'[^'\n]*+'?)\s*""")
_CODE = r"\\u[0-9a-fA-F]{4}"
_PIECE = re.compile(
    rf"""[^\\"']++|["']|(?P<code>(?=\\u[dD][89abAB]){_CODE}{_CODE}|{_CODE})"""
    rf"|(?P<pairs>(?:\\\\)*+)(?:(?!{_CODE}|\\u\w{{0,3}}\Z)\\(?P<letter>.?))?",
    re.DOTALL,
)
_LEGAL = re.compile(r'(?:[^\\]++|\\["\\/bfnrtu]|\\\Z)*+')
_HALF_AN_ESCAPE = re.compile(r"(?:\\u[dD][89abAB]\w\w)?(?:\\(?:u\w{0,3})?)?")
_NUMBER = re.compile(r"[-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d{1,4})?")
_GROUPED = re.compile(r"[-+]?\d{1,3}(?:[,_ ]\d{3})++(?:\.\d++)?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d++,\d++")
_WORD = re.compile(r"\w*+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "/": "/", "": ""}
_RARE_ESCAPES = {"b": "\b", "f": "\f"}
_SPELLINGS = {"true": True, "false": False, "null": None, "none": None}


class _BrokeOff(Exception):
    """The first writing ends here, and has agreed so far."""


def completes(first: str, second: Json) -> bool:
    """Quoting and escapes aside, each finished value of `first` is in `second`, and an unfinished one begins alike."""
    for text in _versions(first):
        try:
            _Comparison(text, second).whole()
        except _BrokeOff:
            return True
        except NotMine:
            continue
        return True
    return False


def _versions(text: str) -> Iterator[str]:
    """The text without its last closers or a second encoding, and then without what may come before the arguments."""
    if text.startswith('"{\\"'):
        text = re.sub(r'\\(["\\])', r"\1", text[1:])
    end = len(text)
    while closer := _LAST_CLOSER.search(text, max(end - 50, 0), end):
        end = closer.start()
    yield (text := text[:end])
    if not re.search(r"[{\[<]|[\"']\s*:", text):  # one value with no name
        yield f"[{text}]"
    if preamble := _PREAMBLE.match(text):
        yield text[preamble.end() :]
    if opening := re.match(r'\{"\w+"', text):  # some servers repeat in each fragment all that came before
        copies = text.split(opening[0])[1:]
        if len(copies) > 1 and all(later.startswith(earlier) for earlier, later in pairwise(copies)):
            yield opening[0] + copies[-1]


class _Comparison:
    """Each method moves past one thing in the first writing, and raises `NotMine` if the second differs."""

    def __init__(self, text: str, second: Json) -> None:
        self._text, self._position, self._second = text, 0, second
        # Beside an illegal escape, \b is no backspace.
        self._escapes = _ESCAPES | (_RARE_ESCAPES if _LEGAL.fullmatch(text) else {})

    def whole(self) -> None:
        self._take(_GAP)
        if _UNNAMED.match(self._text, self._position):
            self._array(list(self._second.values()))
        else:
            self._object(self._second, is_whole=True)
        if re.search(r'["{:=]', self._text[self._position :]):
            raise NotMine

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._position):
            self._position = match.end()
        return match

    def _accept(self, *brackets: str) -> bool:
        self._take(_GAP)
        if self._position == len(self._text):
            raise _BrokeOff
        found = self._text.startswith(brackets, self._position)
        self._position += found
        return found

    def _value(self, value: Any) -> None:
        if isinstance(value, str):
            self._string(value)
        elif isinstance(value, dict):
            self._object(value)
        elif isinstance(value, list):
            self._array(value)
        else:
            quoted = self._take(_OPENING)
            self._accept()
            self._scalar(value)
            if quoted:
                self._take(_ENDING)

    def _object(self, members: Json, *, is_whole: bool = False) -> None:
        self._accept("{", "(")
        unseen = set(members)
        while True:
            if self._accept("}", "]", ")"):
                if is_whole and self._text.startswith((', "', ',"'), self._position):  # closed too early
                    continue
                if unseen:  # the model had finished, so these are made up
                    raise NotMine
                return
            key = self._key(members)
            unseen.discard(key)
            self._value(members[key])

    def _key(self, members: Json) -> str:
        start, match = self._position, self._take(_KEY)
        key = (match["bare"] or match["quoted"]) if match else None
        with suppress(ValueError):
            key = key if key in members else load(f'"{key}"')
        if match and key in members:
            return str(key)
        is_begun = _HALF_A_KEY.fullmatch(self._text, start) or any(m.startswith(self._text[start:]) for m in members)
        raise _BrokeOff if is_begun else NotMine

    def _array(self, items: list[Any]) -> None:
        if not self._accept("[", "("):
            if len(items) != 1:
                raise NotMine
            return self._value(items[0])
        for item in items:
            if self._accept("]"):
                raise NotMine
            self._value(item)
        if not (self._accept("]", ")") or self._text.startswith("}", self._position)):
            raise NotMine
        return None

    def _scalar(self, value: float | None) -> None:
        text, start = self._text, self._position
        if len(text) - start < 40 and dump(value).startswith(text[start:].lower()):
            raise _BrokeOff
        if value is None or isinstance(value, bool):
            if (word := self._take(_WORD)) and _SPELLINGS.get(word[0].lower(), ...) is value:
                return
            raise NotMine
        for pattern, marks in ((_GROUPED, ""), (_DECIMAL_COMMA, "."), (_NUMBER, "")):  # 2,375 has three readings
            with suppress(ArithmeticError):
                if (match := pattern.match(text, start)) and Decimal(re.sub("[,_ ]", marks, match[0])) == Decimal(
                    repr(value)
                ):
                    self._position = match.end()
                    return
        raise NotMine

    def _string(self, value: str) -> None:
        text, start = self._text, self._position
        is_in_tags = text.startswith(">", start - 1)
        with suppress(NotMine):
            if opening := self._take(_OPENING):
                return self._characters(value, opening[0].strip())
        if not is_in_tags and _OPENING.match(text, start):  # three quotes may be one, and two of the value's
            self._position = start + 1
            return self._characters(value, text[start])
        if not is_in_tags and text.startswith(("[", "{"), start) and not value.rstrip().endswith(("]", "}")):
            raise NotMine
        self._position = start + text.startswith(">\n", start - 1)
        return self._characters(value, "")

    def _characters(self, value: str, quote: str) -> None:
        text, done = self._text, 0
        while done < len(value):
            if _HALF_AN_ESCAPE.fullmatch(text, self._position) or not (piece := _PIECE.match(text, self._position)):
                raise _BrokeOff if quote or not text.endswith(("}", "]")) else NotMine
            if piece[0] == quote and self._ends_the_value():
                raise NotMine
            readings = self._readings(piece)
            if (reading := next((r for r in readings if value.startswith(r, done)), None)) is not None:
                self._position, done = piece.end(), done + len(reading)
            elif piece[0].startswith(value[done:]):  # the rest of the piece must then be the value's ending
                self._position, done = self._position + len(value) - done, len(value)
            else:
                raise NotMine
        if self._position < len(text) and not self._take(_ENDING if quote else _BARE_ENDING):
            raise NotMine

    def _ends_the_value(self) -> bool:
        """A bare quote may belong to the value, but not where the arguments' next member or their end follows."""
        member = _NEXT_MEMBER.match(self._text, self._position)
        return bool(member and (not member["key"] or member["key"] in self._second))

    def _readings(self, piece: re.Match[str]) -> list[str]:
        """What a piece of a string may mean, longest first. No backslash vanishes."""
        if piece["code"]:
            return [piece[0], load(f'"{piece[0]}"')]
        if piece["pairs"] is None:
            return [piece[0]]
        halved, letter = piece["pairs"][::2], piece["letter"]
        if letter is None:
            return [piece[0], halved]
        return [piece[0], f"{halved}\\{letter}", halved + self._escapes.get(letter, f"\\{letter}")]
