"""Notices a model that goes in circles: the same call with the same result, step after step."""

from collections.abc import Iterable
from hashlib import sha256

from streamkit.agent.results import ToolResult
from streamkit.jsontext import canonical


def count_repeats(counts: dict[str, int], results: Iterable[ToolResult]) -> None:
    """Add one step's results. Equal calls within it count once, since the model had not seen their result."""
    for key in set(map(_key, results)):
        counts[key] = counts.get(key, 0) + 1


def take_repeated(counts: dict[str, int], most: int) -> list[str]:
    """The names of the tools that have reached `most`. Their counts begin again, so that the run can go on."""
    keys = [key for key, count in counts.items() if count >= most]
    for key in keys:
        del counts[key]
    return sorted({key.rpartition(" ")[0] for key in keys})


def _key(result: ToolResult) -> str:
    digest = sha256(canonical([result.call.arguments, result.content]).encode()).hexdigest()
    return f"{result.call.name} {digest[:32]}"
