"""Keeps the calls that have been taken out of the text, until prose or the end of the text settles them."""

import re
from collections.abc import Iterable

from streamkit.dialects.found import Found, Run, text_left_by
from streamkit.dialects.reasoning import Block
from streamkit.dialects.refusals import REFUSALS
from streamkit.dialects.tokens import TokenScanner
from streamkit.errors import Failure
from streamkit.events import ToolCallDelta
from streamkit.limits import Limits, exceeded

_VISIBLE = re.compile(r"\S")


class CallKeeper(TokenScanner):
    """Decides what depends on the text long after a call.

    A form with no marker counts only at the start or the end of the text, and a call before a reasoning closer
    was only a draft. `CallFinder` reads the calls and hands them to `_hold`.
    """

    def __init__(
        self,
        choice: int,
        limits: Limits,
        blocks: tuple[Block, ...],
        markers: Iterable[str],
        starts: str,
        name_after: str,
    ) -> None:
        super().__init__(choice, limits, blocks, markers, starts, name_after)
        self.found: list[Found] = []
        """The calls that count. The list is final once the text has ended."""
        self.found_before_last_prose = 0
        self.has_native_call = False
        self.previews: dict[int, ToolCallDelta] | None = None
        """The announcements of calls that are still being read, by offset. With None, no call is announced."""
        self._run: Run | None = []
        """None while prose flows."""
        self._opening: list[Found] = []
        """The forms with no marker that open the text. They count once their line has ended."""
        self._call_count = 0
        self._drafts_end = 0

    def _pattern(self) -> re.Pattern[str]:
        if self._thought or self._imagined:
            return super()._pattern()
        if self._run is not None:
            return _VISIBLE
        return self._code.inside or self._lexicon.exact

    def _is_waiting(self) -> bool:
        return self._run is not None

    def _has_called(self) -> bool:
        return bool(self._call_count) or self.has_native_call or self._follows_call()

    def _follows_call(self) -> bool:
        """Whether a call has come since the last prose."""
        if not self._run:
            return False
        return any(isinstance(item, Found) and item.calls for item in reversed(self._run))

    def _refuse(self, kind: str, markup: str) -> None:
        self._notice(kind, REFUSALS[kind], markup)

    def _prose(self, text: str) -> None:
        if self._run is None:
            self._out.append(text)
        elif text.isspace():
            self._run.append(text)
            self._kept_size += len(text)
            if "\n" in text:
                for found in self._opening:
                    self._confirm(found)
                self._opening.clear()
        else:
            self._close_run(at_end=False)
            self._out.append(text)
            self.has_spoken = True
            self.found_before_last_prose = len(self.found)

    def _closer_in_text(self, closer: str, offset: int) -> None:
        """The closer ends the text if only calls follow, and then it goes as a form with no marker does."""
        self._hold(Found(offset=offset, markup=closer))

    def _end_drafts(self, offset: int, *, is_last: bool) -> None:
        if self.has_native_call or not is_last:  # calls that end the reasoning and the step are made
            self._drafts_end = offset

    def _hold(self, found: Found) -> None:
        if self._run is None:
            self._run = []
        self._run.append(found)
        self._kept_size += len(found.markup)

    def _confirm(self, found: Found) -> None:
        if found.is_sure:
            return
        found.is_sure = True
        self._call_count += len(found.calls)
        if self.previews is not None:  # a call that was read at once needs its place among the others too
            for call in found.calls:
                if call.id != found.previewed_id:
                    self._out.append(ToolCallDelta(call.id, call.name, "", choice=self._choice))
        if self._call_count > self._limits.calls:
            self._out.append(Failure(exceeded(self._limits, "calls"), choice=self._choice))

    def _close_run(self, *, at_end: bool) -> None:
        """Prose has come, so what is not sure yet is text. At the end of the text, all of it counts."""
        run = self._run or []
        for item in run:
            if isinstance(item, str):
                self._kept_size -= len(item)
                continue
            if at_end:
                self._confirm(item)
            if not item.is_sure:
                self._kept_size -= len(item.markup)
            elif item.calls:
                self.found.append(item)
        self._out += text_left_by(run, opens_text=not self.has_spoken, ends_text=at_end)
        for item in run:
            if isinstance(item, Found) and item.calls and not item.is_sure:
                self._refuse("shown_call", item.markup)
        self._run = None
        self._opening.clear()

    def _wrap_up(self) -> None:
        self._close_run(at_end=True)
        draft_count = sum(found.offset < self._drafts_end for found in self.found)
        if self._in_first_thought:  # it never closed, so only the calls that end it are made
            draft_count = max(draft_count, self.found_before_last_prose)
        for draft in self.found[:draft_count]:
            self._refuse("drafted_call", draft.markup)
        del self.found[:draft_count]
        self.found_before_last_prose = max(self.found_before_last_prose - draft_count, 0)
