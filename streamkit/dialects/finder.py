"""Decides which of the calls that the dialects can read really count."""

import re
from dataclasses import dataclass

from streamkit.arguments.cursor import TooDeep
from streamkit.dialects.dialect import Dialect, Place, Unmarked
from streamkit.dialects.markup import Markup
from streamkit.dialects.quoting import Quotes
from streamkit.dialects.reading import CallReader, Reading, table_for
from streamkit.dialects.scanner import Scanner
from streamkit.errors import Failure, StreamError
from streamkit.events import ToolCall
from streamkit.limits import Limits, exceeded
from streamkit.request import Request

_FULL_STOPS = ".!?。！？"
# Where an unmarked form could start: first on its line, or glued to a full stop.
# JSON may start anywhere, since a closer after it would make it a marked call.
_BRACKETS = r"|\{|\[(?:(?<=\n.)|(?<=\n .)|(?<=\n  .))"
_REREADS, _FREE_REREADING = 16, 100_000
_VISIBLE = re.compile(r"\S")
_ON_A_LINE, _GLUED = (Place.LINE, Place.SENTENCE), (Place.SENTENCE,)


@dataclass(slots=True)
class Found:
    offset: int
    markup: str
    dialect: str
    calls: list[ToolCall]
    sure: bool
    """False while prose could still show that it was only mentioned."""
    closed_by_end: bool


