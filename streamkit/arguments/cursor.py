"""Reading text that may still be arriving."""

import re

_SPACE = re.compile(r"\s*")


class NotYet(Exception):
    """The text runs out before the answer is known."""


class NotMine(Exception):
    """The text is not what this reader reads."""


class TooDeep(Exception):
    """The text nests past the limit."""


class Cursor:
    """A position in text.

    Until the text has `ended`, a method whose answer more text could change raises `NotYet`. So a
    reader that is built from these methods gives the same result wherever the stream was cut.
    """

    cut = False
    """Whether the text ended before the model was done, so that half a literal at its end may have been one."""

    def __init__(self, text: str, position: int = 0, *, ended: bool = True, max_depth: int = 128) -> None:
        self.text, self.position, self.ended, self.max_depth = text, position, ended, max_depth

    def peek(self, *literals: str, tight: bool = False) -> str:
        """The first of `literals` that comes next, after white space unless `tight`; else ""."""
        text = self.text
        start = self.position if tight else self._after_space()
        left = len(text) - start
        may_go_on = not self.ended or (self.cut and left > 0)
        if not text.startswith(literals, start):  # Most calls end here, with no loop in Python.
            may_be_begun = may_go_on and left < max(map(len, literals), default=0)
            if not may_be_begun:
                return ""
        for literal in literals:
            if text.startswith(literal, start):
                return literal
            if may_go_on and left < len(literal) and literal.startswith(text[start:]):
                raise NotYet
        return ""

    def accept(self, *literals: str, tight: bool = False) -> str:
        """Like `peek`, and move past what it finds."""
        if found := self.peek(*literals, tight=tight):
            self.position = self.text.index(found, self.position) + len(found)
        return found

    def expect(self, *literals: str, tight: bool = False) -> str:
        """Like `accept`, but one of them must come."""
        if found := self.accept(*literals, tight=tight):
            return found
        raise self.mismatch()

    def run(self, characters: re.Pattern[str]) -> str:
        """Take a run of characters, perhaps empty. The pattern must have the form `[...]*`."""
        start, end = characters.match(self.text, self.position).span()  # type: ignore[union-attr]
        may_go_on = not self.ended or (self.cut and end > start)
        if end == len(self.text) and may_go_on:
            raise NotYet
        self.position = end
        return self.text[start:end]

    def skip_space(self) -> str:
        return self.run(_SPACE)

    def until(self, literal: str) -> str:
        """Take the text up to `literal`, and move past both."""
        start, end = self.position, self.text.find(literal, self.position)
        if end < 0:
            raise NotYet
        self.position = end + len(literal)
        return self.text[start:end]

    def at_end(self) -> bool:
        """Whether only white space is left."""
        if self._after_space() < len(self.text):
            return False
        if not self.ended:
            raise NotYet
        return True

    def mismatch(self) -> Exception:
        """What to raise when something else was due here."""
        return NotYet() if self.at_end() else NotMine()

    def _after_space(self) -> int:
        return _SPACE.match(self.text, self.position).end()  # type: ignore[union-attr]
