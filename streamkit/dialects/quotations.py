"""Follows which quotations are open in prose."""

import re
import unicodedata

from streamkit.dialects.characters import QUOTATION_MARKS

# Each opening mark, with those that close it. Languages disagree, so some marks do both jobs.
_CLOSERS = {
    '"': '"',
    "'": "'",
    "“": "”",
    "”": "”",
    "„": "“”",
    "‘": "’",
    "\u201a": "‘’",
    "«": "»",
    "»": "«»",
    "\u2039": "\u203a",
    "「": "」",
    "『": "』",
    "〝": "〞〟",
    "\uff02": "\uff02",
}
_APOSTROPHES = "'‘’"
# An apostrophe inside a word is no quotation mark.
_MARK = re.compile(rf"[{QUOTATION_MARKS}](?!(?<=\w['’])\w)")
# Prose whose quotations are whole and simple changes nothing, so one search can skip all of it.
_UNMARKED = f"[^{QUOTATION_MARKS}]"
_SIMPLE_PAIRS = "|".join(f"{opener}{_UNMARKED}*+[{_CLOSERS[opener]}]" for opener in "“„«「『")
_SETTLED = re.compile(rf'(?:{_UNMARKED}++|{_SIMPLE_PAIRS}|(?<=[\s(\[{{])"{_UNMARKED}*+")*+')
_ENDS_A_PHRASE = re.compile(r"[.,;:!?)]?(?:\s|\Z)")


class Quotations:
    """Each kind of mark is followed by itself, so that a stray mark of one kind hides no quotation of another."""

    def __init__(self) -> None:
        self.open_marks: list[str] = []

    def follow(self, text: str, start: int, end: int) -> None:
        """Take in `text[start:end]`. It looks at one character on either side."""
        while True:
            if not self.open_marks:
                start = _SETTLED.match(text, start, end).end()  # type: ignore[union-attr]
            found = _MARK.search(text, start, end + 1)
            if not found or found.start() >= end:
                return
            self._take(found[0], text[found.start() - 1], text[found.end() : found.end() + 1])
            start = found.end()

    def _take(self, mark: str, before: str, after: str) -> None:
        for opener in self.open_marks:
            if mark in _CLOSERS[opener]:
                self.open_marks.remove(opener)
                return
        if mark not in self.open_marks and _can_open(mark, before, after):
            self.open_marks.append(mark)


def is_closed_later(opener: str, text: str, position: int) -> bool:
    """Whether the quotation that is open at `position` ends in the rest of the finished `text`."""
    marks = (found for found in _MARK.finditer(text, position) if found[0] in opener + _CLOSERS[opener])
    first = next(marks, None)
    if first is None:
        return False
    if first[0] != opener or _is_placed_as_a_closer(text, first.start()):
        return True
    if opener in _APOSTROPHES:  # too many of these stand alone for a count to mean anything
        return False
    # The next mark opens something, so all depends on whether the marks that follow pair up without this one.
    rest = Quotations()
    rest.open_marks.append(opener)
    rest.follow(text, position, len(text))
    if opener in _CLOSERS[opener]:
        return opener not in rest.open_marks
    return text.count(_CLOSERS[opener][0], position) > text.count(opener, position)


def _can_open(mark: str, before: str, after: str) -> bool:
    if mark == "»":  # With a space on each side it is an arrow, as in "Settings » Files".
        return not before == after == " "
    if mark == "'":
        return before.isspace()
    if mark in '"”':
        return not _makes_a_sign(before)
    return mark in _CLOSERS


def _makes_a_sign(before: str) -> bool:
    """After a digit a mark means inches. After a backtick, a caret or an apostrophe it is itself what is quoted."""
    return before.isdigit() or before == "'" or unicodedata.category(before) == "Sk"


def _is_placed_as_a_closer(text: str, position: int) -> bool:
    before = text[position - 1]
    return before != " " and not _makes_a_sign(before) and bool(_ENDS_A_PHRASE.match(text, position + 1))
