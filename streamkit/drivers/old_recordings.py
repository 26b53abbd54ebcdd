"""Up to format 2, a recording holds new arguments as bare JSON, where a second try now brings the whole step."""

from collections.abc import Iterator

from streamkit.arguments.repair import repair
from streamkit.drivers.pumps import pump_sync
from streamkit.drivers.sources import SyncSource
from streamkit.errors import StreamError
from streamkit.events import Text, ToolCall, Usage
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.setup import Setup
from streamkit.jsontext import Json, dump, dump_bytes
from streamkit.limits import Limits
from streamkit.pipeline import Pipeline
from streamkit.request import Request
from streamkit.stages import SplitReasoning, SurfaceErrors
from streamkit.wire.chat.encode import usage_fields


def as_second_try(calls: tuple[ToolCall, ...], bodies: Iterator[str]) -> bytes:
    """The response that has each broken one of `calls` with the arguments in the next of the recorded `bodies`."""
    completion: Json = {"object": "chat.completion"}
    functions = []
    for call in (call for call in calls if call.broken):
        text, usage = next(filter(None, map(_answer_in, bodies)), ("", None))
        arguments = repair(text, None)
        functions.append({"name": call.name, "arguments": dump(arguments) if isinstance(arguments, dict) else text})
        if usage:
            completion["usage"] = usage_fields(usage)
    message = {"role": "assistant", "tool_calls": [{"type": "function", "function": each} for each in functions]}
    return dump_bytes(completion | {"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]})


def _answer_in(body: str) -> tuple[str, Usage | None] | None:
    """None for a refusal, as of the schema, after which the request was sent once more."""
    setup = Setup(Pipeline(SurfaceErrors(), SplitReasoning()), Limits(), is_sent=True, has_server=False)
    exchange = Exchange(Request(), setup)
    try:
        events = list(pump_sync(exchange, lambda _: SyncSource([body.encode()])))
    except StreamError:
        return None
    return "".join(event.text for event in events if isinstance(event, Text)), exchange.usage
