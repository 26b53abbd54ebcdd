"""CPU per chunk with no socket, beside the floor and the openai SDK: python -m benchmarks.in_memory"""

import asyncio
import logging
from functools import partial

import httpx
import msgspec
import openai

import streamkit
from benchmarks.workloads import PROSE, REQUEST, WORKLOADS, arriving, best_seconds, parts_of
from streamkit.testing.replies import DONE, tokens

BASE_URL = "http://127.0.0.1/v1"


class Delta(msgspec.Struct):
    content: str | None = None
    tool_calls: list[dict] | None = None


class Choice(msgspec.Struct):
    delta: Delta
    finish_reason: str | None = None


class Chunk(msgspec.Struct):
    id: str
    choices: list[Choice]


def playing(parts: list[bytes]) -> httpx.MockTransport:
    headers = {"content-type": "text/event-stream"}
    return httpx.MockTransport(lambda _: httpx.Response(200, headers=headers, content=arriving(parts)))


async def floor(http: httpx.AsyncClient) -> None:
    """Only splitting the events and decoding them."""
    decode, rest = msgspec.json.Decoder(Chunk).decode, b""
    async with http.stream("POST", f"{BASE_URL}/chat/completions", json=REQUEST) as response:
        async for part in response.aiter_bytes():
            *events, rest = (rest + part).split(b"\n\n")
            for event in events:
                if event != DONE[:-2]:
                    decode(event[6:])


async def wrapped(http: httpx.AsyncClient) -> None:
    async with http.stream("POST", f"{BASE_URL}/chat/completions", json=REQUEST) as response:
        async for _ in streamkit.wrap(response):
            pass


async def with_sdk(sdk: openai.AsyncOpenAI) -> None:
    async for _ in await sdk.chat.completions.create(**REQUEST):
        pass


def sdk_on(transport: object) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(api_key="none", base_url=BASE_URL, http_client=httpx.AsyncClient(transport=transport))


async def speed() -> None:
    print(
        "| Stream | Floor, µs | `wrap`, µs | openai SDK, µs | `wrap` ÷ floor | SDK ÷ `wrap` | Cost of 10x the input |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, reply in WORKLOADS.items():
        parts = parts_of(reply(25))
        http, longer = (httpx.AsyncClient(transport=playing(p)) for p in (parts, parts_of(reply(250))))
        runs = (partial(floor, http), partial(wrapped, http), partial(with_sdk, sdk_on(playing(parts))))
        times = await best_seconds(15, *runs, partial(wrapped, longer))
        low, ours, sdk, tenfold = (seconds / len(parts) * 1e6 for seconds in times)
        ratios = f"{ours / low:.1f} | {sdk / ours:.1f} | {tenfold / ours:.1f}x"
        print(f"| {name} | {low:.1f} | {ours:.1f} | {sdk:.1f} | {ratios} |")


async def transport() -> None:
    parts = parts_of(WORKLOADS["prose"](25))
    sdks = (sdk_on(playing(parts)), sdk_on(streamkit.AsyncTransport(playing(parts))))
    alone, guarded = (s / len(parts) * 1e6 for s in await best_seconds(15, *(partial(with_sdk, sdk) for sdk in sdks)))
    print(f"\nThe SDK takes {alone:.1f} µs alone and {guarded:.1f} µs on the transport: {guarded / alone - 1:+.0%}.")


def delay() -> None:
    words, delivered, held = tokens(PROSE * 3), "", []

    def source():
        for count, part in enumerate(parts_of(WORKLOADS["prose"](3))):
            yield part
            if 0 < count <= len(words):
                held.append(len("".join(words[:count]).rstrip()) - len(delivered.rstrip()))

    for piece in streamkit.wrap_sync(source(), REQUEST).text():
        delivered += piece
    print(f"\n{held.count(0) / len(held):.0%} of prose chunks leave at once; at most {max(held)} characters are held.")


if __name__ == "__main__":
    logging.disable()
    asyncio.run(speed())
    asyncio.run(transport())
    delay()
