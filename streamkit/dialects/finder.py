"""Reads calls where the scanner stops, and decides which of them the model really makes."""

import re
from collections.abc import Iterator
from contextlib import suppress

from streamkit.arguments.cursor import NotYet, TooDeep
from streamkit.arguments.validation import fits
from streamkit.dialects.characters import FULL_STOPS, is_cased
from streamkit.dialects.dialect import Dialect, Place
from streamkit.dialects.echoes import Echoes
from streamkit.dialects.found import Found
from streamkit.dialects.fragments import bare_tags_end, ends_text, is_cut_call
from streamkit.dialects.keeper import CallKeeper
from streamkit.dialects.lines import LineSoFar, abridged, sentence_goes_on
from streamkit.dialects.markup import Call, tool_call
from streamkit.dialects.reader import FENCE, ON_A_LINE, CallReader, Parse, table_for
from streamkit.dialects.reasoning import CLOSERS, OWN_HEADERS, PLAIN_RESULT_HEADERS, PROSE_OPENERS, Block
from streamkit.dialects.refusals import retry_undeclared, retry_unreadable
from streamkit.dialects.showing import Showing
from streamkit.errors import Failure, StreamError
from streamkit.events import ToolCall, ToolCallDelta, new_call_id
from streamkit.jsontext import load
from streamkit.limits import Limits, exceeded
from streamkit.markdown import CONTEXT, unfenced
from streamkit.request import Request

# A form with no marker can start with a bracket that is first on its line.
# JSON can start anywhere, since a closer after it would make it a marked call.
_BRACKETS = r"|\{|\[(?:(?<=\n.)|(?<=\n .)|(?<=\n  .))"
_MOST_REREADS = 16
_MOST_LOOKED_AHEAD = 32
_FREE_REREADING = 100_000
_UNNAMED_CLOSER = re.compile(rf"(?<![ \"'])(?:{'|'.join(map(re.escape, CLOSERS))})")
_ANSWERS_A_TURN = (*OWN_HEADERS, "[/INST]", "]~b]ai")


