r"""Gives a value back the backslashes that the model copied without escaping them.

The shape of a string says which of its escapes are in doubt, and the messages settle each doubt:

1. If they show the text as JSON reads it, the model escaped it properly.
2. If they show exactly one other reading, that one is meant.
3. If they show none, the backslashes stay only where the shape is telling.

One doubt that stays open leaves the whole call alone. A mended `old_string` beside a broken `new_string` would turn a
failed edit into a damaged file.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from streamkit.arguments.doubts import Doubts, doubts_in
from streamkit.arguments.escapes import JSON_ESCAPE, decoded, has_illegal_escape
from streamkit.arguments.evidence import LONGEST_COPY, Evidence
from streamkit.jsontext import Json, dump

# Only strings in double quotes are read here. The other kinds are matched so that a quote in them opens none.
_STRING = re.compile(
    r"""<\|"\|>.*?(?:<\|"\|>|\Z) | <escape>.*?(?:<escape>|\Z) | "{3}.*?(?:"{3}|\Z)
      | (?<!\w)r"(?:[^"\\]++|\\.)*+"? | '(?:[^'\\]++|\\.)*+'? | "(?P<body>(?:[^"\\]++|\\.)*+)(?P<closer>"?)""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE_OR_TEXT = re.compile(r"(?:\\u[0-9a-fA-F]{4})++|\\.|[^\\]++", re.DOTALL)
_LEGAL_ESCAPE = re.compile(r"\\[\\/bfnrt]")
_KEPT_WITHOUT_EVIDENCE = re.compile(r'\\[\\/bfnrt]|(?<=\w)\\"(?=\w)')
_ACCENT = re.compile(r'(?<=\w)\\"\w')


class Rereading(NamedTuple):
    text: str
    """The arguments, with the backslashes that are meant as such doubled. All else is as it was."""
    has_evidence: bool
    """Whether the messages showed all of them."""


def reread(text: str, messages: Sequence[Json]) -> Rereading | None:
    """Settles the doubtful escapes in a call's arguments, which need not be valid JSON. None if nothing changes."""
    if "\\" not in text:
        return None
    strings = [string for string in _STRING.finditer(text) if string["closer"] and "\\" in string["body"]]
    call = _Call([string["body"] for string in strings], Evidence(messages))
    try:
        bodies = {range(*string.span("body")): call.settle(string["body"]) for string in strings}
    except _Open:
        return None
    mended = _spliced(text, bodies)
    return Rereading(mended, not call.has_presumed) if mended != text else None


class _Open(Exception):
    """A doubt is not settled in favour of its backslashes."""


class _Call:
    """Settles the strings of one call. Each method gives the text that JSON reads as the model meant it."""

    def __init__(self, bodies: list[str], evidence: Evidence) -> None:
        self._bodies, self._evidence = bodies, evidence
        self._copies: dict[tuple[str, tuple[int, ...]], str | None] = {}
        self.has_presumed = False

    def settle(self, body: str) -> str:
        if not has_illegal_escape(body):
            return self._settle_lines(body, doubts_in(body))
        if not _LEGAL_ESCAPE.search(body):
            return body
        # No healthy string has an illegal escape, so all the escapes of this one are in doubt.
        whole = range(len(body))
        if copy := self._copy_of(body, whole, [whole]):
            return copy
        try:
            return self._settle_lines(body, Doubts(doubts_in(body).words))
        except _Open:
            if "\\\\" in body:
                raise
            return body  # Repair keeps the backslashes of such a string, or refuses it.

    def _settle_lines(self, body: str, doubts: Doubts) -> str:
        """A line may be a copy as a whole. Otherwise the model may have put copied words into a line of its own."""
        settled: dict[range, str] = {}
        for line, words in _lines_with(doubts.words, body):
            if copy := self._copy_of(body, line, words):
                settled[line] = copy
                continue
            for word in words:
                settled[word] = self._copy_of(body, word, [word]) or self._presumed(body, word, doubts)
        if settled:
            self._check_the_rest(body, list(settled))
        return _spliced(body, settled)

    def _copy_of(self, body: str, span: range, words: list[range]) -> str | None:
        """The one reading of `span` that the messages show, if its `words` keep a backslash in it."""
        if self._evidence.is_spent or len(span) > LONGEST_COPY:
            return None
        written = body[span.start : span.stop]
        doubted = tuple(place - span.start for word in words for place in word if body[place] == "\\")
        if (written, doubted) not in self._copies:
            self._copies[written, doubted] = self._find_copy(written, doubted)
        return self._copies[written, doubted]

    def _find_copy(self, written: str, doubted: tuple[int, ...]) -> str | None:
        if self._evidence.shows_decoded(written):
            raise _Open
        readings = self._evidence.readings(written, _any_reading(written, doubted))
        # Whoever types `C:\\new` has escaped it already, so a place with only such backslashes is no evidence.
        readings = {reading for reading in readings if "\\" in reading.replace("\\\\", "").replace('\\"', "")}
        # An edit that changes an escape on purpose has its new text, as written, in its old text.
        if len(readings) > 1 or any(reading in self._values for reading in {written, *readings}):
            raise _Open
        return dump(readings.pop())[1:-1] if readings else None

    def _presumed(self, body: str, word: range, doubts: Doubts) -> str:
        written = body[word.start : word.stop]
        _, line_break, last_line = decoded(written).rpartition("\n")
        if not doubts.are_telling or (line_break and self._evidence.lists_a_line(last_line)):
            raise _Open
        self.has_presumed = True
        return _KEPT_WITHOUT_EVIDENCE.sub(lambda escape: dump(escape[0])[1:-1], written)

    def _check_the_rest(self, body: str, settled: list[range]) -> None:
        """A string that keeps backslashes was not escaped, so its other escapes must be plain line breaks and tabs."""
        covered = {place for span in settled for place in span}
        surroundings = set()
        for escape in JSON_ESCAPE.finditer(body):
            if escape.start() in covered or len(escape[1]) > 1:
                continue
            if escape[1] in "nrt":
                around = body[max(escape.start() - 1, 0) : escape.end() + 2]
                surroundings.add(around.replace('\\"', '"').removesuffix("\\"))
            elif escape[1] not in '"/' or _ACCENT.match(body, escape.start()):
                raise _Open
        if any(map(self._evidence.shows_as_written, sorted(surroundings))):
            raise _Open

    @cached_property
    def _values(self) -> str:
        return "\0".join(map(decoded, self._bodies))


def _lines_with(words: list[range], body: str) -> Iterator[tuple[range, list[range]]]:
    r"""Each line that has some of `words`, without its indentation. Lines end at a `\n` that is in no doubt."""
    if not words:
        return
    doubted = {place for word in words for place in word}
    breaks = [escape.start() for escape in JSON_ESCAPE.finditer(body) if escape[1] == "n"]
    ends = [-2, *(place for place in breaks if place not in doubted), len(body)]
    by_line: dict[int, list[range]] = {}
    for word in words:
        by_line.setdefault(bisect_left(ends, word.stop), []).append(word)
    for number, its_words in by_line.items():
        start, end = ends[number - 1] + len("\\n"), ends[number]
        after_indentation = end - len(body[start:end].lstrip(" "))
        yield range(min(after_indentation, its_words[0].start), end), its_words


def _any_reading(written: str, doubted: tuple[int, ...]) -> re.Pattern[str]:
    """Matches `written` with each doubted escape either as it stands or decoded. Models escape some and not others."""
    parts = [r"(?<!\\)"]
    for piece in _ESCAPE_OR_TEXT.finditer(written):
        character = decoded(piece[0])
        if character != piece[0] and (piece.start() in doubted or piece[0] == '\\"'):
            parts.append(f"(?>{re.escape(piece[0])}|{re.escape(character)})")
        else:
            parts.append(re.escape(character))
    return re.compile("".join(parts))


def _spliced(text: str, replacements: dict[range, str]) -> str:
    """The spans must be in order."""
    parts, done = [], 0
    for span, replacement in replacements.items():
        parts += [text[done : span.start], replacement]
        done = span.stop
    return "".join(parts) + text[done:]
