"""Calls as `invoke` elements: DeepSeek's DSML, MiniMax, and both with their special tokens stripped.

<｜DSML｜invoke name="tide"><｜DSML｜parameter name="port" string="true">Brest</｜DSML｜parameter>…
<minimax:tool_call><invoke name="tide"><parameter name="port">Brest</parameter></invoke>…
<tool_call><invoke name="tide"><port>Brest</port></invoke></tool_call>
"""

import re
from typing import Any

from streamkit.arguments.cursor import NotMine, NotYet, TooDeep
from streamkit.arguments.lenient import put
from streamkit.arguments.schema import Schema
from streamkit.dialects.dialect import Call, Dialect
from streamkit.dialects.markup import Markup
from streamkit.dialects.tags import Key, Parameters, store
from streamkit.jsontext import Json

_DSML = ("｜DSML｜", "｜DSML｜ ", "｜｜DSML｜｜", "|DSML|", "|DSML| ", "||DSML||", " ")  # the last is V4.1's, stripped
_M3 = "]<]minimax[>["  # before every tag of MiniMax M3
_WORD = re.compile(r"[\w.:-]*")
_QUOTED = {quote: re.compile(rf"[^{quote}\n]*") for quote in "\"'"}


def _tags(opening: str, *names: str, prefixes: tuple[str, ...] = ("", *_DSML)) -> tuple[str, ...]:
    return tuple(f"{opening}{prefix}{name}" for prefix in prefixes for name in names)


def _wrappers(opening: str) -> tuple[str, ...]:
    return (
        *_tags(opening, "function_calls>", "tool_calls>"),
        *_tags(opening, "toolcalls>", "tool>", "calls>", prefixes=_DSML),
        f"{opening}minimax:tool_call>",
        f"{opening}tool_call>",
        f"{_M3}{opening}tool_call>",
    )


def read_attributes(markup: Markup, tag_end: str = ">") -> dict[str, str]:
    attributes = {}
    while not markup.accept(tag_end):
        markup.skip_space()
        name = markup.run(_WORD)
        markup.expect("=")
        quote = markup.accept('"', "'")
        attributes[name] = markup.run(_QUOTED.get(quote, _WORD))
        if quote:
            markup.expect(quote, tight=True)
    return attributes


def _read_key(markup: Markup) -> Key:
    attributes = read_attributes(markup)
    if "name" not in attributes:
        raise NotMine
    return Key(attributes["name"], {"true": True, "false": False}.get(attributes.get("string", "")))


_INVOKES = (*_tags("<", "invoke "), f"{_M3}<invoke ")
_INVOKE_ENDS = (*_tags("</", "invoke>"), f"{_M3}</invoke>")
_PARAMETERS = Parameters(
    openers=_tags("<", "parameter "),
    read_key=_read_key,
    closers=_tags("</", "parameter>"),
    call_ends=(*_INVOKE_ENDS, *_wrappers("</")),
    call_openers=_INVOKES,
)


def _read_call(markup: Markup) -> list[Call]:
    opener = markup.marker if markup.marker in _INVOKES else markup.expect(*_INVOKES)
    start = markup.position - len(opener)
    call = _read_invoke(markup)
    markup.parts.append(markup.text[start : markup.position])
    return [call]


def _read_invoke(markup: Markup) -> Call:
    if not (name := read_attributes(markup).get("name")):
        raise NotMine
    markup.named, start = name, markup.position
    if markup.peek(*_PARAMETERS.openers, *_PARAMETERS.call_ends) or not _element_follows(markup):
        return Call(name, _PARAMETERS.read(markup))
    markup.opened = True
    try:
        members = _read_elements(markup, markup.schema, 1)
        markup.expect(*_PARAMETERS.call_ends)
    except (NotYet, NotMine) as fault:
        return Call(name, markup.broken(start, markup.position, fault))
    return Call(name, members)


def _element_follows(markup: Markup) -> bool:
    return markup.peek("</", f"{_M3}</", "<", f"{_M3}<") in ("<", f"{_M3}<")


def _read_elements(markup: Markup, schema: Schema, depth: int) -> Any:
    """Nested elements as an object, or as a list where they are all `<item>`."""
    if depth > markup.max_depth:
        raise TooDeep
    members: Json = {}
    items: list[Any] = []
    while _element_follows(markup):
        markup.expect("<", f"{_M3}<")
        key = markup.run(_WORD)
        markup.expect(">", tight=True)
        is_item = key == "item" and key not in schema.keys and depth > 1
        inner = schema.item(len(items)) if is_item else schema.member(key)
        if (inner.allows("object") or inner.allows("array")) and _element_follows(markup):
            value = _read_elements(markup, inner, depth + 1)
            markup.expect(f"</{key}>", f"{_M3}</{key}>")
        else:
            text = markup.until(f"</{key}>").removesuffix(_M3)
            if not text.strip() and inner.types & {"array", "object"}:
                value = [] if "array" in inner.types else {}
            elif is_item:
                value = inner.typed(text, markup.max_depth)
            else:
                store(markup, members, schema, Key(key), text)
                continue
        if is_item:
            items.append(value)
        else:
            put(members, key, value)
    if items and members:
        raise NotMine
    return items or members


DIALECTS = (Dialect("invoke", (*_wrappers("<"), *_INVOKES), _read_call, closers=_PARAMETERS.call_ends),)
