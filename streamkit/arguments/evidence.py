r"""What the messages of a request show of a value.

A history often shows text encoded, as in a JSON result, a Python repr or a past call, and perhaps cut short. So a
text counts as shown if it stands in a message, or in the decoded form of a part that may be encoded.

Stages run on the event loop. So only the surroundings of a text's rarest escape are decoded, and all work is bounded.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from streamkit.arguments.doubts import doubts_in
from streamkit.arguments.escapes import PYTHON_ESCAPE, decoded, is_likely_path
from streamkit.jsontext import Json, dump

MOST_CHARACTERS = 2_000_000
"""How much of a history is searched, from its end."""
MOST_SEARCHES = 32
LONGEST_COPY = 400

_PLACES_PER_SEARCH = 16
_MOST_PLACES = 96
_MOST_ENCODINGS = 3

# An escape, and the characters after it that no encoding changes.
_ANCHOR = re.compile(r"\\(?!u[0-9a-fA-F]{4})[\w .:-]*+", re.ASCII)
_OTHER_SPELLINGS = {"\\b": ("\\x08", "\\u0008"), "\\f": ("\\x0c", "\\u000c", "\\u000C")}
_QUOTED = re.compile(r"""(?<!\w)(?P<raw>r?)[bfu]?(?P<string>"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?)""")
_LEGAL_ESCAPE = re.compile(r"\\[\\bfnrt]")
# A full stop or a colon may end a sentence, so it joins two words only where more follows at once.
_GOES_ON = re.compile(r"[A-Za-z0-9_/*]|[.:,@-][A-Za-z0-9]|\\(?![nrt\"])")
_GOES_BACK = re.compile(r"(?:(?<!\\)[A-Za-z0-9]|[_/\\.@-]|[0-9][:,])\Z")
# What a listing puts before each line: its number, or the quote of an item in a JSON list of lines.
_GUTTER = re.compile(r"""(?:\d(?:\t|\\+t| ?[:|→] ?)|(?:[\t\n]|",) *")\Z""")
_LONGEST_GUTTER = 16
# Neither JSON nor a repr has such an escape.
_FOREIGN_ESCAPE = re.compile(r"(?<!\\)\\(?![bfnrtuxU])[A-Za-z]")
_NO_TEXT = ("type", "id", "name", "image_url", "input_audio", "file")


class _Text(NamedTuple):
    text: str
    is_by_user: bool

    @property
    def is_typed(self) -> bool:
        """A user's message of one line holds no file."""
        return self.is_by_user and "\n" not in self.text


class Evidence:
    """The messages, as one call may search them. Nothing is read before the first search."""

    def __init__(self, messages: Sequence[Json]) -> None:
        self._messages = messages
        self._searches_left, self._places_left = MOST_SEARCHES, _MOST_PLACES
        self._views_by_anchor: dict[str, list[str]] = {}

    @property
    def is_spent(self) -> bool:
        """Whether the call has had its share of searches."""
        return self._searches_left <= 0 or self._places_left <= 0

    def shows_decoded(self, written: str) -> bool:
        r"""Whether the messages show `written` as JSON reads it.

        A typed `\\server\share` does not show `\server\share`. A file's does, since an edit may begin anywhere.
        """
        self._searches_left -= 1
        value = decoded(written)
        for shown in self._texts:
            if value in shown.text and not (shown.is_typed and _only_after_backslash(value, shown.text)):
                return True
        return any(value in view for view in self._near(written) if not isinstance(view, _Typed))

    def shows_as_written(self, text: str) -> bool:
        """Whether `text` stands in a message with its backslash, plain or encoded."""
        if self.is_spent:
            return False
        self._searches_left -= 1
        encoded = text.replace("\\", "\\\\")
        return any(text in shown.text or encoded in shown.text for shown in self._texts)

    def readings(self, written: str, pattern: re.Pattern[str]) -> set[str]:
        """What `pattern` matches near the places that may show `written`."""
        return {match[0] for view in self._near(written) for match in pattern.finditer(view)}

    def names(self, value: str) -> bool:
        """Whether `value` stands in the messages as a whole, and not as a part of a longer word or path."""
        return any(
            not _GOES_ON.match(text, end) and not _GOES_BACK.search(text, max(start - 2, 0), start)
            for text, start, end in self._places_of(value)
        )

    def lists_a_line(self, beginning: str) -> bool:
        """Whether a line of a listing begins so. Its gutter hides the line break from `shows_decoded`."""
        for text, start, end in self._places_of(beginning):
            is_chance = len(beginning) <= 2 and text[end : end + 1].isalpha()  # `\ne` is not found in "else".
            if not is_chance and _GUTTER.search(text, max(start - _LONGEST_GUTTER, 0), start):
                return True
        return False

    def _places_of(self, value: str) -> Iterator[tuple[str, int, int]]:
        """The newest texts that hold `value`, plain or as JSON, each with its start and end there."""
        if not value.strip() or self.is_spent:
            return
        self._searches_left -= 1
        for spelling in {value, dump(value)[1:-1]}:
            for shown, start in islice(self._occurrences(spelling), _MOST_PLACES):
                yield shown.text, start, start + len(spelling)

    @cached_property
    def _texts(self) -> list[_Text]:
        """The newest come first."""
        texts, room = [], MOST_CHARACTERS
        for message in reversed(self._messages):
            for text in _strings_in([message.get("content"), message.get("tool_calls"), message.get("function_call")]):
                texts.append(_Text(text[-room:], message.get("role") == "user"))
                room -= len(text)
                if room <= 0:
                    return texts
        return texts

    def _occurrences(self, text: str) -> Iterator[tuple[_Text, int]]:
        for shown in self._texts:
            start = shown.text.find(text)
            while start >= 0:
                yield shown, start
                start = shown.text.find(text, start + 1)

    def _near(self, written: str) -> list[str]:
        """The passages that hold the rarest escape of `written`, each as it stands and as it may be decoded."""
        anchor = max(_ANCHOR.findall(written), key=len, default="\\")
        if anchor not in self._views_by_anchor:
            spellings = [anchor, *(code + anchor[2:] for code in _OTHER_SPELLINGS.get(anchor[:2], ()))]
            self._views_by_anchor[anchor] = [view for spelling in spellings for view in self._views_around(spelling)]
        return self._views_by_anchor[anchor]

    def _views_around(self, anchor: str) -> Iterator[str]:
        for shown, place in islice(self._occurrences(anchor), _PLACES_PER_SEARCH):
            self._places_left -= 1
            passage, is_cut = _passage_at(shown.text, place)
            yield _Typed(passage) if shown.is_typed else passage
            yield from _decodings(passage, _MOST_ENCODINGS, is_cut=is_cut, trusts_shapes=shown.is_by_user)


