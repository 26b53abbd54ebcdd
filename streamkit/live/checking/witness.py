"""What a server shows of itself during a check."""

from collections.abc import Iterator

import anyio

from streamkit.client.client import Client
from streamkit.live.checking.tape import Take, Tape
from streamkit.live.checking.tokens import PARTS, Tokenizer, tokenizer_of
from streamkit.live.evidence import Evidence
from streamkit.providers.endpoint import Endpoint
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording


class Witness:
    """Gathers what the server shows of its template and its parsers."""

    def __init__(self, endpoint: Endpoint | None, client: Client) -> None:
        self.seen, self.responses, self.shared = Evidence(), 0, 0
        self.prompt: str | None = None
        self._endpoint, self._client, self._first = endpoint, client, anyio.Lock()
        self._tokenizer: Tokenizer | None = None
        self._writes_calls = False

    async def new_tape(self) -> Tape:
        """Before the first, the server is asked what it is, and for a rendered prompt."""
        async with self._first:
            endpoint, self._endpoint = self._endpoint, None
            if endpoint and (tokenizer := await tokenizer_of(endpoint, self._client)):
                self.prompt, self._tokenizer = await tokenizer.rendered_prompt(), tokenizer
                self._writes_calls = "calls in the text" in (await self._client.profile()).history_rules
        return Tape(wants_ids=bool(self._tokenizer))

    async def examine(self, take: Take) -> None:
        """Count one response to the plain side."""
        self.responses += 1
        self.shared += take.was_played
        response = read_plainly(Recording(body=bytes(take.body), status=take.status))
        if not (take.fault or response.error) and (choice := response.choices.get(0)):
            raw = await self._tokenizer.written(bytes(take.body)) if self._tokenizer and not choice.calls else None
            self.seen.add_plain(take.request, choice, raw)

    def about_the_template(self) -> Iterator[str]:
        """A finding for each part of a conversation that the model never gets to read."""
        if self.prompt is None:
            if self._tokenizer:
                yield "The chat template was not checked: /tokenize is closed, or it refused a history with a call."
            return
        for part, word in PARTS.items():
            if word not in self.prompt:
                remedy = "Give vLLM one that keeps them, with --chat-template."
                if part == "past calls" and self._writes_calls:
                    remedy = "The model's profile writes them into the text, so send requests through streamkit."
                yield f"The chat template drops {part}: the rendered prompt lacks them. {remedy}"
