"""DeepSeek V3 and V3.1. Later models write `invoke` elements.

<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>tide<｜tool▁sep｜>{"port": "Brest"}<｜tool▁call▁end｜>…
…<｜tool▁call▁begin｜>function<｜tool▁sep｜>tide\\n```json\\n{"port": "Brest"}\\n```<｜tool▁call▁end｜>…
"""

from streamkit.arguments.cursor import NotMine
from streamkit.dialects.dialect import Call, Dialect, Place, Unmarked
from streamkit.dialects.markup import Markup


def _spellings(*tokens: str) -> tuple[str, ...]:
    return (*tokens, *(token.replace("｜", "|").replace("▁", "_") for token in tokens))


_CALL = _spellings("<｜tool▁call▁begin｜>")
_CLOSERS = _spellings("<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>")
_SEPARATOR = _spellings("<｜tool▁sep｜>")


def _read_call(markup: Markup) -> list[Call]:
    markup.accept(*_CALL)
    name = markup.name()
    markup.accept(*_SEPARATOR)
    if name == "function" and not markup.peek("{", "```"):
        name = markup.name()
    fenced = markup.accept("```json", "```")
    arguments = markup.json()
    if fenced:
        markup.accept("```")
    return [Call(name, arguments)]


def _read_without_opener(markup: Markup) -> list[Call]:
    name = markup.declared_name()
    if not markup.accept(*_SEPARATOR, tight=True):
        raise NotMine
    markup.marked = True
    return [Call(name, markup.json())]


DIALECTS = (
    Dialect("deepseek", (*_spellings("<｜tool▁calls▁begin｜>"), *_CALL), _read_call, closers=_CLOSERS),
    Unmarked("deepseek", (), _read_without_opener, closers=_CLOSERS, place=Place.SENTENCE),
)