class CallFinder(Scanner):
    """Takes the calls out of one choice's text."""

    def __init__(self, choice: int, limits: Limits, dialects: tuple[Dialect, ...], request: Request) -> None:
        table = table_for(dialects)
        unmarked_starts = (_BRACKETS, f"\n{_FULL_STOPS}") if table.unmarked else ()
        super().__init__(choice, limits, table.by_marker, *unmarked_starts)
        self.found: list[Found] = []
        self.found_before_last_prose = 0
        self.cut_markup = ""
        """A call that the text ended in."""
        self.has_spoken = False
        self._tools, self._quotes = request.tools, Quotes(request)
        self._reader = CallReader(table, request.tools, limits.depth)
        # Calls and white space since the last prose. None while prose flows.
        self._run: list[Found | str] | None = []
        self._opening: list[Found] = []
        self._size = self._count = self._reread = 0

    def _is_waiting(self) -> bool:
        return self._run is not None

    def _pattern(self) -> re.Pattern[str]:
        return _VISIBLE if self._run is not None else self._code.inside or self._in_prose

    def _check_size(self, size: int) -> None:
        super()._check_size(size + self._size)

    def _prose(self, text: str) -> None:
        if self._run is None:
            self._out.append(text)
        elif not text.isspace():
            self._close_run(at_end=False)
            self._out.append(text)
            self.has_spoken, self.found_before_last_prose = True, len(self.found)
        else:
            self._run.append(text)
            self._size += len(text)
            if "\n" in text:
                for found in self._opening:
                    self._confirm(found)
                self._opening.clear()

    def _wrap_up(self) -> None:
        self._close_run(at_end=True)

    def _close_run(self, *, at_end: bool) -> None:
        """White space goes when it lies between calls, or when calls leave it at an end of the text."""
        space: list[str] = []
        after_call, silent = False, not self.has_spoken
        for item in self._run or ():
            if isinstance(item, str):
                space.append(item)
                self._size -= len(item)
                continue
            if at_end:
                self._confirm(item)
            if item.sure:
                self._out += () if after_call or silent else space
                self.found.append(item)
            else:
                self._out += () if after_call and silent else space
                self._out.append(item.markup)
                self._size -= len(item.markup)
                silent = False
            space, after_call = [], item.sure
        if not (after_call and (silent or at_end)):
            self._out += space
        self._run = None
        self._opening.clear()

    def _confirm(self, found: Found) -> None:
        if not found.sure:
            found.sure = True
            self._count += len(found.calls)
            if self._count > self._limits.calls:
                self._out.append(Failure(exceeded(self._limits, "calls"), choice=self._choice))

    def _places(self, text: str, start: int) -> tuple[Place, ...]:
        if text[start] == "`":
            return (Place.MESSAGE,) if not (self.has_spoken or self._count or self._opening) else ()
        if not self._reader.could_be_unmarked(text, start):
            return ()
        if self._run is not None or text[start - 3 : start].rstrip(" ").endswith("\n"):
            return _ON_A_LINE
        return _GLUED if text[start - 1] in _FULL_STOPS else ()

    def _read_markup(self, text: str, start: int, markers: list[str]) -> tuple[bool, int]:
        places = self._places(text, start)
        if not (markers or places or text[start] == "{"):
            return False, start + 1
        self._reader.reach = start
        try:
            taken, end = self._read_at(text, start, markers, places)
        except TooDeep:
            return self._give_up(exceeded(self._limits, "depth"), text)
        # Reading on from each of many broken markers would be quadratic.
        self._reread += max(self._reader.reach - end, 0)
        if self._reread > _FREE_REREADING + _REREADS * (self._consumed + self._reader.reach - len(self._before)):
            cause = f"The text has so many unfinished call markers that it would be read over {_REREADS} times."
            return self._give_up(StreamError(cause, kind="limit", remedy="The model is probably in a loop."), text)
        return taken, end

    def _give_up(self, error: StreamError, text: str) -> tuple[bool, int]:
        self._out.append(Failure(error, choice=self._choice))
        return False, len(text)

    def _read_at(self, text: str, start: int, markers: list[str], places: tuple[Place, ...]) -> tuple[bool, int]:
        needs_closer = not (markers or places)
        places = _ON_A_LINE if needs_closer else places
        reading = self._reader.read(text, start, markers, places, ended=self._ended, cut=self._cut)
        if reading and needs_closer and not reading.markup.marked:
            return False, reading.markup.position if reading.calls else start + 1
        if reading is None:
            return False, start + 1
        markup = reading.markup
        if reading.calls:
            return self._judge(reading, start), markup.position
        if reading.ran_out and self._cut and self._is_cut_call(markup) and text[start:] not in self._quotes:
            self.cut_markup = text[start:]
            return True, len(text)
        if not (markup.opened or (markup.marked and reading.ran_out)):
            return False, start + 1
        # What a dialect has read is not searched again: a marker in there is part of some value.
        end = len(text) if reading.ran_out else markup.position
        if markup.marked and markup.opened and text[start] != "`":
            message = "Text is marked as a tool call but cannot be read as one, so it stayed text."
            self._notice("unreadable_text_call", message, text[start:end])
        return False, end

    def _is_cut_call(self, markup: Markup) -> bool:
        if markup.named is None:
            return markup.marked and (markup.opened or not markup.marker[0].isalpha())
        if markup.opened:
            return self._tools.resolve(markup.named) is not None
        begun = markup.named.rpartition(":")[2].removeprefix("functions.")
        return markup.marked and any(name.startswith(begun) for name in self._tools)

    def _judge(self, reading: Reading, start: int) -> bool:
        """Take the calls, unless they are undeclared or quoted."""
        markup = reading.markup
        written = markup.text[start : markup.position]
        names = [name for call in reading.calls if (name := self._tools.resolve(call.name))]
        if len(names) < len(reading.calls):
            if markup.marked:
                message = "A call written as text names a tool that the request does not declare, so it stayed text."
                self._notice("undeclared_text_call", message, written)
            return False
        if any(part in self._quotes for part in (markup.text[start : reading.body_end], *markup.parts)):
            message = "A call written as text also stands in a user or tool message, so it stayed text."
            self._notice("quoted_call", message, written)
            return False
        calls = [
            ToolCall.from_text(name, arguments, choice=self._choice)
            if isinstance(arguments, str)
            else ToolCall(name, arguments, choice=self._choice)
            for name, (_, arguments) in zip(names, reading.calls, strict=True)
        ]
        dialect, offset = markup.dialect, self._consumed + start - len(self._before)
        found = Found(offset, written, dialect.name, calls, False, markup.closed_by_end)
        if markup.marked:
            self._confirm(found)
        elif not self.has_spoken and not (isinstance(dialect, Unmarked) and dialect.place is Place.MESSAGE):
            self._opening.append(found)
        if self._run is None:
            self._run = []
        self._run.append(found)
        self._size += len(written)
        return True
