"""The two requests that are timed."""

from streamkit.jsontext import Json

TOOL = "get_weather"
PROMPTS = {
    "prose": "Describe a journey by night train in about 300 words. Use no tool.",
    "call": f"What is the weather in Lyon? Call {TOOL} to find out.",
}

_PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_FUNCTION = {"name": TOOL, "description": "Gives the weather in a city.", "parameters": _PARAMETERS}


def chat_request(kind: str, model: str, max_tokens: int, *, tools: bool = True) -> Json:
    """Prose declares the tool too, so that the pipeline looks for calls in it."""
    request: Json = {
        "model": model,
        "messages": [{"role": "user", "content": PROMPTS[kind]}],
        "max_tokens": max_tokens,
        "temperature": 0,  # so that both ways read the same answer, as far as the server allows
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    return request | {"tools": [{"type": "function", "function": _FUNCTION}]} if tools else request
