"""Whether the arguments of a second try are those that the model meant when its first writing broke.

The first writing cannot be parsed, or it would have been repaired. So the second one leads: each of its values must be
found in the first, up to where that breaks off, and nothing but punctuation and markup may be left over. A value that
is not found there is excused if it stands in the messages, since the model may have failed to copy it.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise
from typing import Any

from streamkit.arguments.cursor import NotMine
from streamkit.arguments.evidence import Evidence
from streamkit.digits import dump_exact
from streamkit.jsontext import Json, load
from streamkit.markdown import FENCE_MARK

_QUOTE = r"""(?:"?<\|"\|>"?|<escape>|\"{3}|'{3}|["'`“”‘’])"""
_CLOSER = rf"</[^<>\s]{{1,40}}>|<[\w|｜▁]{{1,40}}[|｜]>|\[/[A-Z_]+\]|{FENCE_MARK}"
# What may stand between values: separators, leaked markup and comments.
_GAP = re.compile(rf"(?:[\s,;]++|{_CLOSER}|<\|\"\|>(?=\s*[,}}\]])|(?<=[\s,])(?://|# )[^\n\"]*+|/\*.*?\*/)*+")
_LAST_CLOSER = re.compile(rf"(?:{_CLOSER}|\n)\Z")
_PREAMBLE = re.compile(r"""[^{"':=]++:?\s*+(?=\{)""")
_UNNAMED = re.compile(r"\[|\((?!\s*+\w++\s*+=)")
# A key as JSON, Python, Gemma, Qwen, DeepSeek or GLM writes it, with what parts it from its value.
_KEY = re.compile(
    rf"(?:<?[\w|｜:]*?parameter(?:=| name=)|<arg_key>|<(?!\|\"|escape>))?"
    rf"(?:{_QUOTE}(?P<quoted>(?:[^\"\\\n]|\\.){{0,200}}?){_QUOTE}(?=\s*+[:=>]| string=)"
    rf"|{_QUOTE}?(?P<bare>[^\s:=<>\"',{{}}]++){_QUOTE}?)"
    r"(?:(?: string=\"\w+\")?>|</arg_key>\s*+(?:<arg_value>)?|\s*+[:=]?[ \t]*+)"
)
_LATER_KEY = re.compile(r""",\s*+(["'])(?P<key>[\w-]++)\1\s*+:""")
_ANY_KEY = re.compile(r"""[\w"']\s*+[:=]|<\w""")
_NO_VALUE = re.compile(r"\s*+(?:\.{3}|[…?]|undefined)?(?=\s*+[,}\]])")
_AND_SO_ON = re.compile(r"(?:\.{3}|…)[\s}\]]*+")
_PLAIN_VALUE = re.compile(
    r"""\s*+(?:(["'])(?P<text>[^"'\\]*+)\1|(?P<number>-?[\d.]++))(?=\s*+(?:[}\]]|,\s*+["'\w]+\s*+:))"""
)
_OPENING = re.compile(rf"\s*+{_QUOTE}")
_ENDING = re.compile(rf"""{_QUOTE}|(?=,\s*+"\w+"\s*+:|[}}\]\s]++\Z)""")
_BARE_ENDING = re.compile(r"\s*?(?=[,;}\])<\n]|\Z)")
_NEXT_MEMBER = re.compile(r"""(["'])(?:\s*+,\s*+\1(?:(?P<key>\w++)\1\s*+:|\w*+\1?\s*+:?\s*+\Z)|\}\Z)""")
_HALF_A_KEY = re.compile(r"""(?<=[\s,{])(?:"(?:[^"\\\n]|\\.?)*+"?|'[^'\n]*+'?)\s*""")
_CODE = r"\\u[0-9a-fA-F]{4}"
# A string is compared piece by piece: plain text, a quote, a character's code, or a run of backslashes.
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
_LONGEST_CLOSER = 50
_LONGEST_SCALAR = 40


class _BrokeOff(Exception):
    """The first writing ends here, and has agreed so far."""


def completes(first: str, second: Json, messages: Sequence[Json] = ()) -> bool:
    """Whether each value of `second` completes the one in `first`, or else stands in the messages.

    Quoting and escapes aside, a finished value must come back the same, and an unfinished one must begin alike. No
    member of `first` may be lost.
    """
    evidence = Evidence(messages)
    for text in _versions(first):
        try:
            _Comparison(text, second, evidence).whole()
        except _BrokeOff:
            return True
        except NotMine:
            continue
        return True
    has_members = bool(_ANY_KEY.search(first))
    return not has_members and _is_named(second, evidence)


def _is_named(value: object, evidence: Evidence) -> bool:
    """Whether the messages hold all of a value. They cannot vouch for `true`, `null` or an empty list."""
    if isinstance(value, dict):
        return _is_named(list(value.values()), evidence)
    if isinstance(value, list):
        return bool(value) and all(_is_named(item, evidence) for item in value)
    if value is None or isinstance(value, bool):
        return False
    return evidence.names(value if isinstance(value, str) else dump_exact(value))


def _versions(text: str) -> Iterator[str]:
    """The text without its last closers or a second encoding, and then without what may come before the arguments."""
    if text.startswith('"{\\"'):
        text = re.sub(r'\\(["\\])', r"\1", text[1:])
    end = len(text)
    while closer := _LAST_CLOSER.search(text, max(end - _LONGEST_CLOSER, 0), end):
        end = closer.start()
    text = text[:end]
    yield text

    is_one_unnamed_value = not re.search(r"[{\[<]|[\"']\s*:", text)
    if is_one_unnamed_value:
        yield f"[{text}]"
    if preamble := _PREAMBLE.match(text):
        yield text[preamble.end() :]
    if opening := re.match(r'\{"\w+"', text):  # Some servers repeat in each fragment all that came before.
        copies = text.split(opening[0])[1:]
        if len(copies) > 1 and all(later.startswith(earlier) for earlier, later in pairwise(copies)):
            yield opening[0] + copies[-1]


class _Comparison:
    """Each method moves past one thing in the first writing, and raises `NotMine` if the second differs."""

    def __init__(self, text: str, second: Json, evidence: Evidence) -> None:
        self._text, self._second, self._evidence = text, second, evidence
        self._position = 0
        self._escapes = dict(_ESCAPES)
        if _LEGAL.fullmatch(text):  # Beside an illegal escape, \b is no backspace.
            self._escapes |= _RARE_ESCAPES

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
        if not self._text.startswith(brackets, self._position):
            return False
        self._position += 1
        return True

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
        unseen = dict(members)
        while True:
            if not self._accept("}", "]", ")"):
                key = self._key(members)
                unseen.pop(key, None)
                self._member(members[key], members)
            elif not (is_whole and self._text.startswith((', "', ',"'), self._position)):  # Else it came too early.
                break
        if unseen and not _is_named(unseen, self._evidence):  # The model had finished, so these are made up.
            raise NotMine

    def _member(self, value: Any, members: Json) -> None:
        """The value after a key. One that was left out, as in `"days": }`, may be anything."""
        start = self._position
        try:
            if not self._take(_NO_VALUE):
                self._value(value)
        except NotMine:
            if self._was_sound(start) or not _is_named(value, self._evidence):
                raise
            self._skip_value(start, value, members)

    def _was_sound(self, start: int) -> bool:
        """A value that was whole, and stands in the messages itself, is not the one that the model failed to copy."""
        plain = _PLAIN_VALUE.match(self._text, start)
        return plain is not None and self._evidence.names(plain["text"] or plain["number"] or "")

    def _skip_value(self, start: int, value: Any, members: Json) -> None:
        """Moves to the next key. A value's own text may look like one, as when it is JSON."""
        own_text = value if isinstance(value, str) else dump_exact(value)
        for member in _LATER_KEY.finditer(self._text, start):
            is_own = f'"{member["key"]}"' in own_text or f"'{member['key']}'" in own_text
            if member["key"] in members or not is_own:
                self._position = member.start()
                return
        raise _BrokeOff

    def _key(self, members: Json) -> str:
        start = self._position
        if match := self._take(_KEY):
            key: str = match["bare"] or match["quoted"]
            if key not in members:
                with suppress(ValueError):
                    key = load(f'"{key}"')
            if key in members:
                return key
        if _HALF_A_KEY.fullmatch(self._text, start) or _AND_SO_ON.fullmatch(self._text, start):
            raise _BrokeOff
        if any(key.startswith(self._text[start:]) for key in members):
            raise _BrokeOff
        raise NotMine

    def _array(self, items: list[Any]) -> None:
        if not self._accept("[", "("):  # One item may stand for a list of it.
            if len(items) != 1:
                raise NotMine
            self._value(items[0])
            return
        for item in items:
            if self._accept("]"):
                raise NotMine
            self._value(item)
        if not (self._accept("]", ")") or self._text.startswith("}", self._position)):
            raise NotMine

    def _scalar(self, value: float | None) -> None:
        text, start, spelling = self._text, self._position, dump_exact(value)
        if len(text) - start < _LONGEST_SCALAR and spelling.lower().startswith(text[start:].lower()):
            raise _BrokeOff
        if value is None or isinstance(value, bool):
            word = self._take(_WORD)
            if word is None or _SPELLINGS.get(word[0].lower(), "another word") is not value:
                raise NotMine
            return
        # 2,375 has three readings: a mark for thousands, a decimal comma, and a number that the comma ends.
        for pattern, mark in ((_GROUPED, ""), (_DECIMAL_COMMA, "."), (_NUMBER, "")):
            number = pattern.match(text, start)
            with suppress(ArithmeticError):
                if number and Decimal(re.sub("[,_ ]", mark, number[0])) == Decimal(spelling):
                    self._position = number.end()
                    return
        raise NotMine

    def _string(self, value: str) -> None:
        text, start = self._text, self._position
        if opening := self._take(_OPENING):
            with suppress(NotMine):
                self._characters(value, opening[0].strip())
                return
        is_in_tags = text.startswith(">", start - 1)
        if opening and not is_in_tags:  # Three quotes may be one, and two of the value's.
            self._position = start + 1
            self._characters(value, text[start])
            return
        if not is_in_tags and text.startswith(("[", "{"), start) and not value.rstrip().endswith(("]", "}")):
            raise NotMine
        is_framed = text.startswith(">\n", start - 1)  # Qwen's template puts a value on lines of its own.
        self._position = start + 1 if is_framed else start
        self._characters(value, "")

    def _characters(self, value: str, quote: str) -> None:
        text, done = self._text, 0
        while done < len(value):
            piece = _PIECE.match(text, self._position)
            if piece is None or _HALF_AN_ESCAPE.fullmatch(text, self._position):
                took_the_closer = not quote and text.endswith(("}", "]"))
                raise NotMine if took_the_closer else _BrokeOff
            if piece[0] == quote and self._ends_the_value():
                raise NotMine
            readings = [reading for reading in self._readings(piece) if value.startswith(reading, done)]
            if readings:
                self._position = piece.end()
                done += len(readings[0])
            elif piece[0].startswith(value[done:]):  # The rest of the piece must then be the value's ending.
                self._position += len(value) - done
                break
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
