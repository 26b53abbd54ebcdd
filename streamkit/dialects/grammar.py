"""The one grammar of calls, `[wrappers] [opener] NAME [fillers] BODY`, and the ways in which a name is written."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from streamkit.arguments.cursor import NotMine
from streamkit.dialects.markup import NAME, Call, Markup
from streamkit.jsontext import Json

ReadName = Callable[[Markup], str]
ReadBody = Callable[[Markup], Json | str]
ReadCalls = Callable[[Markup], list[Call]]

_T = TypeVar("_T")
_QUOTED = {quote: re.compile(rf"[^{quote}\n]*") for quote in "\"'"}
_LABEL = re.compile(r"[^<>\n{]*")
_ID = re.compile(r"[A-Za-z0-9]*")
_ID_LENGTH = 9
_WORDS = re.compile(
    r"[a-z]*(?:V\d|(?=[A-Z]?[a-z]*[aeiouy])[A-Z][a-z]{2,}\d?)*"
    r"|(?=.*[A-Z][a-z]{0,2}[aeiouy][a-z]{2}|.*[A-Z][a-z]{4})[a-z]*(?:[A-Z](?:\d+|[a-z]+\d*|[A-Z]{1,3}))*"
)
CHANNELS = ("commentary", "analysis", "final")


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Grammar:
    """Called with a cursor, it reads what follows a marker."""

    wrappers: tuple[str, ...] = ()
    """What may come first, in any number."""
    openers: tuple[str, ...] = ()
    """If there are any, one must come before the name."""
    name: ReadName | None = None
    fillers: tuple[str, ...] = ()
    """What may stand between the name and the arguments, in this order."""
    body: ReadBody = Markup.json
    calls: ReadCalls | None = None
    """Reads the forms that hold their own names, in the place of `name` and `body`."""
    tentative: bool = False
    """Whether the marker is also an ordinary tag, so that only a declared tool shows that a call is meant."""

    def __call__(self, markup: Markup) -> list[Call]:
        markup.marked &= not self.tentative
        if markup.marker not in self.openers:
            while markup.accept(*self.wrappers):
                pass
            if self.openers:
                markup.expect(*self.openers)
        if self.calls:
            calls = self.calls(markup)
            markup.marked |= self.tentative and all(markup.tools.resolve(call.name) for call in calls)
            return calls
        markup.named = name = (self.name or Markup.name)(markup)
        markup.marked |= self.tentative and name in markup.tools
        for filler in self.fillers:
            markup.marked |= markup.accept(filler).startswith(("<", "["))
        return [Call(name, self.body(markup))]


def attributes(markup: Markup, *tag_ends: str) -> dict[str, str]:
    found = {}
    while not markup.accept(*tag_ends):
        markup.skip_space()
        name = markup.run(NAME)
        markup.expect("=")
        quote = markup.accept('"', "'")
        found[name] = markup.run(_QUOTED.get(quote, NAME))
        if quote:
            markup.expect(quote, tight=True)
    return found


def attribute_name(attribute: str, *tag_ends: str) -> ReadName:
    """`name="tide">`"""

    def read(markup: Markup) -> str:
        if not (name := attributes(markup, *tag_ends).get(attribute)):
            raise NotMine
        return name

    return read


def attribute_key(markup: Markup, attribute: str = "name", tag_end: str = ">") -> tuple[str, bool | None]:
    """`name="port" string="true">`"""
    found = attributes(markup, tag_end)
    if attribute not in found:
        raise NotMine
    is_string = {"true": True, "false": False}.get(found.get("string", ""))
    return found[attribute], found["type"] == "string" if tag_end != ">" and "type" in found else is_string


def label(markup: Markup) -> str:
    """The rest of `<function=tide>`. The bracket may be missing where the next tag shows it."""
    text = markup.run(_LABEL)
    if not markup.accept(">", tight=True) and not markup.peek("<parameter", "</function"):
        raise markup.mismatch()
    return text.removesuffix("/").strip(" \"'")


def label_key(markup: Markup) -> tuple[str, bool | None]:
    """The rest of `<parameter=port>`, or of `<parameter name="port">` in its place."""
    has_sign = markup.text[markup.position - 1] == "=" or markup.accept("=")
    return (label(markup), None) if has_sign else attribute_key(markup)


def element_key(key_end: str, value: str, kind: str) -> Callable[[Markup], tuple[str, bool | None]]:
    """`port</arg_key><arg_value>`, with perhaps the element `kind` between them."""

    def read(markup: Markup) -> tuple[str, bool | None]:
        key, is_string = markup.run(_LABEL).strip(), None
        markup.expect(key_end)
        if markup.accept(f"<{kind}>"):
            is_string = markup.until(f"</{kind}>").strip() == "string" or None
        markup.expect(value)
        return key, is_string

    return read


def declared_before(*literals: str, tight: bool = True) -> ReadName:
    """A declared tool's name with no marker before it, so that one of `literals` must follow."""

    def read(markup: Markup) -> str:
        name = markup.declared_name()
        if not markup.peek(*literals, tight=tight):
            raise NotMine
        markup.marked |= bool(markup.peek("<"))
        return name

    return read


