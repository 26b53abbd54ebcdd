"""What stands around a place in the text, which tells markup that is used from markup that is named."""

import re
from typing import NamedTuple

from streamkit.arguments.cursor import Cursor, NotYet

CONTEXT = 24
"""How many characters before a position any rule may look at, besides as many at the start of its line."""
FULL_STOPS = ".!?。！？"
QUOTES = "\"'“”‘’«»„「」"
LIST_MARK = r"(?:[-*+]|\d+[.)]) +"

_BLOCK = re.compile(rf" {{0,3}}(?:\t|(?:{LIST_MARK})?>)| {{4}}")
_ITEM = re.compile(rf"\s*{LIST_MARK}")
_DATA = re.compile(r'\s*(?:[{|]|"(?![^"]*" \w)|\[["{])')
_PLACEHOLDER = re.compile(r"\{\w+\}\Z")
_IN_A_STRING = re.compile(r"""(?:"(?::\s*\[?|, )|\w=\[?)"[^"]*\Z|(?:'[:,] |\w=)\[?'[^']*\Z""")
_GOES_ON = re.compile(rf"[\\`*,.;:)\]|{QUOTES}]| [a-z(|\u2013\u2014-]")


def abridged(text: str) -> str:
    """All that rules may look at, from a position at the end of `text`."""
    start = text.rfind("\n")
    return text[-2 * CONTEXT :] if len(text) - start <= 2 * CONTEXT else text[start : start + CONTEXT] + text[-CONTEXT:]


class LineSoFar(NamedTuple):
    """The two ends of what stands before a position on its line."""

    head: str = ""
    tail: str = ""

    @property
    def is_blank(self) -> bool:
        return not (self.head.strip() or self.tail.strip())

    @property
    def is_block(self) -> bool:
        """Whether the line is quoted or indented."""
        return bool(_BLOCK.match(self.head))

    @property
    def is_in_string(self) -> bool:
        """Whether a string in JSON or Python has just been opened."""
        return bool(_IN_A_STRING.search(self.tail))

    @property
    def names(self) -> bool:
        """Whether what comes next is inside a sentence, a quotation or data."""
        if self.is_blank:
            return False
        if _ITEM.fullmatch(self.head) or self.head.lstrip().startswith("> ") or self.is_in_string:
            return True
        if _DATA.match(self.head) and (
            self.tail[-1] not in "}]" or ('"' in self.head and _PLACEHOLDER.search(self.tail))
        ):
            return True
        return self.tail[-1] in f"{QUOTES}([=" or (self.tail[-1] == " " and self.tail.rstrip()[-1:] not in FULL_STOPS)


def sentence_goes_on(cursor: Cursor, position: int) -> bool:
    """Whether what ends at `position` is followed as a word in a sentence is."""
    if not cursor.ended and cursor.text[position : position + 2] in ("", " "):
        raise NotYet
    return bool(_GOES_ON.match(cursor.text, position))
