"""A streamed response as the usual client loop reads it. streamkit's own reader has no part in the score."""

import json
from dataclasses import dataclass, field

import httpx

from benchmarks.bfcl.question import Calls


@dataclass(slots=True)
class Received:
    """The fragments of a response, joined."""

    text: str = ""
    functions: dict[int, dict[str, str]] = field(default_factory=dict)
    token_ids: list[int] = field(default_factory=list)
    error: str | None = None

    @property
    def calls(self) -> Calls | None:
        """None if a program could not go on: there was an error, or arguments that are no JSON object."""
        try:
            calls = [
                (function["name"], json.loads(function["arguments"] or "{}")) for function in self.functions.values()
            ]
        except ValueError:
            return None
        usable = self.error is None and all(isinstance(arguments, dict) for _, arguments in calls)
        return [{name: arguments} for name, arguments in calls] if usable else None


def read(response: httpx.Response) -> Received:
    """The response must have been read to its end."""
    if not response.is_success:
        return Received(error=f"HTTP {response.status_code}: {response.text}")
    received = Received()
    for chunk in (json.loads(line[5:]) for line in response.content.splitlines() if line.startswith(b"data: {")):
        if chunk.get("error"):
            received.error = json.dumps(chunk["error"], ensure_ascii=False)
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            received.text += delta.get("content") or ""
            received.token_ids += choice.get("token_ids") or ()
            for fragment in delta.get("tool_calls") or ():
                function = received.functions.setdefault(fragment.get("index", 0), {"name": "", "arguments": ""})
                for key in function:
                    function[key] += fragment.get("function", {}).get(key) or ""
    return received
