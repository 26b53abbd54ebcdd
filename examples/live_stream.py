"""Wrap a live stream from a server whose tool parser is off, so that the model's call arrives as text.

pip install openai
python examples/live_stream.py http://localhost:11434/v1 smollm2-1.7b
"""

import asyncio
import json
import os
import sys

from openai import AsyncOpenAI

import streamkit

WEATHER = {
    "name": "get_weather",
    "description": "Get the weather in a city",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
MESSAGES = [
    {"role": "system", "content": f"You can call these tools:\n<tools>{json.dumps([WEATHER])}</tools>"},
    # A small model needs to see one call before it writes one.
    {"role": "user", "content": "What is the weather in Oslo?"},
    {"role": "assistant", "content": '<tool_call>{"name": "get_weather", "arguments": {"city": "Oslo"}}</tool_call>'},
    {"role": "user", "content": "What is the weather in Lyon?"},
]


async def main(base_url: str, model: str) -> None:
    request = {"model": model, "messages": MESSAGES, "temperature": 0, "max_tokens": 100}
    async with AsyncOpenAI(base_url=base_url, api_key=os.environ.get("API_KEY", "none")) as client:
        stream = await client.chat.completions.create(**request, stream=True)
        # The server was not sent the tools, so streamkit must be told which calls count.
        declared = request | {"tools": [{"type": "function", "function": WEATHER}]}
        async with streamkit.wrap(stream, declared) as events:
            async for event in events:
                match event:
                    case streamkit.Text(text):
                        print(text, end="", flush=True)
                    case streamkit.Notice(kind=kind, original=original):
                        print(f"\nNotice {kind}: {original!r}")
                    case streamkit.ToolCall(name=name, arguments=arguments):
                        print(f"ToolCall {name}: {arguments}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
