"""DeepSeek V3 and V3.1. Later models write `invoke` elements.

<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>tide<｜tool▁sep｜>{"port": "Brest"}<｜tool▁call▁end｜>…
…<｜tool▁call▁begin｜>function<｜tool▁sep｜>tide\\n```json\\n{"port": "Brest"}\\n```<｜tool▁call▁end｜>…
"""

from streamkit.dialects.cursor import Call, Dialect, Markup


def _spellings(*tokens: str) -> tuple[str, ...]:
    return (*tokens, *(token.replace("｜", "|").replace("▁", "_") for token in tokens))


_CALL = _spellings("<｜tool▁call▁begin｜>")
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


DIALECTS = (
    Dialect(
        "deepseek",
        (*_spellings("<｜tool▁calls▁begin｜>"), *_CALL),
        _read_call,
        closers=_spellings("<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>"),
    ),
)
