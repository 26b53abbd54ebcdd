"""One try at a step, on its way through the stages."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from streamkit.errors import Failure, StreamError
from streamkit.events import Event, Extra, Finish, Notice, Reasoning, SecondTry, Text, ToolCall, ToolCallDelta, Usage
from streamkit.exchange.continuing import Seam
from streamkit.exchange.gate import Gate
from streamkit.exchange.lane import Lane, lane_for
from streamkit.exchange.sends import Send
from streamkit.jsontext import as_list
from streamkit.limits import exceeded
from streamkit.pipeline import Context, Draft
from streamkit.pipeline.chain import Chain
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.chat.reader import ChatReader
from streamkit.wire.chat.template import Chunk, ChunkTemplate

ENDING = (ToolCall, Usage, Finish, Failure, SecondTry)
"""What waits until the whole response is known to have ended well."""

OUTCOME_NOTICES = ("withheld_call", "empty_step", "broken_arguments")
"""These tell how a try has ended, so they wait too: they are untrue if a second try takes its place."""

_STREAMED = frozenset({Text, Reasoning, Extra, ToolCallDelta})
"""What nearly every chunk gives. To know these by their type spares each several `isinstance` calls."""


class Attempt:
    """It reads one response, or several where the request had to be sent again or the answer continued.

    The stages see all of that as one stream.
    """

    def __init__(self, context: Context, envelope: Envelope, gate: Gate, *, is_held: bool = False) -> None:
        self.request = context.request
        """As the stages have prepared it, and before it is fitted to the server."""
        self.is_held = is_held
        """Whether nothing of it may leave before it is judged, as for a second try after a first that has spoken."""
        self.held: list[Event] = []
        """What has come out of the stages and may not leave yet."""
        self.done = False
        """Whether the response needs no more input."""
        self.error: StreamError | None = None
        self.send: Send
        self.draft: Draft
        """The first choice as the stages have reviewed it, once the try has ended."""
        self._context, self._envelope, self._gate, self._deliver = context, envelope, gate, gate.take
        self.lane: Lane | None = None
        """Each read is offered to it first."""
        self._holds_all = is_held
        self._room = context.limits.held_size
        self._chains: dict[int, Chain] = {}

    def begin(self) -> None:
        """Begin the stages now, so that one can refuse the request. Otherwise they begin with the response."""
        self._chain(0)

    def expect(self, send: Send, seam: Seam | None = None) -> None:
        """Get ready for the response to `send`, which is a continuation if there is a `seam`."""
        self.send, self.done, self.error = send, False, None
        self._reader = ChatReader(send.request, self._context.limits, self._envelope)
        self._seam = seam
        self._shown_ids: list[int] = []
        # A further response's chunks bear another id and a second role, so none can leave as it came.
        self._keeps_bytes = send.is_first and not self._envelope.head
        self._is_plain = self._keeps_bytes and not self._holds_all

    # Reading

    def read(self, data: bytes) -> Sequence[Any]:
        """For what the `lane` has not taken. Most often that is one chunk, which is like the last but for its text."""
        template = self._reader.template
        try:
            like_last = template and template.read(data)
            if not (template and like_last):
                return self._read_afresh(data)
            given, original = like_last
            if len(given) > 1 or not self._is_plain:
                return self._through_stages((like_last,))
            if self.lane:
                self.close_lane()
            event = given[0]
            events = self._chains[event.choice].push(event)
        except StreamError as error:
            self.abort(error)
            return self._deliver([], b"")
        if events != given:
            return self._deliver(events and self._leaving(events), b"")
        items = self._deliver(events, original)
        if type(event) is Text or type(event) is Reasoning:
            self._open_lane(template, event)
        return items

    def _open_lane(self, template: ChunkTemplate, last: Event) -> None:
        passage = self._chains[last.choice].passage(type(last), self._gate.room_for_a_lane(last.choice))
        self.lane = passage and lane_for(template, passage, self._gate.output)

    def close_lane(self) -> None:
        """The stages and the gate catch up with what has left."""
        passed = self.lane and self.lane.close()
        self.lane = None
        if not passed:
            return
        self._gate.record(passed)
        if self._chains[passed.choice].push(passed) != [passed]:
            raise RuntimeError("A stage has changed text that it said it would let pass. Correct its _passage.")

    def _read_afresh(self, data: bytes) -> Sequence[Any]:
        """Under load a read holds several chunks, and each is as likely to be like the last."""
        reads = self._reader.split(data)
        if len(reads) == 1:
            return self._through_stages(self._reader.read(reads[0]))
        items: list[Any] = []
        for read in reads:
            passed = self.lane.read(read) if self.lane else None
            items += self.read(read) if passed is None else passed
            if self.done:
                break
        return items

    def read_end(self, error: StreamError | None) -> Sequence[Any]:
        """The body has ended, or reading it has failed."""
        self.close_lane()
        items = () if self.done else self._through_stages(self._reader.read_end())
        has_only_broken_off = self.error is not None and self.error.kind == "incomplete"
        if error and (not self.done or has_only_broken_off):
            self.error = error
        if not (self.error or self.was_ended_by_stage):
            self.error = self._reader.decoder.failure(None)
        return items

    def abort(self, error: StreamError) -> None:
        self.done, self.error = True, self.error or error

    def abandon(self) -> None:
        """The try will not be read to its end."""
        self.close_lane()
        for chain in self._chains.values():
            chain.release()

    def _through_stages(self, chunks: Iterable[Chunk]) -> Sequence[Any]:
        if self.lane:
            self.close_lane()
        items: list[Any] = []
        try:
            for given, original in chunks:
                events: list[Event] = []
                for event in self._seam.joined(given) if self._seam else given:
                    if type(event) is Extra and len(self._shown_ids) < self._room:
                        self._shown_ids += as_list(event.choice_fields.get("token_ids"))
                    events += self._chain(event.choice).push(event)
                events = self._leaving(events)
                is_unchanged = self._keeps_bytes and events == given
                items += self._deliver(events, original if is_unchanged else b"")
                if self.done:
                    return items
        except StreamError as error:
            self.abort(error)
        self.done |= self._reader.done
        return items or self._deliver([], b"")

    def _leaving(self, events: list[Event]) -> list[Event]:
        """In mid-stream, a stage may also fail the response or end its choice."""
        leaving = []
        for event in events:
            if type(event) in _STREAMED and not self._holds_all:
                leaving.append(event)
            elif type(event) is Failure:
                self.abort(event.error)
            elif type(event) is Finish:
                finished = sum(chain.has_finished for chain in self._chains.values())
                self.done |= finished >= self.request.choices
            elif not self._hold(event):
                leaving.append(event)
        return leaving

    def _hold(self, event: Event) -> bool:
        tells_outcome = isinstance(event, Notice) and event.kind in OUTCOME_NOTICES
        if not (self._holds_all or tells_outcome or isinstance(event, ENDING)):
            return False
        self.held.append(event)
        if isinstance(event, SecondTry):
            self._holds_all, self._is_plain = True, False
        self._room -= len(getattr(event, "text", " "))
        if self._room < 0:
            self.abort(exceeded(self._context.limits, "held_size"))
        return True

    def _chain(self, choice: int) -> Chain:
        if choice not in self._chains:
            self._chains[choice] = Chain(replace(self._context, choice=choice))
        return self._chains[choice]

    # What has arrived

    @property
    def is_whole(self) -> bool:
        """Whether the server has ended the response by itself."""
        return self._reader.done and not self.error

    @property
    def was_ended_by_stage(self) -> bool:
        return any(chain.has_finished for chain in self._chains.values())

    @property
    def error_is_reported(self) -> bool:
        """Whether the server has sent the error inside its response, as opposed to a stage that found it."""
        return self._reader.decoder.has_reported_error

    @property
    def written(self) -> str | None:
        """The answer as the server has sent it, before any stage. None if it was too long to keep."""
        if 0 not in self._chains:
            return ""
        texts = self._chains[0].texts
        return texts.text_at(0) if texts.is_whole else None

    @property
    def has_begun_a_call(self) -> bool:
        return self._reader.decoder.has_calls

    @property
    def has_finish_reason(self) -> bool:
        return self._reader.decoder.has_finish_reason

    @property
    def is_blank(self) -> bool:
        """Whether the model has written nothing at all so far."""
        drafts = [chain.draft for chain in self._chains.values()]
        has_other = any(draft.has_reasoned or draft.other_output for draft in drafts)
        has_text = any(chain.texts.text_at(0) for chain in self._chains.values())
        return not (has_other or has_text or self.has_begun_a_call)

    @property
    def token_ids(self) -> list[int]:
        """Those of the whole try. A continuation has only the ids of its own part, which are of no use."""
        return [] if self._seam else self._reader.hidden_ids or self._shown_ids

    # The end

    def last_events(self) -> dict[int, list[Event]]:
        """Each choice's calls and usage, and then `Finish` or `Failure`, before any stage has seen them."""
        endings = self._reader.decoder.ending(self.error)
        if self._seam and not self.error:
            endings[0][:0] = self._seam.rest()
        return endings

    def end(self, endings: dict[int, list[Event]], earlier: "Attempt | None", **known: object) -> list[Event]:
        """End the stages, which review the step, and give the last of what may leave."""
        events: list[Event] = []
        failure: Failure | None = None
        for choice, last_events in endings.items():
            chain = self._chain(choice)
            if failure:  # One failed choice fails all.
                last_events[-1] = failure.replace(choice=choice)
            elif chain.has_finished and not self.error:  # The server did not get to end it.
                last_events[-1] = Finish("stop", choice=choice)
            events += chain.end(last_events, earlier.first_chain if earlier else None, **known)
            if isinstance(events[-1], Failure):
                failure = events[-1]
        self.draft = self._chain(min(endings)).draft
        self.error = failure.error if failure else None
        return [event for event in events if not self._hold(event)]

    @property
    def first_chain(self) -> Chain:
        return self._chain(0)

    @property
    def text_that_left(self) -> str:
        """Once the try has ended."""
        waiting = sum(len(event.text) for event in self.held if isinstance(event, Text))
        text = self.draft.text + self.draft.faulty_text
        return text[: max(len(text) - waiting, 0)]

    def fail(self, error: StreamError) -> None:
        """End the try in `error` after all. Its held text goes, since that would leave before the error's status."""
        self.held = [event for event in self.held if not isinstance(event, Text | Finish | Failure)]
        self.held.append(Failure(error))
        self.error = error
