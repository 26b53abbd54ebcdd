"""The ways in which families write a tool's name. `tags.py` has those inside a tag."""

import re
from collections.abc import Callable

from streamkit.arguments.cursor import NotMine
from streamkit.dialects.markup import Markup
from streamkit.tool_names import NAME

ReadName = Callable[[Markup], str]

CHANNELS = ("commentary", "analysis", "final")
"""Harmony's channels."""

_KIMI_INDEX = re.compile(r":\d+\Z")
_DIGITS = re.compile(r"[0-9]*")
_MISTRAL_ID = re.compile(r"[A-Za-z0-9]*")
_MISTRAL_ID_LENGTH = 9
# Nine letters and digits that read as words in camel case are more of a name, and no random id.
_CAMEL_CASE = re.compile(
    r"""
      [a-z]* (?: V\d | (?=[A-Z]?[a-z]*[aeiouy]) [A-Z][a-z]{2,} \d? )*  # Every part is a word or a version.
    | (?= .*[A-Z][a-z]{0,2}[aeiouy][a-z]{2} | .*[A-Z][a-z]{4} )        # Or one part is clearly a word,
      [a-z]* (?: [A-Z] (?: \d+ | [a-z]+\d* | [A-Z]{1,3} ) )*           # and the others may be abbreviations.
    """,
    re.VERBOSE,
)


def declared_before(*literals: str, tight: bool = True) -> ReadName:
    """A reader of a declared name that has no marker before it, so that one of `literals` must follow."""

    def read(markup: Markup) -> str:
        name = markup.declared_name()
        following = markup.peek(*literals, tight=tight)
        if not following:
            raise NotMine
        if following.startswith("<"):
            markup.marked = True
        return name

    return read


def gemma(markup: Markup) -> str:
    """Read `call:tide`, of which the model may leave out the word or the colon."""
    markup.accept("call:", ":")
    return markup.name()


def stripped_gemma(markup: Markup) -> str:
    """`call:` is also a word, so nothing may stand between it, the name and the bracket."""
    if markup.skip_space():
        raise NotMine
    name = markup.name()
    if not markup.peek("{", "(", tight=True):
        raise NotMine
    return name


def kimi(markup: Markup) -> str:
    """Read `functions.tide:0`. Without a marker, only the index shows that it is a call."""
    if markup.marked:
        return _KIMI_INDEX.sub("", markup.name())
    name = markup.declared_name()
    if not (markup.accept(":", tight=True) and markup.run(_DIGITS)):
        raise NotMine
    return name


def solar(markup: Markup) -> str:
    """Read `k3v9x0q2mb<|tool_call:name|>tide`. The model makes the id up, so it is not kept."""
    markup.skip_space()
    markup.run(NAME)
    markup.expect("<|tool_call:name|>")
    return markup.name()


def deepseek(separators: tuple[str, ...], markup: Markup) -> str:
    """V3.1 writes the name and then a separator. V3 writes `function`, the separator and then the name."""
    first = markup.name()
    markup.accept(*separators)
    if first == "function" and not markup.peek("{", "```"):
        return markup.name()
    return first


def mistral(markup: Markup) -> str:
    """The call's id follows the name, and is glued to it where `[CALL_ID]` was stripped."""
    name = _marked_mistral(markup) if markup.marked else _unmarked_mistral(markup)
    if markup.accept("[CALL_ID]"):
        markup.run(_MISTRAL_ID)
    return name


def _marked_mistral(markup: Markup) -> str:
    written = markup.name()
    name, glued = written[:-_MISTRAL_ID_LENGTH], written[-_MISTRAL_ID_LENGTH:]
    if not markup.tools.resolve(written) and name in markup.tools and _is_mistral_id(glued):
        return name
    return written


def _unmarked_mistral(markup: Markup) -> str:
    name = markup.declared_name()
    glued = markup.run(_MISTRAL_ID)
    if glued and not _is_mistral_id(glued):
        raise NotMine
    if not markup.peek("{", "[ARGS]", "[CALL_ID]", tight=True):
        raise NotMine
    return name


def _is_mistral_id(text: str) -> bool:
    """Tells an id from the rest of a longer name, as in `get_weatherForecasts`."""
    has_its_form = len(text) == _MISTRAL_ID_LENGTH and bool(_MISTRAL_ID.fullmatch(text))
    return has_its_form and not _CAMEL_CASE.fullmatch(text)


def harmony(markup: Markup) -> str:
    """Read a message's header up to its recipient. An answer has the same header, so only `to=` marks a call."""
    markup.marked = False
    for word in ("<|start|>", "assistant", "<|channel|>", *CHANNELS):
        markup.accept(word)
    markup.expect("to=")
    name = markup.name()
    markup.marked = True
    if markup.tools.resolve(name):
        return name
    # Where the tokens were stripped, the rest of the header is glued to the name.
    name = name.removesuffix("json")
    for channel in CHANNELS:
        if name.endswith(channel):
            return name.removesuffix(channel)
    return name
