"""The readers that are timed. Each reads a whole response, and gives its finish reason."""

from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

import httpx
import httpx2
import json_repair
import msgspec
import openai

import streamkit
from benchmarks.playback import BASE_URL, finish_reason, playing
from streamkit.testing.replies import DONE

Reader = Callable[[], Awaitable[str]]

URL = f"{BASE_URL}/chat/completions"
STAGES = {type(stage).__name__: stage for stage in streamkit.default_pipeline().stages}
GROWING = ("floor", "streamkit", "json_repair")
"""Those that also read streams of ten times the size."""


class Delta(msgspec.Struct):
    content: str | None = None
    tool_calls: list[dict] | None = None


class Choice(msgspec.Struct):
    delta: Delta
    finish_reason: str | None = None


class Chunk(msgspec.Struct):
    id: str
    choices: list[Choice]


def floor(transport: httpx.AsyncBaseTransport, request: dict, *, repair: bool = False) -> Reader:
    """Only splits the events and decodes them. To `repair`, it also joins the arguments for json_repair."""
    http, decode, done = httpx.AsyncClient(transport=transport), msgspec.json.Decoder(Chunk).decode, DONE.strip()

    async def read() -> str:
        rest, arguments = b"", []
        async with http.stream("POST", URL, json=request) as response:
            async for part in response.aiter_bytes():
                *events, rest = (rest + part).split(b"\n\n")
                for event in events:
                    if event != done:
                        chunk = decode(event[6:])
                        if repair and (calls := chunk.choices[0].delta.tool_calls):
                            arguments.append(calls[0]["function"].get("arguments", ""))
        if repair:
            assert json_repair.loads("".join(arguments), stream_stable=True)["content"]
        return chunk.choices[0].finish_reason

    return read


def wrapped(transport: httpx.AsyncBaseTransport, request: dict, pipeline: object = None) -> Reader:
    http = httpx.AsyncClient(transport=transport)

    async def read() -> str:
        async with http.stream("POST", URL, json=request) as response:
            async for event in streamkit.wrap(response, pipeline=pipeline, client=http):
                last = event
        return last.reason

    return read


def sdk_on(transport: httpx.AsyncBaseTransport) -> openai.AsyncOpenAI:
    http = httpx.AsyncClient(transport=transport)
    return openai.AsyncOpenAI(api_key="none", base_url=BASE_URL, http_client=http, max_retries=0)


def sdk(transport: httpx.AsyncBaseTransport, request: dict) -> Reader:
    create = sdk_on(transport).chat.completions.create
    return lambda: finish_reason(create(**request))


def recipe(parts: list[bytes], request: dict, make_client: Callable[..., httpx2.Client]) -> Reader:
    """The README's first recipe: the sync SDK, on the HTTP client that it comes with."""
    headers = {"content-type": "text/event-stream"}
    http = make_client(
        transport=httpx2.MockTransport(lambda _: httpx2.Response(200, headers=headers, content=iter(parts)))
    )
    create = openai.OpenAI(api_key="none", base_url=BASE_URL, http_client=http, max_retries=0).chat.completions.create

    async def read() -> str:
        return deque(create(**request), maxlen=1)[0].choices[0].finish_reason

    return read


def _played(reader: Callable[..., Reader], **options: object) -> Callable[[list[bytes], dict], Reader]:
    return lambda parts, request: reader(playing(parts), request, **options)


CONTENDERS: dict[str, Callable[[list[bytes], dict], Reader]] = {
    "floor": _played(floor),
    "streamkit": _played(wrapped),
    "openai SDK": _played(sdk),
    "recipe without streamkit": partial(recipe, make_client=httpx2.Client),
    "recipe": partial(recipe, make_client=streamkit.http_client),
    "json_repair": _played(floor, repair=True),
    "no stage": _played(wrapped, pipeline=streamkit.Pipeline()),
    **{name: _played(wrapped, pipeline=stage) for name, stage in STAGES.items()},
}
