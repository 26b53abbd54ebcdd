"""Readers for the few forms that the one grammar does not cover."""

from functools import lru_cache

from streamkit.arguments.cursor import NotMine
from streamkit.dialects.dialect import Dialect
from streamkit.dialects.json_calls import read_json_calls
from streamkit.dialects.markup import Call, Markup
from streamkit.dialects.parameters import read_parameters
from streamkit.dialects.rows import invoke, keyed
from streamkit.dialects.tags import Tags, attribute_key
from streamkit.jsontext import Json

INKLING_CALL = "<|content_invoke_tool_json|>"
MUSE = invoke("muse", ("<atem:",), "<atem:function_calls>")

_BEAM = Tags(
    openers=("<rfl:parameter ",),
    read_key=attribute_key,
    closers=("</rfl:parameter>",),
    call_openers=("<|start|>",),
    call_ends=("<|call|>",),
    framed=True,
)


@lru_cache(maxsize=8)
def hunyuan(suffix: str) -> Dialect:
    """Hunyuan's form, in which every tag ends in a suffix that belongs to the tokenizer."""
    wrappers = (f"<tool_calls{suffix}>", f"<tool_call{suffix}>")
    return keyed("hunyuan", *wrappers, tag="arg_{}" + suffix, fillers=(f"<tool_sep{suffix}>",))


def read_hunyuan(markup: Markup) -> list[Call]:
    """Learn the suffix from the first tag, and read the rest with it."""
    dialect = hunyuan(f":{markup.name()}")
    markup.expect(">", tight=True)
    markup.named = None
    markup.markers, markup.closers = dialect.markers, dialect.closers
    return list(dialect.parse(markup))


def read_inkling(markup: Markup) -> list[Call]:
    """Inkling may write the tool's name before the token, and always writes it in the JSON."""
    if markup.marker != INKLING_CALL and not markup.accept(INKLING_CALL):
        markup.name()
        markup.expect(INKLING_CALL)
    return read_json_calls(markup)


def read_first_inkling(markup: Markup) -> list[Call]:
    """The prompt holds the opener of Inkling's first message, so that begins with the tool's name."""
    markup.declared_name()
    markup.expect(INKLING_CALL, tight=True)
    markup.marked = True
    return read_json_calls(markup)


def read_phi(markup: Markup) -> list[Call]:
    """The marker `functools[` ends in the bracket that opens the array of calls."""
    markup.position -= len("[")
    return read_json_calls(markup)


def read_mistral_body(markup: Markup) -> Json | str:
    """`[ARGS]` may have nothing after it, if the tool needs nothing."""
    markup.opened = markup.text.endswith("[ARGS]", 0, markup.position)
    may_be_empty = markup.opened and not markup.schema.required
    if may_be_empty and (markup.peek("[TOOL_CALLS]", "</s>") or markup.at_end()):
        markup.closed_by_end = markup.at_end()
        return {}
    return markup.json()


def read_harmony_body(markup: Markup) -> Json | str:
    """Read what follows Harmony's header: Muse's `invoke` element, Beam's tags, or JSON."""
    if markup.peek("<atem:"):
        return _read_muse(markup)
    if markup.peek("<rfl:", "<|call|>"):
        return read_parameters(_BEAM, markup)
    return markup.json()


def _read_muse(markup: Markup) -> Json | str:
    """Muse names the tool in the header and in the element. If the two differ, neither is certain."""
    markup.closers += MUSE.closers
    addressed = markup.tools.resolve(markup.named or "")
    [call] = MUSE.parse(markup)
    if markup.tools.resolve(call.name) != addressed:
        raise NotMine
    return call.arguments
