"""The tags of the dialects that look like XML, and how each kind of tag gives a name or a key."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from streamkit.arguments.cursor import NotMine
from streamkit.dialects.literals import longest_first
from streamkit.dialects.markup import Markup
from streamkit.tool_names import NAME

_LABEL = re.compile(r"[^<>\n{]*")
_INSIDE_QUOTES = {'"': re.compile(r'[^"\n]*'), "'": re.compile(r"[^'\n]*")}


class Key(NamedTuple):
    """What a parameter's opening tag says."""

    name: str
    is_string: bool | None = None
    """None if the tag does not give the value's type."""


ReadKey = Callable[[Markup], Key]


@dataclass(frozen=True, eq=False, kw_only=True)
class Tags:
    """One family's spelling of the tags inside a call."""

    openers: tuple[str, ...]
    """What a parameter begins with."""
    read_key: ReadKey
    """Reads on from an opener to the value."""
    closers: tuple[str, ...]
    """What a parameter ends with."""
    call_openers: tuple[str, ...]
    call_ends: tuple[str, ...]
    slips: tuple[str, ...] = ()
    """Misspelt openers, which count only where an opener is due."""
    framed: bool = False
    """Whether the template puts a newline on each side of a value."""
    cdata: bool = False
    """Whether a value may stand in a CDATA section."""

    @cached_property
    def keyless_openers(self) -> tuple[str, ...]:
        """Tags such as `<parameter>`. They begin no parameter, but inside a value they need one of the closers."""
        return tuple(opener.rstrip() + ">" for opener in self.openers if not opener.endswith(">"))

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Finds the next tag of any kind."""
        tags = (*self.openers, *self.keyless_openers, *self.closers, *self.call_openers, *self.call_ends)
        return re.compile("|".join(map(re.escape, longest_first(tags))))


def attributes(markup: Markup, *tag_ends: str) -> dict[str, str]:
    """Read `name="tide" index=1>`, up to and with the end of the tag."""
    found = {}
    while not markup.accept(*tag_ends):
        markup.skip_space()
        name = markup.run(NAME)
        markup.expect("=")
        if quote := markup.accept('"', "'"):
            found[name] = markup.run(_INSIDE_QUOTES[quote])
            markup.expect(quote, tight=True)
        else:
            found[name] = markup.word()
    return found


def attribute_name(attribute: str, *tag_ends: str) -> Callable[[Markup], str]:
    """A reader of the tool's name in `name="tide">`."""

    def read(markup: Markup) -> str:
        name = attributes(markup, *tag_ends).get(attribute)
        if not name:
            raise NotMine
        return name

    return read


def label(markup: Markup) -> str:
    """Read the rest of `<function=tide>`. The bracket may be missing where the next tag shows it."""
    text = markup.accept_odd_name() + markup.run(_LABEL)
    if not markup.accept(">", tight=True) and not markup.peek("<parameter", "</function"):
        raise markup.mismatch()
    if text in markup.tools:
        return text
    return text.removesuffix("/").strip(" \"'")


def label_key(markup: Markup) -> Key:
    """Read the rest of `<parameter=port>`, or of `<parameter name="port">` in its place."""
    if markup.text[markup.position - 1] == "=" or markup.accept("="):
        return Key(label(markup))
    return attribute_key(markup)


def attribute_key(markup: Markup) -> Key:
    """Read `name="port" string="true">`."""
    found = attributes(markup, ">")
    if "name" not in found:
        raise NotMine
    is_string = {"true": True, "false": False}.get(found.get("string", ""))
    return Key(found["name"], is_string)


def kimi_key(markup: Markup) -> Key:
    """Read `key="port" type="string"<|sep|>`."""
    found = attributes(markup, "<|sep|>")
    if "key" not in found:
        raise NotMine
    if "type" not in found:
        return Key(found["key"])
    return Key(found["key"], is_string=found["type"] == "string")


def element_key(key_tag: str, type_tag: str, value_tag: str) -> ReadKey:
    """A reader of `port</arg_key><arg_value>`, which may have an element with the type in between."""

    def read(markup: Markup) -> Key:
        name = markup.run(_LABEL).strip()
        markup.expect(f"</{key_tag}>")
        is_string = None
        if markup.accept(f"<{type_tag}>") and markup.until(f"</{type_tag}>").strip() == "string":
            is_string = True
        markup.expect(f"<{value_tag}>")
        return Key(name, is_string)

    return read
