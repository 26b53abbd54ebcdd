"""Calls as Python. Only literals are read, and nothing is run.

[tide(port="Brest", days=2), clock()]
```tool_code\\nprint(default_api.tide(port="Brest"))\\n```
"""

import re

from streamkit.arguments.cursor import NotMine, NotYet
from streamkit.arguments.lenient import Reader
from streamkit.dialects.markup import Call, Markup, Pairs, arguments_from

_KEY = re.compile(r"[\w-]*")


def read_list(markup: Markup) -> list[Call]:
    """Read calls in square brackets. After a marker, the closing bracket may be missing."""
    markup.expect("[")
    start = markup.position - 1
    calls = []
    while True:
        markup.skip_space()
        calls.append(_read_call(markup))
        markup.accept(",")
        if markup.accept("]") or (markup.marked and _breaks_off(markup)):
            break
    markup.parts.append(markup.text[start : markup.position])
    return calls


def read_call_or_list(markup: Markup) -> list[Call]:
    return read_list(markup) if markup.peek("[") else [_read_call(markup)]


def read_statements(markup: Markup) -> list[Call]:
    """Read calls as lines of a program, each perhaps inside `print`."""
    calls = []
    reader = Reader(markup)
    reader.skip_comments()
    while True:
        markup.skip_space()
        is_printed = markup.accept("print(")
        calls += read_call_or_list(markup)
        if is_printed and not _breaks_off(markup):
            markup.expect(")")
        markup.accept(";")
        reader.skip_comments()
        if _breaks_off(markup):
            return calls


def read_fence(markup: Markup) -> list[Call]:
    """Read the rest of a `tool_code` fence."""
    if not markup.skip_space():  # The fence has a longer label, such as `tool_codes`.
        raise NotMine
    calls = read_statements(markup)
    markup.accept("```")
    return calls


def _read_call(markup: Markup) -> Call:
    name = markup.name() if markup.marked else markup.declared_name()
    markup.expect("(", tight=True)
    markup.opened = True
    start, reader = markup.position, Reader(markup, python=True)
    pairs: Pairs = []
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


def _breaks_off(markup: Markup) -> bool:
    return markup.at_end() or bool(markup.peek(*markup.closers))