class _Typed(str):
    """A passage of a user's message of one line."""


def _strings_in(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            waiting += (member for key, member in item.items() if key not in _NO_TEXT)
        elif isinstance(item, list):
            waiting += item
        elif isinstance(item, str):
            yield item


def _only_after_backslash(value: str, text: str) -> bool:
    return value.startswith("\\") and text.count(value) == text.count("\\" + value)


def _passage_at(text: str, place: int) -> tuple[str, bool]:
    """The line that holds `place`, as far as a copy can reach, and whether the line goes on beyond that."""
    first, last = max(place - LONGEST_COPY, 0), min(place + LONGEST_COPY, len(text))
    _, line_break_before, start = text[first:place].rpartition("\n")
    end, line_break_after, _ = text[place:last].partition("\n")
    is_cut = (first > 0 and not line_break_before) or (last < len(text) and not line_break_after)
    return start + end, is_cut


def _decodings(line: str, depth: int, *, is_cut: bool = False, trusts_shapes: bool = False) -> Iterator[str]:
    r"""The decoded form of each part of a line that may be encoded, and of the parts within those.

    A quoted string may be encoded. So may the whole line, if it has a plain `\n` or its quotes may have been cut off.
    """
    if not depth or "\\" not in line:
        return
    unquoted = _QUOTED.sub("", line)
    if trusts_shapes:
        unquoted = _without_paths(unquoted)
    if is_cut or _has_plain_line_break(unquoted):
        parts, is_whole_line = [line], True
    else:
        parts = [quoted["string"] for quoted in _QUOTED.finditer(line) if not quoted["raw"]]
        is_whole_line = False
    for part in parts:
        inner = part if is_whole_line else part[1:].removesuffix(part[0])
        if "\\" not in inner or (trusts_shapes and _is_plainly_raw(inner)):
            continue
        yield decoded(part, PYTHON_ESCAPE)
        for inner_line in decoded(inner, PYTHON_ESCAPE).split("\n"):
            yield from _decodings(inner_line, depth - 1, trusts_shapes=is_whole_line)


def _without_paths(text: str) -> str:
    r"""The `\n` of `open C:\nginx` is no sign that the line is encoded."""
    return " ".join(word for word in text.split() if not is_likely_path(word.strip("`().,?!")))


def _has_plain_line_break(text: str) -> bool:
    return "\\n" in text and "\\n" in _undoubted_escapes(text)


def _is_plainly_raw(text: str) -> bool:
    r"""People put `C:\temp\new.txt` in quotes, and mean it as it stands."""
    if _FOREIGN_ESCAPE.search(text):
        return True
    return doubts_in(text).are_telling and not _undoubted_escapes(text)


def _undoubted_escapes(text: str) -> set[str]:
    doubted = {place for word in doubts_in(text).words for place in word}
    return {escape[0] for escape in _LEGAL_ESCAPE.finditer(text) if escape.start() not in doubted}
