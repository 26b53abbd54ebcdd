"""What stands around a place in the text, which tells markup that is used from markup that is named."""

import re
from typing import NamedTuple

from streamkit.arguments.cursor import Cursor, NotYet
from streamkit.dialects.characters import FULL_STOPS, QUOTATION_MARKS
from streamkit.markdown import CONTEXT, LIST_MARK

_BLOCK = re.compile(rf" {{0,3}}(?:\t|(?:{LIST_MARK})?>)| {{4}}")
_BLOCK_QUOTE = re.compile(rf"\s*(?:{LIST_MARK})?>")
_LIST_ITEM = re.compile(rf"\s*{LIST_MARK}")
# A line of JSON or of a table. A quotation that prose follows is dialogue, and no data.
_DATA = re.compile(r'\s*(?:[{|]|"(?![^"]*" \w)|\[["{])')
_PLACEHOLDER = re.compile(r"\{\w+\}\Z")
_IN_A_STRING = re.compile(r"""(?:"(?::\s*\[?|, )|\w=\[?)"[^"]*\Z|(?:'[:,] |\w=)\[?'[^']*\Z""")
_PUNCTUATION_AFTER_A_WORD = re.compile(rf"[\\`*,.;:)\]|{QUOTATION_MARKS}]| [(|\u2013\u2014-]")


def abridged(text: str) -> str:
    """All that a rule may look at from the end of `text`: `CONTEXT` characters at each end of the last line."""
    line_start = text.rfind("\n")
    if len(text) - line_start <= 2 * CONTEXT:
        return text[-2 * CONTEXT :]
    return text[line_start : line_start + CONTEXT] + text[-CONTEXT:]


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
    def is_quoted(self) -> bool:
        """Whether the line belongs to a block quote."""
        return bool(_BLOCK_QUOTE.match(self.head))

    @property
    def is_in_string(self) -> bool:
        """Whether a string in JSON or Python has just been opened."""
        return bool(_IN_A_STRING.search(self.tail))

    @property
    def ends_sentence(self) -> bool:
        """Whether its very last character is a full stop."""
        return bool(self.tail) and self.tail[-1] in FULL_STOPS

    @property
    def names(self) -> bool:
        """Whether what comes next is inside a sentence, a quotation or data."""
        if self.is_blank:
            return False
        if _LIST_ITEM.fullmatch(self.head) or self.head.lstrip().startswith("> "):
            return True
        if self.is_in_string or self._is_in_data():
            return True
        if self.tail[-1] == " ":
            return self.tail.rstrip()[-1:] not in FULL_STOPS
        return self.tail[-1] in f"{QUOTATION_MARKS}([="

    def _is_in_data(self) -> bool:
        if not _DATA.match(self.head):
            return False
        if self.tail[-1] not in "}]":
            return True
        # A closing bracket ends the data, unless it closes a placeholder in a template's string.
        return '"' in self.head and bool(_PLACEHOLDER.search(self.tail))


def sentence_goes_on(cursor: Cursor, position: int) -> bool:
    """Whether what ends at `position` is followed as a word in a sentence is."""
    following = cursor.text[position : position + 2]
    if not cursor.ended and following in ("", " "):
        raise NotYet
    if following[:1] == " " and following[1:].islower():
        return True
    return bool(_PUNCTUATION_AFTER_A_WORD.match(following))


def is_named(line: LineSoFar, after: Cursor) -> bool:
    """Whether the token between `line` and the cursor is a word of a sentence that goes on after it."""
    return line.names and sentence_goes_on(after, after.position)
