"""What a client without streamkit makes of a response. It follows the openai SDK's iterator, and mends nothing."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile

from streamkit.errors import StreamError
from streamkit.jsontext import Json, as_dict, as_list, as_str, dump, load_object
from streamkit.limits import Limits
from streamkit.wire.chat.decode import chunks_in
from streamkit.wire.framing import DONE, Framer, UnendedPayload
from streamkit.wire.recording import Recording


@dataclass(slots=True)
class PlainCall:
    name: str = ""
    arguments: str = ""

    @property
    def is_valid(self) -> bool:
        return load_object(self.arguments) is not None


@dataclass(slots=True)
class PlainChoice:
    text: str = ""
    reasoning: str = ""
    calls: dict[str, PlainCall] = field(default_factory=dict)
    finish_reason: str | None = None

    def add(self, choice: Json) -> None:
        delta = as_dict(choice.get("delta") or choice.get("message"))
        content = delta.get("content") or ""
        self.text += content if isinstance(content, str) else dump(content)
        self.reasoning += as_str(delta.get("reasoning") or delta.get("reasoning_content"))
        self.finish_reason = as_str(choice.get("finish_reason")) or self.finish_reason
        for place, fragment in enumerate(map(as_dict, as_list(delta.get("tool_calls")))):
            call = self.calls.setdefault(str(fragment.get("index", place)), PlainCall())
            function = as_dict(fragment.get("function"))
            arguments = function.get("arguments") or ""
            call.name += as_str(function.get("name"))
            call.arguments += arguments if isinstance(arguments, str) else dump(arguments)


@dataclass(slots=True)
class PlainResponse:
    choices: dict[int, PlainChoice] = field(default_factory=dict)
    error: str | None = None
    """What the client raises."""

    def add(self, chunk: Json) -> bool:
        """False when the client stops reading."""
        if error := chunk.get("error"):
            self.error = as_str(as_dict(error).get("message")) or "An error occurred during streaming"
            return False
        for choice in map(as_dict, as_list(chunk.get("choices"))):
            index = index if isinstance(index := choice.get("index"), int) else 0
            self.choices.setdefault(index, PlainChoice()).add(choice)
        return True


def read_plainly(recording: Recording) -> PlainResponse:
    if not 200 <= recording.status < 300:
        return PlainResponse(error=f"HTTP {recording.status}")
    response = PlainResponse(error="Connection error" if recording.connection_lost else None)
    framer = Framer(Limits())
    payloads: list[bytes] = []
    with suppress(StreamError):  # the SDK skips what is no event
        for part in (framer.feed(recording.body), framer.end()):
            payloads += part
    for payload in takewhile(lambda payload: not payload.startswith(DONE), payloads):
        try:
            chunks = chunks_in(json.loads(payload))
        except (ValueError, RecursionError):
            response.error = response.error if isinstance(payload, UnendedPayload) else "JSONDecodeError"
            break
        if not all(response.add(as_dict(chunk)) for chunk in chunks):
            break
    return response
