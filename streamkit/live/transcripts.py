"""What was said in a run that failed."""

from collections.abc import Iterator

from msgspec import Struct

from streamkit.jsontext import Json, as_dict, as_list, as_str
from streamkit.request import text_of


class FailedRun(Struct, kw_only=True):
    """A run's transcript, with what was wrong with it."""

    failures: list[str]
    messages: list[Json]
    """From the instructions on. After an error, the last one is what had arrived of its step."""
    error: str | None = None
    unread: str = ""
    """What the error was about, such as a call that was cut."""

    def lines(self) -> Iterator[tuple[str, str]]:
        """Who did what, with the words."""
        for message in self.messages:
            role = as_str(message.get("role"))
            if thought := as_str(message.get("reasoning") or message.get("reasoning_content")):
                yield f"{role} thinks", thought
            calls = [as_dict(as_dict(call).get("function")) for call in as_list(message.get("tool_calls"))]
            if (text := text_of(message)) or not calls:
                yield role, text
            yield from ((f"{role} calls", f"{call.get('name')} {call.get('arguments')}") for call in calls)
        if self.unread:
            yield "not delivered", self.unread
        if self.error:
            yield "error", self.error
