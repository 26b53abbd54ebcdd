"""Plays a response with no socket, and notes what an SDK's caller gets. LiteLLM's environment imports this too."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable
from typing import NamedTuple

import httpx

BASE_URL = "http://127.0.0.1/v1"


class Seen(NamedTuple):
    text: str = ""
    calls: tuple[tuple[str, str], ...] = ()
    """Names, with their arguments as text."""
    raised: bool = False


def playing(parts: list[bytes], status: int = 200, content_type: str = "text/event-stream") -> httpx.MockTransport:
    async def arriving() -> AsyncIterator[bytes]:
        for part in parts:
            yield part

    return httpx.MockTransport(
        lambda _: httpx.Response(status, headers={"content-type": content_type}, content=arriving())
    )


async def finish_reason(opening: Awaitable) -> str:
    """Only iterates. The reason shows that the stream was read to its end."""
    last = None
    async for chunk in await opening:
        last = chunk
    return last.choices[0].finish_reason


async def seen(opening: Awaitable) -> Seen:
    """The loop that the SDK's users write, for the first choice. It forgives missing fields."""
    text, calls = "", defaultdict(lambda: ["", ""])
    try:
        async for chunk in await opening:
            for delta in (choice.delta for choice in chunk.choices or () if choice.delta and not choice.index):
                text += delta.content or ""
                for fragment in filter(lambda fragment: fragment.function, delta.tool_calls or ()):
                    calls[fragment.index][0] += fragment.function.name or ""
                    calls[fragment.index][1] += fragment.function.arguments or ""
    except Exception:
        return Seen(raised=True)
    return Seen(text, tuple(map(tuple, calls.values())))
