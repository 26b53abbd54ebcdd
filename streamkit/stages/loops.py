"""Tells whether text or calls go round in a loop."""

from itertools import groupby

from streamkit.events import ToolCall
from streamkit.request import Tools
from streamkit.stages.duplicates import identity_of

FEWEST_COPIES, SHORTEST_LOOP, LONGEST_PERIOD = 8, 4000, 3000
# Healthy text repeats too: a grid of 128 by 128 digits has 32,768 characters.
LONGEST_HEALTHY_LOOP = 48_000
_WINDOW = FEWEST_COPIES * LONGEST_PERIOD
_CHECK_EVERY = 1000
_FEWEST_CALLS, _LONGEST_CYCLE = 10, 100


def repeated_at_end(text: str) -> str:
    """One copy of what `text` ends in a loop of, or else nothing."""
    # The search runs backwards, since `find` takes linear time and `rfind` may not.
    recent = text[: -2 * LONGEST_PERIOD - 1 : -1]
    period = recent.find(recent[:LONGEST_PERIOD], 1)
    length = max(SHORTEST_LOOP, FEWEST_COPIES * period)
    if period <= 0 or length > len(text):
        return ""
    return text[-period:] if text[-length:-period] == text[period - length :] else ""


def without_loop(text: str) -> str:
    """`text` with one copy in the place of the loop that ends it."""
    copy, end = repeated_at_end(text), len(text)
    while copy and text.endswith(copy + copy, 0, end):
        end -= len(copy)
    return text[:end]


class LoopWatch:
    """Follows text as it streams. It looks at fixed offsets, so that no cut of the stream can change the result."""

    __slots__ = ("_checked", "_looped", "due", "new")

    def __init__(self) -> None:
        self.new = ""
        """The text since the last look. Its owner adds to it, which spares each chunk a call."""
        self.due = SHORTEST_LOOP
        """How much new text calls for the next look."""
        self._checked = ""
        self._looped = 0

    def excess(self) -> int | None:
        """Take the looks that are due. If one finds an endless loop: how many characters have come since."""
        new, start = self.new, 0
        for end in range(self.due, len(new) + 1, _CHECK_EVERY):
            self._checked = (self._checked + new[start:end])[-_WINDOW:]
            self._looped = self._looped + end - start if repeated_at_end(self._checked) else 0
            start = end
            if self._looped >= LONGEST_HEALTHY_LOOP:
                self.new = ""
                return len(new) - end
        self.new, self.due = new[start:], _CHECK_EVERY
        return None

    @property
    def copy(self) -> str:
        """What the text repeats at its very end, if anything."""
        return repeated_at_end(self._checked + self.new)


def calls_loop(calls: tuple[ToolCall, ...], tools: Tools) -> bool:
    """Whether one call, or one cycle of calls, comes ten or more times in a row."""
    if len(calls) < _FEWEST_CALLS:
        return False
    numbers: dict[str, int] = {}
    keys = [numbers.setdefault(identity_of(call, tools), len(numbers)) for call in calls]
    for period in range(1, min(len(calls) // _FEWEST_CALLS, _LONGEST_CYCLE) + 1):
        repeats = (earlier == later for earlier, later in zip(keys, keys[period:], strict=False))
        for is_repeat, run in groupby(repeats):
            if is_repeat and len(list(run)) >= period * (_FEWEST_CALLS - 1):
                return True
    return False
