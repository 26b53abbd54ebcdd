"""The one grammar of calls: `[wrappers] [opener] NAME [fillers] BODY`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from streamkit.dialects.markup import Call, Markup
from streamkit.dialects.names import ReadName
from streamkit.jsontext import Json

ReadBody = Callable[[Markup], Json | str]
ReadCalls = Callable[[Markup], list[Call]]

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Grammar:
    """Called with a cursor, it reads what follows a marker."""

    wrappers: tuple[str, ...] = ()
    """What may come first, in any number."""
    openers: tuple[str, ...] = ()
    """If there are any, one must come before the name."""
    name: ReadName = Markup.name
    fillers: tuple[str, ...] = ()
    """What may stand between the name and the arguments, in this order."""
    body: ReadBody = Markup.json
    calls: ReadCalls | None = None
    """Reads the forms that hold their own names, in the place of `name` and `body`."""
    tentative: bool = False
    """Whether the marker is also an ordinary tag, so that only a declared tool shows that a call is meant."""

    def __call__(self, markup: Markup) -> list[Call]:
        if self.tentative:
            markup.marked = False
        if markup.marker not in self.openers:
            self._read_opening(markup)
        if self.calls is None:
            return [self._read_call(markup)]
        calls = self.calls(markup)
        if self.tentative and all(markup.tools.resolve(call.name) for call in calls):
            markup.marked = True
        return calls

    def _read_opening(self, markup: Markup) -> None:
        while markup.accept(*self.wrappers):
            pass
        if self.openers:
            markup.expect(*self.openers)

    def _read_call(self, markup: Markup) -> Call:
        name = markup.named = self.name(markup)
        if self.tentative and name in markup.tools:
            markup.marked = True
        for filler in self.fillers:
            is_token = markup.accept(filler).startswith(("<", "["))
            if is_token:  # Unlike a filler that is a word, it shows that a call is meant.
                markup.marked = True
        return Call(name, self.body(markup))


def fenced(read: Callable[[Markup], _T], markup: Markup) -> _T:
    """What `read` reads. Inside a call's markup, templates and models may put a `json` fence around it."""
    is_fenced = markup.accept("```json", "```")
    result = read(markup)
    if is_fenced:
        markup.accept("```")
    return result