class CallFinder(CallKeeper):
    """Takes the calls out of one choice's text.

    The methods that read markup return whether it has been dealt with, and where it ends. If not, it passes as prose.
    """

    def __init__(
        self, choice: int, limits: Limits, blocks: tuple[Block, ...], dialects: tuple[Dialect, ...], request: Request
    ) -> None:
        table = table_for(dialects)
        starts, name_after = (_BRACKETS, f"\n{FULL_STOPS}") if table.unmarked else ("", "")
        super().__init__(choice, limits, blocks, table.tags, starts, name_after)
        self.cut_markup = ""
        """A call that the text ended in."""
        self._table = table
        self._request = request
        self._tools = request.tools
        self._reader = CallReader(table, request.tools, limits.depth)
        self._echoes = Echoes(request, self._reader)
        self._showing = Showing(self._reader, self._lexicon)
        self._code_hid_a_turn = False
        self._reread = 0
        self._undeclared_end = 0

    def calls_in(self, text: str) -> Iterator[str]:
        """The markup of each marked call in a whole text, wherever it stands."""
        return (parse.written for parse in self._reader.calls_in(text))

    # What the scanner asks.

    def _abridged(self, text: str) -> str:
        kept = abridged(text)
        self._showing.forget(text, len(kept))
        return kept

    def _matters(self, probe: str, known: int) -> object:
        """A word that opens a line or follows a full stop matters only if it begins as a call does."""
        found = self._lexicon.exact.search(probe, known)
        while found and found.lastgroup == "name" and not self._reader.head.match(probe, found.start()):
            found = self._lexicon.exact.search(probe, found.end())
        return found

    def _settle_code(self, text: str, line_start: int) -> None:
        """A stray backtick or tag must not hide a call that has lines of its own."""
        markers = self._literals_at(text, line_start)
        places = ON_A_LINE if self._reader.head.match(text, line_start) else ()
        with suppress(TooDeep):
            parse = self._reader.read(text, line_start, markers, places, ended=self._ended, cut=self._cut)
            if not (parse and parse.calls):
                return
            rest = parse.markup
            if rest.peek("\r", "\n", *markers, tight=True) or rest.at_end():
                self._code.leave_unless_closed(text, rest.position, ended=self._ended, cut=self._cut)

    def _review_code(self, code: str) -> None:
        self._refuse_calls_in(code, "shown_call")
        if self._code.is_closed(code):
            return
        # A backtick or a fence that was never closed may have hidden the end of the turn, or of the reasoning.
        if any(f"{header}\n" in code for header in OWN_HEADERS):
            self._code_hid_a_turn = True
        if self.found and _UNNAMED_CLOSER.search(code):
            self._drafts_end = self.found[-1].offset + 1

    def _wrap_up(self) -> None:
        super()._wrap_up()
        self._refuse_calls_in("".join(self._imagined), "imagined_call")

    def _refuse_calls_in(self, text: str, kind: str) -> None:
        for markup in self.calls_in(text):
            self._refuse(kind, markup)

    # Reading.

    def _read_markup(self, text: str, start: int, markers: list[str]) -> tuple[bool, int]:
        if self._follows_call() and self._cursor(text, start).peek(*PLAIN_RESULT_HEADERS, tight=True):
            return True, self._end_turn(text, start)
        if markers and text[start].isalpha() and is_cased(text[start - 1]) and self._run is None:
            markers = []  # a marker never begins inside a word
        places = self._places(text, start)
        if not (markers or places or text[start] == "{" or self._ended):
            return False, start + 1

        self._reader.reach = start
        try:
            leftovers_end = self._leftovers_end(text, start)
            if leftovers_end is not None:
                self._remove(text, start, leftovers_end)
                return True, leftovers_end
            is_taken, end = self._read_at(text, start, markers, places)
        except TooDeep:
            return self._give_up(exceeded(self._limits, "depth"), text)
        self._withdraw_preview(self._offset_of(start))

        # Reading on from each of many broken markers would be quadratic.
        self._reread += max(self._reader.reach - end, 0)
        if self._reread > _FREE_REREADING + _MOST_REREADS * self._offset_of(self._reader.reach):
            cause = f"The text has so many unfinished call markers that it would be read over {_MOST_REREADS} times."
            return self._give_up(StreamError(cause, kind="limit", remedy="The model is probably in a loop."), text)
        return is_taken, end

    def _give_up(self, error: StreamError, text: str) -> tuple[bool, int]:
        self._out.append(Failure(error, choice=self._choice))
        return False, len(text)

    def _places(self, text: str, start: int) -> tuple[Place, ...]:
        """Which of the forms with no marker may begin at `start`."""
        if text[start] == "`":
            opens_message = not (self.has_spoken or self._call_count or self._opening)
            return (Place.MESSAGE,) if opens_message else ()
        if not self._reader.head.match(text, start):
            return ()
        if self._run is not None or text[start - 3 : start].rstrip(" ").endswith("\n"):
            return ON_A_LINE
        return (Place.SENTENCE,) if text[start - 1] in FULL_STOPS else ()

    def _leftovers_end(self, text: str, start: int) -> int | None:
        """Where bare tags end that stand beside a native call, or that close or end the text after a written one."""
        if text[start] not in "<[]" or self._line(text, start).names:
            return None
        end = bare_tags_end(self._cursor(text, start), self._table)  # it may wait, and the call may come meanwhile
        if self.has_native_call:
            return end
        if not self._call_count:
            return None
        is_spare_closer = text.startswith(self._table.closers, start)
        trails_call = self._ended and not self._cut and end == len(text) and self._follows_call()
        return end if is_spare_closer or trails_call else None

    def _read_at(self, text: str, start: int, markers: list[str], places: tuple[Place, ...]) -> tuple[bool, int]:
        needs_closer = not (markers or places)
        if needs_closer:
            if text[start] != "{":
                return False, start + 1
            places = ON_A_LINE
        line = self._line(text, start)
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
            return self._take_if_made(parse, line), markup.position
        if parse.ran_out and self._cut and is_cut_call(markup) and not self._ends_in_echo(parse):
            self.cut_markup = text[start:]
            return True, len(text)
        return self._unreadable(parse, line)

    def _preview(self, offset: int, line: LineSoFar) -> None:
        """Announce the call that is being read at `offset`, once its name is known and it is likely to count."""
        markup = self._reader.pending
        if self.previews is None or offset in self.previews or not (markup and markup.marked and markup.opened):
            return
        if line.names or line.is_block or self._in_later_thought:
            return
        name = self._tools.resolve(markup.named or "")
        if name:
            preview = ToolCallDelta(new_call_id(), name, "", choice=self._choice)
            self.previews[offset] = preview
            self._out.append(preview)

    def _withdraw_preview(self, offset: int) -> None:
        """An announcement that is still open here was for markup that did not become a call."""
        if self.previews and offset in self.previews:
            self._out.append(self.previews.pop(offset).replace(name=""))

    # Markup that has no call.

    def _unreadable(self, parse: Parse, line: LineSoFar) -> tuple[bool, int]:
        markup, start = parse.markup, parse.start
        text = markup.text
        end = len(text) if parse.ran_out else markup.position
        is_fence = text[start] == "`"
        is_tag = markup.marker.endswith((">", "]"))
        is_declared = self._tools.resolve(markup.named or "") is not None
        is_named = line.names or line.is_block or sentence_goes_on(markup, start + len(markup.marker))

        begins_as_call = markup.opened or is_declared or text.startswith("[", start + len(markup.marker))
        if markup.marker in PROSE_OPENERS and not (begins_as_call or is_named or self.has_spoken):
            self._remove(text, start, start + len(markup.marker))
            return True, start + len(markup.marker)
        is_meant_as_call = markup.marked and (markup.opened or is_declared or (is_tag and not is_named))
        if not is_meant_as_call:
            # What a dialect has read is not searched again, since a marker in there is part of some value.
            was_read = markup.opened or (markup.marked and parse.ran_out)
            return False, end if was_read and not is_fence else start + 1
        if is_fence or is_named:
            # A fence is code like any other. What a sentence names is prose, and a token after it is in that sentence.
            self._refuse("unreadable_text_call", text[start:end])
            return False, start + 1 if is_fence else end

        closers = (*self._table.closers, *self._lexicon.enders)
        if (is_tag or is_declared) and ends_text(markup, end, self._lexicon.literals, closers):
            end = len(text)
            self._close_run(at_end=False)
            if not (self._cut or self.has_native_call or self._ends_in_echo(parse)):
                self._out.append(retry_unreadable(self._choice))
        self._prose(text[start:end])
        self._refuse("unreadable_text_call", text[start:end])
        return True, end

    def _ends_in_echo(self, parse: Parse) -> bool:
        """Whether a user or a tool has said this markup, which goes on to the end of the text."""
        markup = parse.markup
        return self._echoes.hold(markup.text[parse.start :], markup.named or markup.marker)

    # Markup that has calls.

    def _take_if_made(self, parse: Parse, line: LineSoFar) -> bool:
        names = [self._tools.resolve(call.name) for call in parse.calls]
        if None in names:
            self._refuse_undeclared(parse, line, parse.calls[names.index(None)].name)
            return False
        if not parse.markup.marked and self._is_the_answer(parse.written):
            return False
        refusal = self._refusal_of(parse, line)
        if refusal:
            self._refuse(refusal, parse.written)
            return False
        self._take(parse, line)
        return True

    def _refusal_of(self, parse: Parse, line: LineSoFar) -> str:
        """The kind of notice that says why these calls are not made, or nothing if they are."""
        if self._in_later_thought:
            return "drafted_call"
        if parse.markup.marked and self._showing.is_shown(parse, self._offset_of(parse.start), line):
            return "shown_call"
        # A turn's header may have looked as if it was only named, but this call answers that turn.
        before = parse.markup.text[parse.start - CONTEXT : parse.start].rstrip()
        if self._code_hid_a_turn or self._doubted_from or (self.has_spoken and before.endswith(_ANSWERS_A_TURN)):
            return "imagined_call"
        if self._echoes.hold_call(parse):
            return "quoted_call"
        return ""

    def _is_the_answer(self, written: str) -> bool:
        """Whether the text is what `response_format` describes."""
        schema = self._request.answer_schema
        if schema is None:
            return False
        try:
            return fits(load(unfenced(written)), schema)
        except (ValueError, RecursionError):
            return False

    def _refuse_undeclared(self, parse: Parse, line: LineSoFar, name: str) -> None:
        if not parse.markup.marked:  # a fence may hold marked calls
            self._refuse_calls_in(parse.written, "undeclared_text_call")
            return
        # A made-up name in mid-sentence is most likely an example's. And beside a real call the agent's loop goes on
        # anyway, while a second try could lose that call.
        is_looked_at = self._offset_of(parse.start) < self._undeclared_end
        may_retry = not (is_looked_at or line.names or self._cut or self._has_called())
        if may_retry and not self._refusal_of(parse, line) and self._only_undeclared_calls_follow(parse):
            self._close_run(at_end=False)
            self._out.append(retry_undeclared(name, self._tools, self._choice))
        self._refuse("undeclared_text_call", parse.written)

    def _only_undeclared_calls_follow(self, parse: Parse) -> bool:
        """Whether the text ends with them. It notes how far they go, so that no later one has to look again."""
        text = parse.markup.text
        cursor = self._cursor(text, parse.markup.position)
        for _ in range(_MOST_LOOKED_AHEAD):  # Each broken one may be read to the text's end.
            if cursor.at_end():
                break
            if cursor.accept(*self._lexicon.enders):
                continue
            cursor.skip_space()
            markers = self._literals_at(text, cursor.position)
            following = self._reader.read(text, cursor.position, markers, (), ended=self._ended, cut=self._cut)
            if not following or all(self._tools.resolve(call.name) for call in following.calls):
                break
            cursor.position = following.markup.position
        self._undeclared_end = self._offset_of(cursor.position)
        return cursor.at_end()

    def _take(self, parse: Parse, line: LineSoFar) -> None:
        markup = parse.markup
        offset = self._offset_of(parse.start)
        calls = [self._tool_call(call) for call in parse.calls]
        preview = self.previews.pop(offset, None) if self.previews else None
        if preview:
            names = [call.name for call in calls]
            place = names.index(preview.name) if preview.name in names else 0
            calls[place] = calls[place].replace(id=preview.id)

        found = Found(
            offset=offset,
            markup=parse.written,
            dialect=parse.dialect.name,
            calls=tuple(calls),
            closed_by_end=markup.closed_by_end,
            previewed_id=preview.id if preview else "",
        )
        self._showing.note_made(markup.position)
        if markup.marked or self._showing.is_in_made_row(offset):
            self._confirm(found)
        elif not (self.has_spoken or line.is_block or parse.dialect is FENCE):
            self._opening.append(found)
        self._hold(found)

    def _tool_call(self, call: Call) -> ToolCall:
        name = self._tools.resolve(call.name) or call.name
        return tool_call(name, call.arguments, self._choice)
