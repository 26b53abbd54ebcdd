"""GLM 4.5 and later.

<tool_call>tide<arg_key>port</arg_key><arg_value>Brest</arg_value></tool_call>
"""

import re

from streamkit.arguments.cursor import NotMine
from streamkit.dialects.dialect import Call, Dialect, Unmarked
from streamkit.dialects.markup import Markup
from streamkit.dialects.tags import Key, Parameters

_KEY = re.compile(r"[^<>\n]*")


def _read_key(markup: Markup) -> Key:
    key = markup.run(_KEY).strip()
    markup.expect("</arg_key>")
    markup.expect("<arg_value>")
    return Key(key)


_PARAMETERS = Parameters(("<arg_key>",), _read_key, ("</arg_value>",), ("</tool_call>",), ("<tool_call>",))


def _read_call(markup: Markup) -> list[Call]:
    name = markup.name()
    markup.accept("</arg_value>", "</arg_key>")
    return [Call(name, markup.json() if markup.peek("{") else _PARAMETERS.read(markup))]


def _read_without_opener(markup: Markup) -> list[Call]:
    name = markup.declared_name()
    if not markup.peek("<arg_key>"):
        raise NotMine
    markup.marked = True
    return [Call(name, _PARAMETERS.read(markup))]


DIALECTS = (
    Dialect("glm", ("<tool_call>",), _read_call, closers=("</tool_call>",)),
    Unmarked("glm", (), _read_without_opener, closers=("</tool_call>",)),
)
