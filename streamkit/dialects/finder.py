"""Decides which of the calls that the dialects can read really count."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from streamkit.arguments.cursor import NotYet, TooDeep
from streamkit.arguments.validation import fits
from streamkit.dialects.dialect import Dialect, Place
from streamkit.dialects.echoes import Echoes
from streamkit.dialects.fragments import bare_tags_end, ends_text, is_cut_call
from streamkit.dialects.lines import CONTEXT, FULL_STOPS, LineSoFar, sentence_goes_on
from streamkit.dialects.markup import Markup
from streamkit.dialects.reader import FENCE, CallReader, Parse, table_for
from streamkit.dialects.reasoning import CLOSERS, OWN_HEADERS, PLAIN_RESULT_HEADERS, Block
from streamkit.dialects.showing import Showing
from streamkit.dialects.tokens import TokenScanner
from streamkit.errors import Failure, StreamError
from streamkit.events import SecondTry, ToolCall, ToolCallDelta, new_call_id
from streamkit.jsontext import load
from streamkit.limits import Limits, exceeded
from streamkit.request import Request

REFUSALS = {
    "shown_call": "A call written as text is only shown, as in a sentence, a quotation or code, so it stayed text.",
    "quoted_call": "A call written as text also stands in a user or tool message, so it stayed text.",
    "drafted_call": "A call written as text was only drafted in the reasoning, so it was not delivered.",
    "imagined_call": "A call came after the model had gone on past its turn, so it was not delivered.",
    "unasked_call": "The text holds a call, but the request has no tools or rules calls out, so it stayed text.",
    "undeclared_text_call": "A call written as text names a tool that the request does not declare, so it stayed text.",
    "unreadable_text_call": "Text is marked as a tool call but cannot be read as one, so it stayed text.",
}
# Where an unmarked form could start: first on its line, or glued to a full stop.
# JSON may start anywhere, since a closer after it would make it a marked call.
_BRACKETS = r"|\{|\[(?:(?<=\n.)|(?<=\n .)|(?<=\n  .))"
_REREADS, _FREE_REREADING = 16, 100_000
_FENCED = re.compile(r"\A```\w*|```\Z")
_VISIBLE = re.compile(r"\S")
_UNNAMED_CLOSER = re.compile(rf"(?<![ \"'])(?:{'|'.join(map(re.escape, CLOSERS))})")
_ANSWERS_A_TURN = (*OWN_HEADERS, "[/INST]", "]~b]ai")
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
    previewed_id: str = ""


class CallFinder(TokenScanner):
    """Takes the calls out of one choice's text."""

    def __init__(
        self, choice: int, limits: Limits, blocks: tuple[Block, ...], dialects: tuple[Dialect, ...], request: Request
    ) -> None:
        self._table = table = table_for(dialects)
        unmarked_starts = (_BRACKETS, f"\n{FULL_STOPS}") if table.unmarked else ()
        super().__init__(choice, limits, blocks, table.tags, *unmarked_starts)
        self.found: list[Found] = []
        self.found_before_last_prose = 0
        self.cut_markup = ""
        """A call that the text ended in."""
        self.has_native_call = self._is_past_turn = False
        self.previews: dict[int, ToolCallDelta] | None = None
        """By the offset of calls that are still being read. With None, no call is announced."""
        self._request, self._tools = request, request.tools
        self._reader = CallReader(table, request.tools, limits.depth)
        self._echoes = Echoes(request, self._reader)
        self._showing = Showing(self._reader, self._lexicon.literals)
        # Calls and white space since the last prose. None while prose flows.
        self._run: list[Found | str] | None = []
        self._opening: list[Found] = []
        self._count = self._reread = self._drafts_end = 0

    def calls_in(self, text: str) -> Iterator[str]:
        return (parse.written for parse in self._reader.calls_in(text))

    def _abridged(self, text: str) -> str:
        self._showing.follow_quotes(text, len(text), len(kept := super()._abridged(text)))
        return kept

    def _matters(self, probe: str, known: int) -> object:
        while (found := self._lexicon.exact.search(probe, known)) and found.lastgroup == "letter":
            if self._reader.head.match(probe, found.start()):
                break
            known = found.end()
        return found

    def _is_waiting(self) -> bool:
        return self._run is not None

    def _has_called(self) -> bool:
        return bool(self._count) or self.has_native_call or self._follows_call()

    def _follows_call(self) -> bool:
        return bool(self._run and any(isinstance(item, Found) and item.calls for item in reversed(self._run)))

    def _pattern(self) -> re.Pattern[str]:
        if self._thought or self._imagined:
            return super()._pattern()
        return _VISIBLE if self._run is not None else self._code.inside or self._lexicon.exact

    def _settle_code(self, text: str, line_start: int) -> None:
        markers = self._literals_at(text, line_start)
        places = _ON_A_LINE if self._reader.head.match(text, line_start) else ()
        with suppress(TooDeep):
            parse = self._reader.read(text, line_start, markers, places, ended=self._ended, cut=self._cut)
            if parse and parse.calls and ((rest := parse.markup).peek(*"\r\n", *markers, tight=True) or rest.at_end()):
                self._code.settle(rest)

    def _review_code(self, code: str) -> None:
        """A backtick or a fence that was never closed may have hidden the end of the reasoning, or of the turn."""
        self._notice_calls_in(code, "shown_call")
        if not self._code.is_closed(code):
            self._is_past_turn |= any(f"{header}\n" in code for header in OWN_HEADERS)
            if self.found and _UNNAMED_CLOSER.search(code):
                self._drafts_end = self.found[-1].offset + 1

    def _notice_calls_in(self, text: str, kind: str) -> None:
        for markup in self.calls_in(text):
            self._refuse(kind, markup)

    def _refuse(self, kind: str, markup: str) -> None:
        self._notice(kind, REFUSALS[kind], markup)

    def _end_drafts(self, offset: int, *, is_last: bool) -> None:
        if self.has_native_call or not is_last:
            self._drafts_end = offset

    def _prose(self, text: str) -> None:
        if self._run is None:
            self._out.append(text)
        elif not text.isspace():
            self._close_run(at_end=False)
            self._out.append(text)
            self.has_spoken, self.found_before_last_prose = True, len(self.found)
        else:
            self._run.append(text)
            self._kept_size += len(text)
            if "\n" in text:
                for found in self._opening:
                    self._confirm(found)
                self._opening.clear()

    def _closer_in_text(self, closer: str, offset: int) -> None:
        """It ends the text if only calls follow, and then it goes as an unmarked call does."""
        self._hold(Found(offset, closer, "", [], sure=False, closed_by_end=False))

    def _hold(self, found: Found) -> None:
        if self._run is None:
            self._run = []
        self._run.append(found)
        self._kept_size += len(found.markup)

    def _wrap_up(self) -> None:
        self._close_run(at_end=True)
        drafts = [found for found in self.found if found.offset < self._drafts_end]
        for draft in drafts:
            self._refuse("drafted_call", draft.markup)
        del self.found[: len(drafts)]
        self._notice_calls_in("".join(self._imagined), "imagined_call")

    def _close_run(self, *, at_end: bool) -> None:
        """White space goes when it lies between calls, or when calls leave it at an end of the text."""
        space: list[str] = []
        after_call, silent = False, not self.has_spoken
        for item in self._run or ():
            if isinstance(item, str):
                space.append(item)
                self._kept_size -= len(item)
                continue
            if at_end:
                self._confirm(item)
            if item.sure:
                self._out += () if after_call or silent else space
                self.found += [item] if item.calls else []
            else:
                self._out += () if after_call and silent else space
                self._out.append(item.markup)
                self._kept_size -= len(item.markup)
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
            if self.previews is not None:  # a call that was read at once has a place among the others too
                unseen = (call for call in found.calls if call.id != found.previewed_id)
                self._out += (ToolCallDelta(call.id, call.name, "", choice=self._choice) for call in unseen)
            if self._count > self._limits.calls:
                self._out.append(Failure(exceeded(self._limits, "calls"), choice=self._choice))

    def _places(self, text: str, start: int) -> tuple[Place, ...]:
        if text[start] == "`":
            return (Place.MESSAGE,) if not (self.has_spoken or self._count or self._opening) else ()
        if not self._reader.head.match(text, start):
            return ()
        if self._run is not None or text[start - 3 : start].rstrip(" ").endswith("\n"):
            return _ON_A_LINE
        return _GLUED if text[start - 1] in FULL_STOPS else ()

    def _read_markup(self, text: str, start: int, markers: list[str]) -> tuple[bool, int]:
        if self._follows_call() and self._cursor(text, start).peek(*PLAIN_RESULT_HEADERS, tight=True):
            return True, self._end_turn(text, start)
        places = self._places(text, start)
        if not (markers or places or text[start] == "{" or self._ended):
            return False, start + 1
        self._reader.reach = start
        try:
            if end := self._leftovers_end(text, start):
                self._remove(text, start, end)
                return True, end
            taken, end = self._read_at(text, start, markers, places)
        except TooDeep:
            return self._give_up(exceeded(self._limits, "depth"), text)
        if self.previews and (refused := self.previews.pop(self._offset_of(start), None)):
            self._out.append(refused.replace(name=""))
        # Reading on from each of many broken markers would be quadratic.
        self._reread += max(self._reader.reach - end, 0)
        if self._reread > _FREE_REREADING + _REREADS * self._offset_of(self._reader.reach):
            cause = f"The text has so many unfinished call markers that it would be read over {_REREADS} times."
            return self._give_up(StreamError(cause, kind="limit", remedy="The model is probably in a loop."), text)
        return taken, end

    def _give_up(self, error: StreamError, text: str) -> tuple[bool, int]:
        self._out.append(Failure(error, choice=self._choice))
        return False, len(text)

    def _leftovers_end(self, text: str, start: int) -> int:
        """Where bare tags end that stand beside a native call, or close or end the text after a written one."""
        if text[start] not in "<[]" or self._line(text, start).names:
            return 0
        end = bare_tags_end(self._cursor(text, start), self._table)  # it may wait, and the call may come meanwhile
        trails_call = self._ended and not self._cut and end == len(text) and self._count and self._follows_call()
        is_spare_closer = self._count and text.startswith(self._table.closers, start)
        return end if self.has_native_call or trails_call or is_spare_closer else 0

    def _read_at(self, text: str, start: int, markers: list[str], places: tuple[Place, ...]) -> tuple[bool, int]:
        needs_closer = not (markers or places)
        if needs_closer and text[start] != "{":
            return False, start + 1
        line, places = self._line(text, start), _ON_A_LINE if needs_closer else places
        try:
            parse = self._reader.read(text, start, markers, places, ended=self._ended, cut=self._cut)
        except NotYet:
            self._preview(self._offset_of(start), line)
            raise
        if parse is None:
            return False, start + 1
        markup = parse.markup
        if needs_closer and not markup.marked:
            return False, markup.position if parse.calls else start + 1
        if parse.calls:
            return self._judge(parse, start, line), markup.position
        if parse.ran_out and self._cut and is_cut_call(markup) and not self._is_echo(markup, start):
            self.cut_markup = text[start:]
            return True, len(text)
        return self._unreadable(parse, start, line)

    def _preview(self, offset: int, line: LineSoFar) -> None:
        markup = self._reader.pending
        if self.previews is None or offset in self.previews or not (markup and markup.marked and markup.opened):
            return
        if not (line.names or line.is_block) and (name := self._tools.resolve(markup.named or "")):
            self.previews[offset] = preview = ToolCallDelta(new_call_id(), name, "", choice=self._choice)
            self._out.append(preview)

    def _unreadable(self, parse: Parse, start: int, line: LineSoFar) -> tuple[bool, int]:
        markup, text = parse.markup, parse.markup.text
        # What a dialect has read is not searched again: a marker in there is part of some value.
        was_read = markup.opened or (markup.marked and parse.ran_out)
        end = len(text) if parse.ran_out else markup.position
        is_declared = self._tools.resolve(markup.named or "")
        is_named = line.names or line.is_block or sentence_goes_on(markup, start + len(markup.marker))
        is_tag = markup.marker.endswith((">", "]"))
        if not markup.marked or not (markup.opened or is_declared or (is_tag and not is_named)):
            return False, end if was_read and text[start] != "`" else start + 1
        if text[start] == "`":  # it is a fence like any other
            self._refuse("unreadable_text_call", text[start:end])
            return False, start + 1
        if (
            (is_tag or is_declared)
            and not is_named
            and ends_text(markup, end, self._lexicon.literals, (*self._table.closers, *self._lexicon.enders))
        ):
            end = len(text)
            self._close_run(at_end=False)
            if not (self._cut or self.has_native_call or self._is_echo(markup, start)):
                cause = "The step ended with text that is marked as a tool call but cannot be read as one."
                self._out.append(SecondTry(cause, choice=self._choice))
        if not is_named:
            self._prose(text[start:end])
        self._refuse("unreadable_text_call", text[start:end])
        return not is_named, end  # what a sentence names is prose, so a token after it is still in that sentence

    def _is_echo(self, markup: Markup, start: int) -> bool:
        """For markup that goes on to the end of the text."""
        return self._echoes.hold(markup.text[start:], markup.named or markup.marker)

    def _is_asked_for(self, written: str) -> bool:
        """Whether the text is the answer that `response_format` describes."""
        with suppress(ValueError, RecursionError):
            if (schema := self._request.answer_schema) is not None:
                return fits(load(_FENCED.sub("", written.strip())), schema)
        return False

    def _judge(self, parse: Parse, start: int, line: LineSoFar) -> bool:
        """Take the calls, unless they are undeclared, shown, echoed or the answer."""
        markup, offset = parse.markup, self._offset_of(start)
        written = parse.written
        names = [name for call in parse.calls if (name := self._tools.resolve(call.name))]
        if len(names) < len(parse.calls):
            if markup.marked:
                self._refuse("undeclared_text_call", written)
            else:  # a fence may hold marked ones
                self._notice_calls_in(written, "undeclared_text_call")
            return False
        if not markup.marked and self._is_asked_for(written):
            return False
        if markup.marked and self._showing.is_shown(markup, start, offset, line):
            self._refuse("shown_call", written)
            return False
        before = markup.text[start - CONTEXT : start].rstrip()
        if self._is_past_turn or self._doubted_from or (self.has_spoken and before.endswith(_ANSWERS_A_TURN)):
            self._refuse("imagined_call", written)  # that turn's own header looked as if it was only named
            return False
        if self._echoes.hold_call(parse):
            self._refuse("quoted_call", written)
            return False
        calls = [
            ToolCall.from_text(name, arguments, choice=self._choice)
            if isinstance(arguments, str)
            else ToolCall(name, arguments, choice=self._choice)
            for name, (_, arguments) in zip(names, parse.calls, strict=True)
        ]
        if preview := (self.previews or {}).pop(offset, None):
            place = names.index(preview.name) if preview.name in names else 0
            calls[place] = calls[place].replace(id=preview.id)
        preview_id = preview.id if preview else ""
        found = Found(offset, written, parse.dialect.name, calls, False, markup.closed_by_end, preview_id)
        self._showing.skip_call(markup.position)
        if markup.marked:
            self._confirm(found)
        elif not (self.has_spoken or line.is_block or parse.dialect is FENCE):
            self._opening.append(found)
        self._hold(found)
        return True
