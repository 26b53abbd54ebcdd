"""What a tool gives back, and the text that the model gets for it."""

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import msgspec

from streamkit.events import Event, ToolCall
from streamkit.jsontext import rejoin

_MOST_ITEMS = 100_000
_BYTES = (bytes, bytearray, memoryview)


class ToolResult(Event, frozen=True):
    """What goes back to the model for a call."""

    call: ToolCall
    """The call that it answers."""
    content: str
    """The result as text, at its full length. The model may get it without its middle."""
    failed: bool = False
    """Whether that text reports a failure, in place of the tool's result."""


def as_text(result: object) -> str:
    """Text and bytes as they read, and all else as JSON."""
    if isinstance(result, str | bytes | bytearray | memoryview):
        return result if isinstance(result, str) else str(_readable(result))
    plain = msgspec.to_builtins(result, builtin_types=_BYTES, enc_hook=_plain)
    return msgspec.json.encode(_readable(plain)).decode()


def _plain(value: Any) -> object:
    """For the types that msgspec does not know."""
    if hasattr(value, "model_validate_json"):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, AsyncIterator):
        raise TypeError("The tool gave an async iterator, which was not read. It should return a list.")
    if not isinstance(value, Iterator):
        if not isinstance(value, Iterable) or _prints_itself(value):
            return str(value)
        if _is_named_row(value):
            return dict(value)
    if len(items := list(islice(value, _MOST_ITEMS + 1))) > _MOST_ITEMS:  # it may have no end
        raise ValueError(f"The tool gave more than {_MOST_ITEMS:,} items. Have it return fewer.")
    return items


def _prints_itself(value: object) -> bool:
    """An IP network or a lazy translation is not meant as its items, nor a data frame as its columns' names."""
    return type(value).__str__ is not object.__str__ or hasattr(value, "__array__")


def _is_named_row(value: Any) -> bool:
    """A join may give two columns one name, and an object would lose one of them."""
    if not (hasattr(value, "keys") and hasattr(value, "__getitem__")):
        return False
    return len(names := list(value.keys())) == len(set(names))


def _readable(value: object) -> object:
    """msgspec would write bytes as base64, and refuse the half surrogates of a file name that is not UTF-8."""
    if isinstance(value, _BYTES):
        return bytes(value).decode(errors="backslashreplace")
    if isinstance(value, dict):
        return {_readable(key): _readable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_readable(item) for item in value]
    return rejoin(value) if isinstance(value, str) else value
