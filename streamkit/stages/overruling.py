"""Decides between the server's reading of a step and that of its raw text."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from streamkit.arguments.validation import fits
from streamkit.dialects.reader import CallReader, table_for
from streamkit.errors import Failure
from streamkit.events import Event, Notice, SecondTry, Text, ToolCall
from streamkit.pipeline import Context
from streamkit.request import Request
from streamkit.stages.duplicates import identity_of
from streamkit.stages.extract_tool_calls import known_dialects

_NO_CALLS = ("shown_call", "drafted_call", "imagined_call")
# To the server's parser and to the model, a call that the user dictated or did not declare is a call like any other.
_LEFT_TO_THE_SERVER = ("quoted_call", "undeclared_text_call")
_SPACE = re.compile(r"\s*")
_CHECK_PARSER = "Check that the server's tool parser suits the model."


class RawReading:
    def __init__(self, events: list[Event]) -> None:
        self.calls = [event for event in events if isinstance(event, ToolCall)]
        self.text = _text_of(list(takewhile(lambda event: not isinstance(event, SecondTry), events)))
        self.error = next((event.error for event in events if isinstance(event, Failure)), None)
        self.wishes = [event for event in events if isinstance(event, SecondTry)]
        notices = [event for event in events if isinstance(event, Notice)]
        self._has_shown_call = any(notice.kind == "shown_call" for notice in notices)
        self._left = [notice.original for notice in notices if notice.kind in _LEFT_TO_THE_SERVER]
        # With no output at all, the reasoning may only seem unclosed, by a marker that is not known.
        has_output = bool(self.calls or self.text.strip())
        self.refused = [notice.original for notice in notices if notice.kind in _NO_CALLS and has_output]

    @property
    def shows_markup(self) -> bool:
        return self._has_shown_call or bool(self._left)

    def concede(self, theirs: list[ToolCall], context: Context) -> None:
        """Count as calls, and not as text, those of the server's that only this reading's caution has left as text."""
        if not (theirs and self._left):
            return
        tools = context.request.tools
        reader = CallReader(
            table_for(tuple(dict.fromkeys(known_dialects(context.stages)))), tools, context.limits.depth
        )
        unmatched = Counter(identity_of(call, tools) for call in self.calls)
        sources: dict[str, list[str]] = {}
        for markup in self._left:
            for name, given in (call for parse in reader.calls_in(markup) for call in parse.calls):
                call = ToolCall.from_text(name, given) if isinstance(given, str) else ToolCall(name, given)
                sources.setdefault(identity_of(call, tools), []).append(markup)
        for place, call in enumerate(theirs):
            if unmatched[identity := identity_of(call, tools)]:
                unmatched[identity] -= 1
            elif sources.get(identity):
                self.calls.insert(place, call)
                if (markup := sources[identity].pop()) in self._left:  # it may hold several calls
                    self._left.remove(markup)
                    self.text = self.text.replace(markup, "", 1)


def overruled(said: str, held: list[Event], raw: RawReading, request: Request) -> Iterator[Event]:
    """What takes the place of `held`, the events of the server's reading that have not left. `said` has."""
    theirs = [event for event in held if isinstance(event, ToolCall)]
    ours = raw.calls if request.allows_parallel_calls else raw.calls[:1]
    notice = _disagreement(theirs, ours, raw, request)
    if not (notice or raw.shows_markup):
        is_unreadable = raw.wishes and not (theirs or any(isinstance(event, SecondTry) for event in held))
        yield from (*held, *raw.wishes) if is_unreadable else held
        return
    prose = _text_of(held)
    if (rest := _after(said, raw.text)) is not None and rest.split() != prose.split():
        yield Notice(
            "raw_text", f"The server's parser lost or changed text, which was restored. {_CHECK_PARSER}", prose
        )
        prose = rest
    elif notice and any(isinstance(event, SecondTry) for event in held):
        prose = _text_of(list(takewhile(lambda event: not isinstance(event, SecondTry), held)))
    yield from [Text(prose)] if prose else ()
    yield from [notice, *_with_their_ids(ours, theirs, request)] if notice else theirs


def _disagreement(theirs: list[ToolCall], ours: list[ToolCall], raw: RawReading, request: Request) -> Notice | None:
    """None where the server's calls stay."""
    if [identity_of(call, request.tools) for call in theirs] == [identity_of(call, request.tools) for call in ours]:
        return None
    if request.named_tool and any(call.name != request.named_tool for call in ours):  # the text is its arguments
        return None
    original = "\n".join(f"{call.name}({call.raw or call.arguments_json})" for call in theirs)
    if len(ours) > len(theirs):
        message = f"The server's parser swallowed a call, which was recovered from the raw tokens. {_CHECK_PARSER}"
        return Notice("swallowed_call", message, original)
    if len(ours) < len(theirs):
        names = [call.name for call in ours]
        spare = [call for call in theirs if not _take(names, request.tools.resolve(call.name))]
        if not all(any(call.name in markup for markup in raw.refused) for call in spare):
            return None
        message = "The server took a call from text that only shows, drafts or imagines one. It was withdrawn."
        return Notice("withdrawn_call", message, original)
    if all(_fits(call, request) for call in theirs) and not all(call.broken or _fits(call, request) for call in ours):
        return None
    return Notice("damaged_call", "The server's parser changed a call, so the raw tokens' one was taken.", original)


def _with_their_ids(ours: list[ToolCall], theirs: list[ToolCall], request: Request) -> Iterator[ToolCall]:
    unmatched = list(theirs)
    for call in ours:
        identity = identity_of(call, request.tools)
        same = next((other for other in unmatched if identity_of(other, request.tools) == identity), None)
        like = same or next((other for other in unmatched if request.tools.resolve(other.name) == call.name), None)
        if like:
            unmatched.remove(like)
        yield same or (call.replace(id=like.id, extra=like.extra) if like else call)


def _fits(call: ToolCall, request: Request) -> bool:
    name = request.tools.resolve(call.name)
    return name is not None and not call.broken and fits(call.arguments, request.tools[name])


def _take(names: list[str], name: str | None) -> bool:
    if is_there := name in names:
        names.remove(name or "")
    return is_there


def _text_of(events: list[Event]) -> str:
    return "".join(event.text for event in events if isinstance(event, Text))


def _after(said: str, text: str) -> str | None:
    """What `text` has beyond `said`, white space aside. None if it does not begin with it."""
    position = 0
    for word in said.split():
        position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
        if not text.startswith(word, position):
            return None
        position += len(word)
    return text[position:].lstrip() if said[-1:].isspace() else text[position:]
