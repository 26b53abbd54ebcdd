"""Drops text that only says the turn's previous step again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from streamkit.dialects.characters import FULL_STOPS
from streamkit.errors import Failure
from streamkit.events import Event, Finish, Notice, Text, ToolCall
from streamkit.limits import exceeded
from streamkit.pipeline.stage import Context, Output, RoutedStage

_SENTENCE_END = re.compile(rf"[{FULL_STOPS}…][^\w,;:]*\Z")
# White space may differ, but not so that words do: "now here" is not "nowhere".
_LAYOUT = re.compile(r"(?<![^\W_]) | (?![^\W_])")
_CLOSING = ".,;:!?)]/"
_RUN = re.compile(r"\s+|\S+")


def _without_layout(text: str) -> str:
    return _LAYOUT.sub("", " ".join(text.split()))


@dataclass(kw_only=True)
class DropRepeatedText(RoutedStage):
    """Drops each copy of the previous step's text that this step begins with."""

    whole: bool | None = None
    """Whether a step that is only a repeat loses its text. By default it does in `wrap`, but not under a
    framework, which would take the empty text for the answer."""

    def begin(self, context: Context) -> None:
        self._context = context
        self._verbatim = context.request.previous_text.strip()
        self._previous = _without_layout(self._verbatim)
        self._is_sentence = bool(_SENTENCE_END.search(self._previous[-16:]))
        self._handlers = {}
        if self._previous:
            self._handlers = {Text: self._same_text, ToolCall: self._call, Finish: self._end, Failure: self._end}
        self._copies: list[str] = []  # the whole copies, which will be dropped
        self._held: list[str] = []  # the copy that is being written
        self._matched = 0  # how much of `_previous` that copy has reached
        self._same = 0  # how much of `_verbatim` has come exactly, and is not yet in `_held`
        self._gap = ""  # the white space since the last word: nothing, a space or a line end
        self._size = 0
        self._has_calls = False

    def _call(self, call: ToolCall) -> Event:
        self._has_calls = True
        return call

    def _same_text(self, event: Text) -> Output:
        """Most repeats are exact, and then there is nothing to keep but a count."""
        text = event.text
        if self._verbatim.startswith(text, self._same, self._context.limits.held_size):
            self._same += len(text)
            return []
        if self._same or not text[:1].isspace():
            self._hold_same()
            self._route(Text, self._text)
            return self._text(event)
        # White space that opens the step is held, and an exact repeat may still follow it.
        rest = text.lstrip()
        failure = self._text(Text(text.removesuffix(rest)))
        return failure or self._same_text(event.replace(text=rest))

    def _hold_same(self) -> None:
        """Catch up with the state that `_follow` would have reached."""
        same = self._verbatim[: self._same]
        self._same = 0
        words = same.rstrip()
        if words:
            self._held.append(words)
            self._matched = len(self._previous if words == self._verbatim else _without_layout(words))
            self._gap = ""
            self._size += len(same)
            self._follow(same[len(words) :])

    def _text(self, event: Text) -> Output:
        end = self._follow(event.text)
        if end is not None:
            events = list(self._release(event.text[end:]))
            return event if events == [event] else events
        self._size += len(event.text)
        limits = self._context.limits
        return Failure(exceeded(limits, "held_size")) if self._size > limits.held_size else []

    def _follow(self, text: str) -> int | None:
        """Hold the text for as long as it repeats. Gives the place where it stops doing so."""
        previous = self._previous
        for run in _RUN.finditer(text):
            position, end = run.span()
            if text[position].isspace():
                self._held.append(run[0])
                if "\n" in run[0]:
                    self._gap = "\n"
                elif not self._gap:
                    self._gap = " "
                continue
            while position < end:
                if self._matched == len(previous) and not self._begin_copy(text[position]):
                    return position
                if self._gap and self._matched and previous[self._matched - 1].isalnum() and text[position].isalnum():
                    # Between two words, the previous text must have had white space too.
                    if previous[self._matched] != " ":
                        return position
                    self._matched += 1
                piece = text[position : min(end, position + len(previous) - self._matched)]
                if not previous.startswith(piece, self._matched):
                    return position
                self._held.append(piece)
                self._matched += len(piece)
                self._gap = ""
                position += len(piece)
        return None

    def _begin_copy(self, character: str) -> bool:
        """A whole copy has been said, and `character` follows. False if that only makes its last word longer."""
        extends_a_name = self._previous[-1] == "." and (character.islower() or character.isdigit())  # as in "a.py"
        opens_sentence = self._gap or not (extends_a_name or character in _CLOSING)
        if self._gap == "\n" or (self._is_sentence and opens_sentence):
            self._copies += self._held
            self._held.clear()
        elif not self._gap:
            return False
        self._matched = 0
        return True

    def _release(self, rest: str = "") -> Iterator[Event]:
        self._route(Text, None)
        if self._copies:
            yield Notice(
                "repeated_text",
                "The step repeated the previous step's text, which was dropped. No action is needed.",
                "".join(self._copies),
            )
        text = "".join(self._held) + rest
        if text:
            yield Text(text, choice=self._context.choice)

    def _end(self, last: Finish | Failure) -> Iterator[Event]:
        if Text in self._handlers:
            self._hold_same()
            if self._matched == len(self._previous):
                yield from self._whole_repeat()
            yield from self._release()
        yield last

    def _whole_repeat(self) -> Iterator[Event]:
        said = self._copies + self._held
        drops_whole = self.whole
        if drops_whole is None:
            drops_whole = not self._context.for_framework
        if self._has_calls or drops_whole:
            self._copies, self._held = said, []
        else:
            self._copies, self._held = [], said
            yield Notice(
                "repeated_step",
                "The step only repeats the previous step's text, which was kept. Check that it answers the question.",
                "".join(said),
            )
