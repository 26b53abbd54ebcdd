"""Calls as Python. Only literals are read.

[tide(port="Brest", days=2), clock()]
```tool_code\\nprint(default_api.tide(port="Brest"))\\n```
"""

import re
from typing import Any

from streamkit.arguments.cursor import NotMine, NotYet
from streamkit.arguments.lenient import Reader
from streamkit.dialects.markup import Call, Markup, arguments_from

_KEY = re.compile(r"[\w-]*")


def _read_call(markup: Markup) -> Call:
    name = markup.name() if markup.marked else markup.declared_name()
    markup.expect("(", tight=True)
    markup.opened, start, reader = True, markup.position, Reader(markup, python=True)
    pairs: list[tuple[str, Any]] = []
    try:
        while not markup.accept(")"):
            markup.skip_space()
            key = markup.run(_KEY)
            markup.expect("=")
            pairs.append((key, reader.value()))
            if not (markup.accept(",") or markup.peek(")")):
                raise markup.mismatch()
    except NotYet as fault:
        return Call(name, "(" + markup.broken(start, reader.last_string, fault))
    return Call(name, arguments_from(pairs))


def read_list(markup: Markup) -> list[Call]:
    markup.expect("[")
    start = markup.position - 1
    calls: list[Call] = []
    while not calls or not (markup.accept("]") or (markup.marked and _breaks_off(markup))):
        markup.skip_space()
        calls.append(_read_call(markup))
        markup.accept(",")
    markup.parts.append(markup.text[start : markup.position])
    return calls


def read_call_or_list(markup: Markup) -> list[Call]:
    return read_list(markup) if markup.peek("[") else [_read_call(markup)]


def _breaks_off(markup: Markup) -> bool:
    return markup.at_end() or bool(markup.peek(*markup.closers))


def read_statements(markup: Markup) -> list[Call]:
    calls: list[Call] = []
    Reader(markup).skip_comments()
    while not calls or not _breaks_off(markup):
        markup.skip_space()
        printed = markup.accept("print(")
        calls += read_call_or_list(markup)
        if printed and not _breaks_off(markup):
            markup.expect(")")
        markup.accept(";")
        Reader(markup).skip_comments()
    return calls


def read_fence(markup: Markup) -> list[Call]:
    if not markup.skip_space():
        raise NotMine
    calls = read_statements(markup)
    markup.accept("```")
    return calls
