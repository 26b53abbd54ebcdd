"""Two texts in pieces, so that a page can mark what differs and leave out the long middle of a piece."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

_LINES, _WORDS = re.compile(r"[^\n]*\n|[^\n]+"), re.compile(r"\w+|\W")
# difflib can take cubic time. A stretch with more parts than this is marked as a whole.
_MOST_PARTS = 400


class Piece(NamedTuple):
    before: str
    after: str

    @property
    def is_same(self) -> bool:
        return self.before == self.after


def pieces(before: str, after: str) -> list[Piece]:
    """Joined, they give both texts back. Lines are compared first, and then the words of those that differ."""
    found: list[Piece] = []
    for lines in _compared(before, after, _LINES):
        for piece in _compared(lines.before, lines.after, _WORDS):
            if found and found[-1].is_same and piece.is_same:
                piece = Piece(*(earlier + later for earlier, later in zip(found.pop(), piece, strict=True)))
            if piece.before or piece.after:
                found.append(piece)
    return found


def _compared(before: str, after: str, part: re.Pattern[str]) -> Iterator[Piece]:
    old, new = part.findall(before), part.findall(after)
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    opening, closing = "".join(old[:start]), "".join(old[len(old) - end :])
    old, new = old[start : len(old) - end], new[start : len(new) - end]

    yield Piece(opening, opening)
    if max(len(old), len(new)) > _MOST_PARTS:
        yield Piece("".join(old), "".join(new))
    else:
        for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            yield Piece("".join(old[old_start:old_end]), "".join(new[new_start:new_end]))
    yield Piece(closing, closing)


def _shared(old: list[str], new: list[str]) -> int:
    """How many parts at the start are the same."""
    differing = (place for place, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))
