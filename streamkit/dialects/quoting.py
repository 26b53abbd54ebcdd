"""Tells a call that the model is making from one that it copies out of a page."""

import re
from functools import cached_property

from streamkit.jsontext import rejoin
from streamkit.request import Request

# A page often arrives as JSON, with its quotes and line ends escaped.
_LAYOUT = re.compile(r"(?:\s|\\++[nrt]?)++")
_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_SPECIAL_TOKEN = re.compile(r"<\|[^<>]*>|<[^<>]*\|>|<escape>|\[(?:TOOL_CALLS|ARGS|CALL_ID)\]")


def _squash(text: str) -> str:
    characters = _UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
    return _LAYOUT.sub("", rejoin(characters))


class Quotes:
    def __init__(self, request: Request) -> None:
        self._request = request

    def __contains__(self, markup: str) -> bool:
        return _squash(markup) in self._sources

    @cached_property
    def _sources(self) -> str:
        """The server may strip the model's copy of its special tokens, so both forms count."""
        text = _squash(self._request.foreign_text)
        return f"{text}\0{_SPECIAL_TOKEN.sub('', text)}"
