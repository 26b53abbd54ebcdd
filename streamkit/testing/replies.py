"""What a scripted server says, in the shape that vLLM says it."""

import json
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from streamkit.jsontext import Json, as_dict, dump_bytes
from streamkit.wire.framing import framed

DONE = b"data: [DONE]\n\n"

_TOKEN = re.compile(r" ?\w{1,7}| ?[^\w\s]{1,2}|\s+")


def tokens(text: str) -> list[str]:
    """Pieces of about the size of a model's tokens."""
    return _TOKEN.findall(text)


def _head(kind: str) -> Json:
    return {"id": "chatcmpl-1", "object": kind, "created": 1790000000, "model": "scripted"}


def chunk(delta: Json, finish_reason: str | None = None, *, choice: int = 0, **fields: object) -> Json:
    choices = [{"index": choice, "delta": delta, "logprobs": None, "finish_reason": finish_reason, **fields}]
    return _head("chat.completion.chunk") | {"choices": choices}


def usage_chunk(prompt_tokens: int, completion_tokens: int) -> Json:
    counts = {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}
    usage = counts | {"total_tokens": prompt_tokens + completion_tokens}
    return _head("chat.completion.chunk") | {"choices": [], "usage": usage}


def event(payload: object) -> bytes:
    return framed(dump_bytes(payload))


@dataclass(frozen=True, slots=True)
class Reply:
    """One answer. It is streamed token by token, or sent whole, as the request asks."""

    text: str = ""
    """The answer's content."""
    _: KW_ONLY
    reasoning: str = ""
    """Sent before the text, in the field `reasoning`."""
    calls: Sequence[tuple[str, Json | str]] = ()
    """Names with their arguments. A string is sent as it is, so it may be broken."""
    finish_reason: str | None = None
    """By default `stop`, or `tool_calls` with calls."""
    ending: Literal["finish", "error", "eof", "drop", "hang"] = "finish"
    """What follows the tokens: a finish, an error event, the body's end, a lost connection, or silence."""
    status: int = 200
    """Any other gives an error body."""
    body: bytes | Sequence[bytes] | None = None
    """A raw body, whole or in parts, in place of the tokens and the finish."""
    headers: Sequence[tuple[str, str]] = ()
    """Names with their values, beside the content type or in its place."""
    wait: float = 0
    """Seconds before the headers."""
    pause: float = 0
    """Seconds before each part."""

    def _parts(self, request: Json) -> list[bytes]:
        if self.body is not None:
            return [self.body] if isinstance(self.body, bytes) else list(self.body)
        error = {"error": {"message": "A scripted failure.", "type": "ScriptedError", "code": 500}}
        if self.status != 200:
            return [dump_bytes({"error": error["error"] | {"code": self.status}})]
        deltas, reason = self._deltas(), self.finish_reason or ("tool_calls" if self.calls else "stop")
        usage = usage_chunk(len(str(request.get("messages"))) // 4, len(deltas) - 1)
        if not request.get("stream"):
            choice = {"index": 0, "message": self._message(), "finish_reason": reason}
            whole = dump_bytes(_head("chat.completion") | {"choices": [choice], "usage": usage["usage"]})
            return [{"finish": whole, "error": dump_bytes(error)}.get(self.ending, whole[: len(whole) // 2])]
        parts = [event(chunk(delta)) for delta in deltas]
        if self.ending == "error":
            parts += [event(error), DONE]
        elif self.ending == "finish":
            parts.append(event(chunk({}, reason)))
            if as_dict(request.get("stream_options")).get("include_usage"):
                parts.append(event(usage))
            parts.append(DONE)
        return parts

    def _headers(self, request: Json) -> list[tuple[str, str]]:
        is_stream = request.get("stream") and self.status == 200
        headers = {"content-type": "text/event-stream" if is_stream else "application/json"}
        return list((headers | {name.lower(): value for name, value in self.headers}).items())

    def _calls(self) -> list[Json]:
        functions = ({"name": n, "arguments": a if isinstance(a, str) else json.dumps(a)} for n, a in self.calls)
        return [{"id": f"call{i:05}", "type": "function", "function": f} for i, f in enumerate(functions)]

    def _deltas(self) -> list[Json]:
        deltas: list[Json] = [{"role": "assistant", "content": ""}]
        deltas += ({"reasoning": token} for token in tokens(self.reasoning))
        deltas += ({"content": token} for token in tokens(self.text))
        for index, call in enumerate(self._calls()):
            fragments = [call | {"function": {"name": call["function"]["name"]}}]
            fragments += ({"function": {"arguments": token}} for token in tokens(call["function"]["arguments"]))
            deltas += ({"tool_calls": [{"index": index, **fragment}]} for fragment in fragments)
        return deltas

    def _message(self) -> Json:
        optional = {"reasoning": self.reasoning, "tool_calls": self._calls()}
        return {"role": "assistant", "content": self.text or None} | {k: v for k, v in optional.items() if v}


def parts_of(reply: Reply, request: Json) -> list[bytes]:
    """The reads in which a server sends the reply."""
    return list(reply._parts(request))
