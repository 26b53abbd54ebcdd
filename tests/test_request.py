"""A request's JSON keeps its meaning, whichever library reads and writes it."""

import json

import pytest

from streamkit.request import Request, chat_body, sharing_tools

VALUES = {
    "text": '"\\u00e9 🙂"',
    "a long integer": "123456789012345678901234567890",
    "a small fraction": "1e-7",
    "a number past the floats": "1e400",
    "NaN, which is not null": "NaN",
    "null": "null",
    "half a surrogate pair": '"\\ud83d"',
}


@pytest.mark.parametrize("value", VALUES.values(), ids=list(VALUES))
def test_an_edited_request_keeps_its_other_values(value):
    content = f'{{"model": "a", "tools": [{{"default": {value}}}]}}'.encode()
    sent = Request(sharing_tools(chat_body(content)), content=content).replace(model="b").to_bytes()
    assert repr(json.loads(sent)) == repr(json.loads(content) | {"model": "b"})


def test_the_same_tools_are_parsed_once():
    first, second = (sharing_tools(chat_body(b'{"tools": [{"type": "function"}]}')) for _ in range(2))
    assert first["tools"] is second["tools"]
