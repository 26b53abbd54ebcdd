"""Tries the dialects on one place in the text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from streamkit.arguments.cursor import NotMine, NotYet, TooDeep
from streamkit.dialects.dialect import Dialect, Place, Unmarked
from streamkit.dialects.literals import Literals, longest_first, whole_or_begun
from streamkit.dialects.markup import Call, Markup
from streamkit.tool_names import NAMESPACES, Tools

ON_A_LINE = (Place.LINE, Place.SENTENCE)
"""The forms with no marker that may begin a line."""

_HEAD = 3
_REREADS = 4
_SPARE_BRACKETS = re.compile(r"[\s}\]]*")


@dataclass(slots=True)
class Parse:
    """What one dialect made of the text."""

    dialect: Dialect
    markup: Markup
    start: int
    calls: list[Call] = field(default_factory=list)
    body_end: int = 0
    """Where the calls end, before any closers."""
    ran_out: bool = False
    """Whether the text ended before the dialect was done."""

    @property
    def written(self) -> str:
        return self.markup.text[self.start : self.markup.position]

    def forms(self) -> list[str]:
        """The markup, and each call without its wrapper: any of them may be what a page holds."""
        written = self.markup.text[self.start : self.body_end]
        if self.markup.parts:
            return [written, *self.markup.parts]
        name = self.calls[0].name
        from_name = written[max(written.find(name), 0) :]
        # A name alone is no markup, and `tide(port="Brest")` is how people ask for a call.
        is_markup = from_name.removeprefix(name)[:1] not in ("", "(")
        return [written, from_name] if is_markup else [written]

    @property
    def reach(self) -> int:
        """How far the dialect looked."""
        return len(self.markup.text) if self.ran_out else max(self.markup.reach, self.markup.position)


class DialectTable:
    """A set of dialects, arranged for finding them by their markers."""

    def __init__(self, dialects: tuple[Dialect, ...]) -> None:
        self.by_marker: dict[str, list[Dialect]] = {}
        self.unmarked = [dialect for dialect in dialects if isinstance(dialect, Unmarked)]
        for dialect in (dialect for dialect in dialects if not isinstance(dialect, Unmarked)):
            for marker in dialect.markers:
                self.by_marker.setdefault(marker, []).append(dialect)
        self.markers = Literals(self.by_marker)
        # A fence's closer is no spare markup: it may open the next fence.
        self.closers = longest_first(c for dialect in dialects for c in dialect.closers if c.strip("`"))
        self.bracketed = Literals(tag for tag in (*self.by_marker, *self.closers) if tag[0] in "<[]")
        self.tags = (*self.by_marker, *self.bracketed.all)
        self.unmarked_starts = tuple(marker for dialect in self.unmarked for marker in dialect.markers)


table_for = lru_cache(maxsize=32)(DialectTable)


@lru_cache(maxsize=32)
def _head(words: tuple[str, ...]) -> re.Pattern[str]:
    """How a form with no marker begins."""
    return re.compile(whole_or_begun(word[:_HEAD].lower() for word in words), re.IGNORECASE)


class CallReader:
    """Reads calls to one request's tools. It does not judge whether they count."""

    def __init__(self, table: DialectTable, tools: Tools, max_depth: int) -> None:
        self._table = table
        self._tools = tools
        self._max_depth = max_depth
        self.reach = 0
        """The furthest that any dialect has looked since this was reset."""
        self.pending: Markup | None = None
        """The cursor that last ran out of text."""
        self.head = _head((*table.unmarked_starts, *tools, *NAMESPACES))
        """Matches where a form with no marker could begin."""

    def read(
        self, text: str, start: int, markers: list[str], places: tuple[Place, ...], *, ended: bool, cut: bool
    ) -> Parse | None:
        """The first reading that has calls, else the one that got furthest. Raises `NotYet` until it knows."""
        best = None
        for dialect, marker in self._candidates(text, start, markers, places):
            is_marked = not isinstance(dialect, Unmarked)
            position = start + len(marker)
            markup = Markup(
                text, position, ended, self._max_depth, self._tools,
                marker, dialect.markers, dialect.closers, is_marked, cut,
            )  # fmt: skip
            reading = Parse(dialect, markup, start)
            try:
                while marker and markup.accept(marker):  # an opener said twice
                    pass
                calls = self._read_fence(markup) if dialect is FENCE else list(dialect.parse(markup))
                reading.body_end = markup.position
                self.take_closers(markup)
                reading.calls = calls
            except NotYet:
                if not ended:
                    self.pending = markup
                    raise
                reading.ran_out = True
            except NotMine:
                pass
            except (TooDeep, RecursionError):
                if markup.marked:
                    raise TooDeep from None
            self.reach = max(self.reach, reading.reach)
            if reading.calls:
                return reading
            if best is None or (reading.ran_out, markup.position) > (best.ran_out, best.markup.position):
                best = reading
        return best

    def _candidates(
        self, text: str, start: int, markers: list[str], places: tuple[Place, ...]
    ) -> Iterator[tuple[Dialect, str]]:
        for marker in markers:
            yield from ((dialect, marker) for dialect in self._table.by_marker.get(marker, ()))
        if not places:
            return
        is_bracket = text.startswith(("{", "["), start)  # No tool's name begins so, and code is full of them.
        for dialect in self._table.unmarked:
            if dialect.place not in places or (is_bracket and not dialect.markers):
                continue
            begun = (marker.startswith(text[start : start + len(marker)]) for marker in dialect.markers)
            if not dialect.markers or any(begun):
                yield dialect, ""

    def take_closers(self, markup: Markup) -> None:
        """Move past the closers after a call, in any dialect, and past spare brackets before them."""
        closers = (*self._table.closers, *(closer for closer in markup.closers if closer.strip("`")))
        while True:
            end = markup.position
            if not markup.peek(*closers):
                markup.run(_SPARE_BRACKETS)
            closer = markup.accept(*closers)
            if closer in markup.closers:  # the dialect's own closer makes up for a lost opener
                markup.marked = True
            if not (closer or (markup.marked and markup.accept_stray_closer())):
                markup.rewind(end)
                return

    def has_marker(self, text: str) -> bool:
        return self._table.markers.pattern.search(text) is not None

    def calls_in(self, text: str) -> Iterator[Parse]:
        """Each marked call in a whole text, wherever it stands."""
        earlier_reach = self.reach
        position = 0
        budget = _REREADS * len(text)  # reading on from each of many broken markers would be quadratic
        while budget > 0:
            found = self._table.markers.pattern.search(text, position)
            if not found:
                break
            start = self.reach = found.start()
            position = start + 1
            with suppress(TooDeep):
                parse = self.read(text, start, self._table.markers.at(text, start), (), ended=True, cut=False)
                if parse and parse.calls and parse.markup.marked:
                    position = parse.markup.position
                    yield parse
            budget -= max(self.reach - position, 0)
        self.reach = earlier_reach  # it counts for the scanner's text, which is another one

    def _read_fence(self, markup: Markup) -> list[Call]:
        """A `json` or unlabelled fence that holds nothing but calls, in any dialect."""
        markup.expect("```")
        markup.accept("json", "JSON", tight=True)
        calls: list[Call] = []
        while not calls or not (markup.accept("```") or markup.at_end()):
            markup.skip_space()
            inner = self._read_inside_fence(markup)
            markup.named, markup.opened = inner.markup.named, inner.markup.opened
            if not inner.calls:
                raise NotYet if inner.ran_out else NotMine
            calls += inner.calls
            markup.parts += inner.forms()
            markup.position = inner.markup.position
        return calls

    def _read_inside_fence(self, cursor: Markup) -> Parse:
        text, start = cursor.text, cursor.position
        if not cursor.ended and self._table.markers.may_begin_at(text, start):
            raise NotYet
        markers = self._table.markers.at(text, start)
        inner = self.read(text, start, markers, ON_A_LINE, ended=cursor.ended, cut=cursor.cut)
        if inner is None:
            raise NotMine
        return inner


# The reader knows this one's body, since that is any other dialect.
FENCE = Unmarked("json", ("```",), lambda markup: (), place=Place.MESSAGE)
