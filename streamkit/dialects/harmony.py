"""gpt-oss.

<|start|>assistant<|channel|>commentary to=functions.tide <|constrain|>json<|message|>{"port": "Brest"}<|call|>
assistantcommentary to=functions.tide json{"port": "Brest"}            with the special tokens stripped
"""

from streamkit.dialects.dialect import Call, Dialect, Place, Unmarked
from streamkit.dialects.markup import Markup

_CHANNELS = ("commentary", "analysis", "final")
_HEADER = ("<|start|>", "assistant", "<|channel|>", *_CHANNELS)
_AFTER_NAME = ("<|channel|>", *_CHANNELS, "<|constrain|>", "json", "code", "<|message|>")
_CLOSERS = ("<|call|>", "<|end|>")


def _skip_in_order(markup: Markup, words: tuple[str, ...]) -> None:
    for word in words:
        markup.accept(word)


def _read_call(markup: Markup) -> list[Call]:
    markup.marked = False  # answers have the same header, up to the recipient
    _skip_in_order(markup, _HEADER)
    markup.expect("to=")
    name = markup.name()
    markup.marked = True
    if not markup.tools.resolve(name):  # stripping glues the next words to it
        name = name.removesuffix("json")
        markup.named = name = next((name.removesuffix(c) for c in _CHANNELS if name.endswith(c)), name)
    _skip_in_order(markup, _AFTER_NAME)
    return [Call(name, markup.json())]


DIALECTS = (
    Dialect("harmony", ("<|start|>assistant", "<|channel|>"), _read_call, closers=_CLOSERS),
    Unmarked(
        "harmony",
        tuple(f"{role}{channel} to=".lstrip() for role in ("assistant", "") for channel in (*_CHANNELS, "")),
        _read_call,
        closers=_CLOSERS,
        place=Place.SENTENCE,
    ),
)
