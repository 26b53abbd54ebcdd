"""Tells code from prose in a model's Markdown.

Code is a span between backticks, a fence, or one of HTML's elements for code, quotations and comments.
`CodeTracker` follows text that is still arriving, and the functions apply it to finished text.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

CONTEXT = 24
"""How many characters before a position the tracker may look at. The text in hand must have that many."""
LIST_MARK = r"(?:[-*+]|\d+[.)]) +"
"""A pattern for what opens an item of a list."""
FENCE_MARK = r"(?:`{3,}+|~{3,}+)\w*+"
"""A pattern for what opens or closes a fence, with its label."""

_COMMENT, _COMMENT_END = "<!--", "-->"
_ELEMENTS = ("code", "pre", "blockquote", "samp", "kbd", "tt", "q", "textarea", "CODE", "PRE")
HTML_OPENERS = (*(f"<{name}{end}" for name in _ELEMENTS for end in "> "), _COMMENT)

_SHORTEST_FENCE = 3
_RUN = re.compile(r"`+|~+")
_BLANKS = re.compile(r"[ \t]*")
_WORD = re.compile(r"\w*")
_MARGIN = re.compile(rf"\n([ \t>]*(?:{LIST_MARK})?)\Z")
_BLANK_LINE = re.compile(r"\n[ \t\r]*\Z")
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n")
_MAY_END_SPAN = re.compile(r"`|~|\n")
_MAY_END_FENCE = {"`": re.compile("`"), "~": re.compile("~")}
_MAY_OPEN_CODE = re.compile("|".join(("`", "~", *HTML_OPENERS)))
_OPENING_FENCE = re.compile(r"(?P<run>`{3,}+|~{3,}+)[ \t]*+(?P<label>[^\W\d]\w*+)?\s*+")


class Undecided(Exception):
    """The text runs out before it is known whether code begins or ends. Nothing has changed, so ask again later."""


class CodeTracker:
    """Knows whether a stream is inside code.

    Outside code, give `step` each run of backticks or tildes. Inside it, give `step` each place that `inside` finds.
    """

    def __init__(self) -> None:
        self.inside: re.Pattern[str] | None = None
        """In code, the pattern that finds what could end it. In prose, None."""
        self.may_be_unclosed = False
        """Whether this is code only if its closer comes. A fence needs none, unless it is indented."""
        self._closer = ""
        self._margin = ""
        self._is_fence = False
        self._on_first_line = False

    def open_element(self, opener: str) -> None:
        """Enter the code that one of `HTML_OPENERS` begins."""
        self._closer = _closer_of(opener)
        self._is_fence = False
        self.may_be_unclosed = True
        self.inside = _may_end_element(self._closer)

    def step(self, text: str, start: int, *, ended: bool) -> int:
        """Take the line end, the tag, or the run of backticks or tildes at `start`, and return where it ends."""
        if text[start] == "\n":
            self._end_line(text, start, ended)
            return start + 1
        if text[start] in "<-":
            return self._end_element(text, start, ended)

        end = _end_of(_RUN, text, start, ended)
        run = text[start:end]
        margin = _margin_before(text, start) if len(run) >= _SHORTEST_FENCE else None
        if self.inside and self._is_fence:
            if run.startswith(self._closer) and (self._on_first_line or self._closes_fence(margin, text, end, ended)):
                self.inside = None
        elif self.inside and run == self._closer:
            self.inside = None
        elif margin is not None:
            self._open(run, margin, is_fence=True)
        elif not self.inside and run[0] == "`":
            # Models also open a fence at the end of a line of prose, and then they label it.
            is_fence = len(run) >= _SHORTEST_FENCE and _label_ends_line(text, end, ended)
            self._open(run, "", is_fence=is_fence)
        return end

    def leave_unless_closed(self, text: str, position: int, *, ended: bool, cut: bool) -> None:
        """Look ahead from `position` for the closer. If there is none, the opener was a stray one and opened nothing.

        Text that was `cut` may have lost its closer, so that stays code.
        """
        is_span = self._closer[0] == "`" and not self._is_fence
        paragraph_end = _PARAGRAPH_END.search(text, position) if is_span else None
        if not (paragraph_end or ended):
            raise Undecided
        rest = text[position : paragraph_end.start() if paragraph_end else len(text)]
        if self._closer[-1] == ">":
            opener = _COMMENT if self._closer == _COMMENT_END else f"<{self._closer[2:-1]}"
            is_closed = rest.count(self._closer) > rest.count(opener)
        else:
            is_closed = rest.count(self._closer) % 2 == 1
        if not (is_closed or cut):
            self.inside = None
        self.may_be_unclosed = False

    def is_closed(self, code: str) -> bool:
        """Whether the code that has just passed ended in its closer."""
        return code.endswith(self._closer)

    def _open(self, run: str, margin: str, *, is_fence: bool) -> None:
        self.inside = _MAY_END_SPAN
        self._closer = run
        self._margin = margin
        self._is_fence = self._on_first_line = is_fence
        self.may_be_unclosed = not is_fence or margin.expandtabs(4).startswith("    ")

    def _end_element(self, text: str, start: int, ended: bool) -> int:
        if text.startswith(self._closer, start):
            self.inside = None
            return start + len(self._closer)
        if not ended and self._closer.startswith(text[start : start + len(self._closer)]):
            raise Undecided
        return start + 1

    def _end_line(self, text: str, start: int, ended: bool) -> None:
        if not self._is_fence:
            if self._closer[0] == "`" and _is_blank_before(text, start):  # a span ends with its paragraph
                self.inside = None
            return
        if self.may_be_unclosed:
            # The fence is indented, so a paragraph or a fence that is not indented ends it.
            following = text[start + 1 : start + 2]
            if not (following or ended):
                raise Undecided
            if following == "`" or (not following.isspace() and _is_blank_before(text, start)):
                self.inside = None
        else:
            self.inside = _MAY_END_FENCE[self._closer[0]]
        self._on_first_line = False

    def _closes_fence(self, margin: str | None, text: str, end: int, ended: bool) -> bool:
        """A run that has a label, or is quoted or indented more deeply than the opener, is part of the code."""
        if margin is None or margin.count(">") > self._margin.count(">"):
            return False
        if len(margin.expandtabs(4)) > len(self._margin.expandtabs(4)) + 3:
            return False
        label_start = _end_of(_BLANKS, text, end, ended)
        return not text[label_start : label_start + 1].isalnum()


def code_in(text: str) -> Iterator[tuple[int, int | None]]:
    """Where each piece of code in a finished text starts and ends. The end is None if the text stops inside it."""
    padded = "\n" * CONTEXT + text
    last_closers: dict[str, int] = {}
    tracker = CodeTracker()
    start = position = CONTEXT
    while found := (tracker.inside or _MAY_OPEN_CODE).search(padded, position):
        was_inside = tracker.inside is not None
        if not was_inside and found[0] in HTML_OPENERS:
            position = found.end()
            closer = _closer_of(found[0])
            if closer not in last_closers:
                last_closers[closer] = padded.rfind(closer)
            if last_closers[closer] >= position:  # otherwise the tag is only named
                tracker.open_element(found[0])
        else:
            position = tracker.step(padded, found.start(), ended=True)
        if not was_inside:
            start = found.start()
        elif not tracker.inside:
            yield start - CONTEXT, position - CONTEXT
    if tracker.inside:
        yield start - CONTEXT, None


def without_code(text: str) -> str:
    """The prose of a finished text, with a space in place of each piece of code."""
    pieces = []
    position = 0
    for start, end in code_in(text):
        pieces.append(text[position:start])
        position = len(text) if end is None else end
    pieces.append(text[position:])
    return " ".join(pieces)


def ends_in_code(text: str) -> bool:
    """Whether what comes straight after `text` would stand in a span or a fence."""
    return any(end is None for _, end in code_in(text))


class OpeningFence(NamedTuple):
    """The first line of a fence."""

    run: str
    """Its backticks or tildes."""
    label: str
    end: int
    """Where the code begins, after any white space."""


def opening_fence(text: str) -> OpeningFence | None:
    """The fence that `text` begins with, if any."""
    found = _OPENING_FENCE.match(text)
    if not found:
        return None
    return OpeningFence(found["run"], found["label"] or "", found.end())


def may_open_fence(text: str) -> bool:
    """Whether `text` is no more than the start of a fence, so that its code is still to come."""
    fence = opening_fence(text)
    if fence:
        return fence.end == len(text)
    return bool(_RUN.fullmatch(text))


def unfenced(text: str) -> str:
    """The code, if all of `text` is one fence, whose closer may be missing. Otherwise `text` as it is."""
    stripped = text.strip()
    fence = opening_fence(stripped)
    if not fence:
        return text
    code = stripped[fence.end :]
    if fence.run in code and not code.endswith(fence.run):  # prose follows the closer
        return text
    return code.rstrip(fence.run[0]).rstrip()


def _closer_of(opener: str) -> str:
    return _COMMENT_END if opener == _COMMENT else f"</{opener[1:-1]}>"


@cache
def _may_end_element(closer: str) -> re.Pattern[str]:
    """Finds a line end, the closer, or the start of the closer where the text ends."""
    beginnings = [rf"{closer[:length]}\Z" for length in range(1, len(closer))]
    return re.compile("|".join(("\n", closer, *beginnings)))


def _end_of(characters: re.Pattern[str], text: str, start: int, ended: bool) -> int:
    """Where a run of `characters` ends."""
    found = characters.match(text, start)
    end = found.end() if found else start
    if end == len(text) and not ended:
        raise Undecided
    return end


def _margin_before(text: str, position: int) -> str | None:
    """The indent, quotation marks and list mark before `position`. None if its line has anything else before it."""
    found = _MARGIN.search(text, position - CONTEXT, position)
    return found[1] if found else None


def _is_blank_before(text: str, position: int) -> bool:
    return bool(_BLANK_LINE.search(text, position - CONTEXT, position))


def _label_ends_line(text: str, start: int, ended: bool) -> bool:
    end = _end_of(_WORD, text, start, ended)
    return text[start:end].isalnum() and text.startswith(("\n", "\r"), end)
