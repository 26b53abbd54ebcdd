"""Finds the server's own words in a refusal, whatever the shape of its body."""

import json
import re
from collections.abc import Iterator

from streamkit.errors import Refusal, StreamError
from streamkit.jsontext import as_list, dump
from streamkit.request import Request

# llama.cpp answers 500 to many faults of the request. Keys, quotas, unknown models and overload have other statuses.
_ABOUT_THE_REQUEST = (400, 422, 500)
_NO_STATUS_GIVEN = 502
# llama.cpp shows a piece of the template, which may hold the words of another exception.
_TEMPLATE_EXCERPT = re.compile(r" in source:\n[^\n]*\n *\^")
# A gateway puts the server's JSON into a string of its own.
_ESCAPED_QUOTE = re.compile(r"""\\++(["'])?""")
_ESCAPED_BY_GO = re.compile(r"\\u00(26|3c|3e)")
# A quotation mark alone says nothing, since many of the servers' own sentences begin with one.
_START_OF_QUOTED_INPUT = re.compile(
    r"""\b(?:input|value|content|text|description|got|last read)["']?[:=]? ?["'`{\[]|value=""", re.IGNORECASE
)


def message_of(error: StreamError) -> str:
    """All that the server has said, or an empty string if the error is not about the request."""
    if isinstance(error, Refusal):
        is_about_request = error.http_status in _ABOUT_THE_REQUEST
    else:
        is_about_request = error.kind == "upstream" and error.status in (*_ABOUT_THE_REQUEST, _NO_STATUS_GIVEN)
    if not is_about_request:
        return ""
    try:
        message = "\n".join(_sentences(json.loads(error.original)))
    except (ValueError, RecursionError):
        message = error.original
    return _unescaped(_TEMPLATE_EXCERPT.sub("", message))


def _sentences(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _sentences(item)
    elif isinstance(value, dict) and "msg" in value and "loc" in value:  # pydantic's, whose `input` is the request's
        yield f"{value['msg']}, field: '{'.'.join(map(str, as_list(value['loc'])))}'"
    elif isinstance(value, dict):
        yield from _sentences(list(value.values()))


def _unescaped(text: str) -> str:
    text = _ESCAPED_QUOTE.sub(lambda escape: escape[1] or "\\", text)
    return _ESCAPED_BY_GO.sub(lambda escape: chr(int(escape[1], 16)), text)


def find(wording: str, message: str, sent: Request) -> re.Match[str] | None:
    """Where the server says the wording. Validation errors quote the request, and what they quote does not count."""
    match = re.search(wording, message)
    if match is None:
        return None
    may_be_quoted = _START_OF_QUOTED_INPUT.search(message, 0, match.start())
    if may_be_quoted and match[0] in _unescaped(dump(sent.body)):
        return None
    return match