def gemma_name(markup: Markup) -> str:
    markup.accept("call:", ":")
    return markup.name()


def stripped_gemma_name(markup: Markup) -> str:
    """`call:` is also a word, so nothing may stand between it, the name and the bracket."""
    if markup.skip_space() or not (name := markup.name()) or not markup.peek("{", "(", tight=True):
        raise NotMine
    return name


def kimi_name(markup: Markup) -> str:
    """`functions.tide:0`"""
    if markup.marked:
        return re.sub(r":\d+\Z", "", markup.name())
    name = markup.declared_name()
    if not (markup.accept(":", tight=True) and markup.run(_ID).isdigit()):
        raise NotMine
    return name


def mistral_name(markup: Markup) -> str:
    """The call's id follows the name, and is glued to it where `[CALL_ID]` was stripped."""
    if not markup.marked:
        name, glued = markup.declared_name(), markup.run(_ID)
        if (glued and not _looks_random(glued)) or not markup.peek("{", "[ARGS]", "[CALL_ID]", tight=True):
            raise NotMine
    elif not markup.tools.resolve(name := markup.name()):
        without_id = name[:-_ID_LENGTH]
        name = without_id if without_id in markup.tools and _looks_random(name[-_ID_LENGTH:]) else name
    if markup.accept("[CALL_ID]"):
        markup.run(_ID)
    return name


def _looks_random(text: str) -> bool:
    """Tells an id from the rest of a longer name, as in `get_weatherForecasts`."""
    return len(text) == _ID_LENGTH and bool(_ID.fullmatch(text)) and not _WORDS.fullmatch(text)


def mistral_body(markup: Markup) -> Json | str:
    """`[ARGS]` may have nothing after it."""
    markup.opened = markup.text.endswith("[ARGS]", 0, markup.position)
    if markup.opened and not markup.schema.required and (markup.peek("[TOOL_CALLS]", "</s>") or markup.at_end()):
        markup.closed_by_end = markup.at_end()
        return {}
    return markup.json()


def recipient(markup: Markup) -> str:
    """Harmony's header, which answers share up to `to=`."""
    markup.marked = False
    for word in ("<|start|>", "assistant", "<|channel|>", *CHANNELS):
        markup.accept(word)
    markup.expect("to=")
    name = markup.name()
    markup.marked = True
    if markup.tools.resolve(name):
        return name
    name = name.removesuffix("json")  # stripping glues the next words to it
    return next((name.removesuffix(channel) for channel in CHANNELS if name.endswith(channel)), name)


def fenced(read: Callable[[Markup], _T], markup: Markup) -> _T:
    """What `read` reads, in a `json` fence or in none."""
    is_fenced = markup.accept("```json", "```")
    result = read(markup)
    if is_fenced:
        markup.accept("```")
    return result
