"""Stages as a plain function and as an async generator: hide the reasoning, and time the first token."""

import asyncio
import time
from collections.abc import AsyncIterator

import streamkit
from streamkit import Event, Reasoning, Text, ToolCall, ToolCallDelta


def hide_reasoning(event: Event) -> list[Event]:
    return [] if isinstance(event, Reasoning) else [event]


async def time_first_token(events: AsyncIterator[Event]) -> AsyncIterator[Event]:
    """The clock starts with the first read, so it leaves out the wait for the response's headers."""
    start, waiting = time.perf_counter(), True
    async for event in events:
        if waiting and isinstance(event, Text | ToolCallDelta | ToolCall):
            waiting = False
            print(f"First token after {time.perf_counter() - start:.2f} s")
        yield event


pipeline = streamkit.default_pipeline() | hide_reasoning | time_first_token


async def slow_model() -> AsyncIterator[dict]:
    for piece in ("<think>A greeting.", "</think>", "Hello", "!"):
        await asyncio.sleep(0.05)
        yield {"choices": [{"delta": {"content": piece}}]}
    yield {"choices": [{"delta": {}, "finish_reason": "stop"}]}


async def main() -> None:
    print((await streamkit.wrap(slow_model(), pipeline=pipeline).result()).text)


if __name__ == "__main__":
    asyncio.run(main())
