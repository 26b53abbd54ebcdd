"""One response's bytes to events, each chunk's with the bytes that can leave in their place."""

import time
from array import array
from collections.abc import Iterable, Iterator

from streamkit.errors import stalled
from streamkit.events import Event
from streamkit.limits import Limits
from streamkit.request import Request
from streamkit.wire.chat.decode import Decoder
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.chat.strict import is_strict
from streamkit.wire.chat.template import Chunk, ChunkTemplate, IdsTemplate
from streamkit.wire.chat.token_ids import NO_IDS, PromptIdsFilter, without_ids
from streamkit.wire.framing import Framer, chunkwise, framed


class ChatReader:
    def __init__(self, request: Request, limits: Limits, envelope: Envelope) -> None:
        self.done = False
        """Whether the response has said that it is over."""
        self.template: ChunkTemplate | None = None
        """It reads the last chunk again, with other text, which is what most reads are."""
        self.decoder = Decoder(request, limits, envelope)
        self._framer = Framer(limits)
        self._limits = limits
        self._quiet_since = 0.0
        self._hidden_ids = array("I") if request.hides_token_ids else None
        self._prompt_ids = PromptIdsFilter() if request.hides_token_ids else None

    def split(self, data: bytes) -> list[bytes]:
        """A read that is not like the last chunk, as one read for each chunk in it."""
        return chunkwise(self._prompt_ids.filtered(data) if self._prompt_ids else data)

    def read(self, data: bytes) -> Iterable[Chunk]:
        """For what the `template` cannot read. The iteration may raise `StreamError`."""
        self.template = None
        payload = self._framer.lone_payload(data)
        if payload is None:
            return self._chunks(self._framer.feed(data))
        if self._hidden_ids is not None:
            payload = self._without_ids(payload)
            data = framed(payload)
        events = self.decoder.decode_plain(payload)
        if events is None:
            return self._chunks((payload,))
        self._quiet_since = 0.0
        if events:
            self._take_as_template(data, events)
        return ((events, data if self._can_leave(payload, events) else b""),)

    def read_end(self) -> Iterable[Chunk]:
        return self._chunks(self._framer.end())

    @property
    def hidden_ids(self) -> list[int]:
        """The ids of the generated tokens, if they were taken out of the chunks."""
        return self._hidden_ids.tolist() if self._hidden_ids else []

    def _without_ids(self, payload: bytes) -> bytes:
        if self._hidden_ids is None:
            return payload
        del self._hidden_ids[self._limits.held_size :]  # too few are not used
        return type(payload)(without_ids(payload, self._hidden_ids))

    def _can_leave(self, payload: bytes, events: list[Event]) -> bool:
        """Asked for ids, the server also sends a chunk for each token that its parser holds back."""
        says_something = self._hidden_ids is None or bool(events) or b'"role"' in payload
        return self.decoder.verbatim and says_something and is_strict(payload)

    def _take_as_template(self, data: bytes, events: list[Event]) -> None:
        """The events are those of a plain chunk: perhaps one piece of text, and then perhaps its ids."""
        gap = self.decoder.gap_for(events[0])
        around = gap and gap.around(data)
        if not (gap and around):
            return
        head, tail = around
        gap = gap._replace(can_leave=gap.can_leave and is_strict(data))
        if self._hidden_ids is None and len(events) == 1:
            self.template = ChunkTemplate(head, tail, gap, self._limits)
        elif NO_IDS in (tail := without_ids(tail)):
            self.template = IdsTemplate(head, tail, gap, self._limits, self._hidden_ids)

    def _chunks(self, payloads: Iterable[bytes]) -> Iterator[Chunk]:
        decoder, pings, count = self.decoder, self.decoder.pings, 0
        for payload in payloads:
            count += 1
            payload = self._without_ids(payload)
            events = decoder.decode(payload)
            yield events, framed(payload) if self._can_leave(payload, events) else b""
            if decoder.error:
                raise decoder.error
            if decoder.done:
                self.done = True
                break
        if count > decoder.pings - pings:
            self._quiet_since = 0.0
        else:
            self._watch_clock()

    def _watch_clock(self) -> None:
        """Keep-alives reset the read timeout, so only the clock can show a stall behind them."""
        now = time.monotonic()
        self._quiet_since = self._quiet_since or now
        if now - self._quiet_since > self._limits.idle_timeout:
            raise stalled(f"The server has sent only keep-alives for {self._limits.idle_timeout:g} s.")
