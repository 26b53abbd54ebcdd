"""Finds the remedies that a server needs, by sending it the kinds of request that agents send and servers refuse."""

from contextlib import aclosing

from streamkit.drivers.libraries import library_for
from streamkit.drivers.sources import AsyncSource
from streamkit.errors import Refusal, StreamError
from streamkit.fitting import Fit, fit_for, fitted
from streamkit.jsontext import Json, load_object
from streamkit.live.report import NeededRemedy
from streamkit.providers.endpoint import Endpoint
from streamkit.request import Request
from streamkit.wire.failures import reported, upstream_error

_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
_SYSTEM = {"role": "system", "content": "Be brief."}
_USER = {"role": "user", "content": "Good morning!"}
_ANSWER = {"role": "assistant", "content": "Good morning."}
_CALL = {"id": "call_1", "type": "function", "function": {"name": "get_tide", "arguments": '{"port": "Brest"}'}}
_STEP = [
    {"role": "assistant", "content": None, "tool_calls": [_CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "High."},
]


def _tools(port: Json) -> list[Json]:
    parameters = {"type": "object", "properties": {"port": port}, "required": ["port"]}
    return [
        {"type": "function", "function": {"name": "get_tide", "description": "The tide.", "parameters": parameters}}
    ]


def _asking(*parts: Json) -> Json:
    return {"messages": [{"role": "user", "content": [{"type": "text", "text": _USER["content"]}, *parts]}]}


_TOOLS = _tools({"type": "string"})
PROBES: dict[str, Json] = {
    "tools": {"tools": _TOOLS},
    "a forced call": {"tools": _TOOLS, "tool_choice": {"type": "function", "function": {"name": "get_tide"}}},
    "an empty list of tools": {"tools": [], "tool_choice": "auto"},
    "a schema with a pattern and a large bound": {
        "tools": _tools({"type": ["string", "null"], "pattern": "[A-Z]", "maxLength": 100_000})
    },
    "a user message after a result": {"tools": _TOOLS, "messages": [_USER, *_STEP, _USER]},
    "the developer role": {"messages": [_SYSTEM | {"role": "developer"}, _USER]},
    "a later system message": {"messages": [_SYSTEM, _USER, _ANSWER, _SYSTEM, _USER]},
    "two user messages": {"messages": [_USER, _USER]},
    "an empty answer": {"messages": [_USER, _ANSWER | {"content": None}, _USER]},
    "content as parts": _asking(),
    "an image": _asking({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{_PIXEL}"}}),
    "a high effort": {"reasoning_effort": "high"},
    "OpenAI's newer fields": {"store": False, "max_tokens": None, "max_completion_tokens": 1},
    "a large token limit": {"max_tokens": 1_000_000},
}
"""Each is laid over a greeting. No answer is read past its first event."""


class Prober:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._needed: dict[str, NeededRemedy] = {}
        self.is_done = False
        """Whether the server has answered or refused every probe."""

    @property
    def needed(self) -> list[NeededRemedy]:
        """Those that turned a refusal into an answer, each with the first probe that needed it."""
        return list(self._needed.values())

    async def run(self, model: str) -> None:
        """With no name, the model is the server's only one."""
        try:
            model = model or next((entry["id"] for entry in await self._endpoint.models()), "")
            greeting = Request({"model": model, "messages": [_USER], "max_tokens": 1, "stream": True})
            if await self._refusal_of(greeting):  # then no other refusal would say anything
                return
            for kind, fields in PROBES.items():
                for fit in await self._fits_for(greeting.replace(**fields)):
                    needed = NeededRemedy(name=fit.name, request=kind, change=fit.remedy.notice, cure=fit.cure)
                    self._needed.setdefault(fit.name, needed)
            self.is_done = True
        except (StreamError, library_for(None).HTTPError):
            return  # the server cannot be reached or has stalled, and `is_done` says so
        finally:
            await self._endpoint.aclose()

    async def _fits_for(self, request: Request) -> list[Fit]:
        fits: list[Fit] = []
        while True:
            sent, _ = fitted(request, fits)
            refusal = await self._refusal_of(sent)
            if refusal is None:
                return fits
            fit = fit_for(refusal, sent, fits)
            if fit is None:
                return []
            fits.append(fit)

    async def _refusal_of(self, request: Request) -> StreamError | None:
        start = b""
        try:
            async with aclosing(AsyncSource(self._endpoint.read("chat/completions", request.body, {}))) as source:
                async for part in source.parts:
                    start += part
                    if b"\n" in start:
                        break
        except Refusal as refusal:
            return refusal
        event = start.partition(b"\n")[0].removeprefix(b"data:")
        return upstream_error(event) if reported(load_object(event.decode(errors="replace"))) else None
