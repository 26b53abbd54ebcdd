"""Mistral, in each tokenizer's form.

[TOOL_CALLS][{"name": "tide", "arguments": {"port": "Brest"}}]
[TOOL_CALLS]tide[CALL_ID]a1B2c3D4e[ARGS]{"port": "Brest"}
tidea1B2c3D4e{"port": "Brest"}                     with the special tokens stripped
"""

import re

from streamkit.arguments.cursor import NotMine
from streamkit.dialects.dialect import Call, Dialect, Place, Unmarked
from streamkit.dialects.json_calls import read_json_calls
from streamkit.dialects.markup import Markup

_ID = re.compile(r"[A-Za-z0-9]*")
_ID_LENGTH = 9
_WORDS = re.compile(r"[a-z]*(?:V\d|(?=[A-Z]?[a-z]*[aeiouy])[A-Z][a-z]{2,}\d?)*")


def _read_call(markup: Markup) -> list[Call]:
    if markup.peek("[", "{"):
        return read_json_calls(markup)
    name = markup.name()
    without_id, glued_id = name[:-_ID_LENGTH], name[-_ID_LENGTH:]
    if not markup.tools.resolve(name) and without_id in markup.tools and _looks_random(glued_id):
        name = markup.named = without_id
    return _read_rest(markup, name)


def _looks_random(text: str) -> bool:
    """Tells an id from the rest of a longer name, as in `get_weatherForecasts`."""
    return len(text) == _ID_LENGTH and bool(_ID.fullmatch(text)) and not _WORDS.fullmatch(text)


def _read_rest(markup: Markup, name: str) -> list[Call]:
    if markup.accept("[CALL_ID]"):
        markup.run(_ID)
    if markup.accept("[ARGS]"):
        markup.marked = markup.opened = True
        if not markup.schema.required and (markup.peek("[TOOL_CALLS]", "</s>") or markup.at_end()):
            markup.closed_by_end = markup.at_end()
            return [Call(name, {})]
    return [Call(name, markup.json())]


def _read_stripped(markup: Markup) -> list[Call]:
    name = markup.declared_name()
    glued_id = markup.run(_ID)
    if (glued_id and not _looks_random(glued_id)) or not markup.peek("{", "[ARGS]", "[CALL_ID]", tight=True):
        raise NotMine
    return _read_rest(markup, name)


DIALECTS = (
    Dialect("mistral", ("[TOOL_CALLS]",), _read_call, closers=("</s>",)),
    Unmarked("mistral", (), _read_stripped, place=Place.SENTENCE),
)
