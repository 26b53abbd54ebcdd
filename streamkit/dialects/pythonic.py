"""Calls as Python: Llama 3.2 and 4, Gemma 3, and Gemini's `tool_code` fence. Only literals are read.

[tide(port="Brest", days=2), clock()]
```tool_code\\nprint(default_api.tide(port="Brest"))\\n```
"""

import re

from streamkit.arguments.cursor import NotMine, NotYet
from streamkit.arguments.lenient import Reader, put
from streamkit.dialects.dialect import Call, Dialect, Unmarked
from streamkit.dialects.markup import Markup
from streamkit.jsontext import Json

_KEY = re.compile(r"[\w-]*")


def _read_call(markup: Markup) -> Call:
    name = markup.name() if markup.marked else markup.declared_name()
    markup.expect("(", tight=True)
    markup.opened, start, reader = True, markup.position, Reader(markup, python=True)
    arguments: Json = {}
    try:
        while not markup.accept(")"):
            markup.skip_space()
            key = markup.run(_KEY)
            markup.expect("=")
            put(arguments, key, reader.value())
            if not (markup.accept(",") or markup.peek(")")):
                raise markup.mismatch()
    except NotYet as fault:
        return Call(name, "(" + markup.broken(start, reader.last_string, fault))
    return Call(name, arguments)


def _read_list(markup: Markup) -> list[Call]:
    markup.expect("[")
    calls: list[Call] = []
    while not calls or not (markup.accept("]") or (markup.marked and _breaks_off(markup))):
        markup.skip_space()
        calls.append(_read_call(markup))
        markup.accept(",")
    return calls


def _breaks_off(markup: Markup) -> bool:
    return markup.at_end() or bool(markup.peek(*markup.dialect.closers))


def _read_statements(markup: Markup) -> list[Call]:
    calls: list[Call] = []
    Reader(markup).skip_comments()
    while not calls or not _breaks_off(markup):
        markup.skip_space()
        printed = markup.accept("print(")
        calls += _read_list(markup) if markup.peek("[") else [_read_call(markup)]
        if printed and not _breaks_off(markup):
            markup.expect(")")
        markup.accept(";")
        Reader(markup).skip_comments()
    return calls


def _read_fence(markup: Markup) -> list[Call]:
    if not markup.skip_space():
        raise NotMine
    calls = _read_statements(markup)
    markup.accept("```")
    return calls


def _read_tagged(markup: Markup) -> list[Call]:
    return _read_list(markup) if markup.peek("[") else [_read_call(markup)]


DIALECTS = (
    Dialect("pythonic", ("<|python_start|>", "<|python_tag|>"), _read_tagged, closers=("<|python_end|>",)),
    Dialect("tool_code", ("```tool_code",), _read_fence, closers=("```",)),
    Unmarked("pythonic", ("[",), _read_list),
)
