"""Decides between the server's reading of a step and that of its raw text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from streamkit.arguments.validation import fits
from streamkit.dialects.markup import tool_call
from streamkit.dialects.reader import CallReader, table_for
from streamkit.errors import Failure
from streamkit.events import Event, Notice, SecondTry, ToolCall
from streamkit.pipeline import Context, Draft, Fault
from streamkit.pipeline.reviewing import joined_text
from streamkit.request import Request
from streamkit.stages.duplicates import identity_of
from streamkit.stages.extract_tool_calls import known_dialects

# A tokenizer that tidies its text takes the space from before these marks, so `rm ./a` comes back as `rm./a`.
MAY_HAVE_LOST_A_SPACE = re.compile(r"[.,?!']")

_NO_CALLS = ("shown_call", "drafted_call", "imagined_call")
# To the server's parser and to the model, a call that the user dictated or did not declare is a call like any other.
_LEFT_TO_THE_SERVER = ("quoted_call", "undeclared_text_call")
_NOT_SPACE = re.compile(r"\S|\Z")
_CHECK_PARSER = "Check that the server's tool parser suits the model."


class RawReading:
    """What the stages for text have made of the raw text."""

    def __init__(self, events: list[Event]) -> None:
        self.calls = [event for event in events if isinstance(event, ToolCall)]
        self.error = next((event.error for event in events if isinstance(event, Failure)), None)
        self.objection = next((event for event in events if isinstance(event, SecondTry)), None)
        sound = list(takewhile(lambda event: event is not self.objection, events))
        self.text = joined_text(sound)
        self.faulty_text = joined_text(events[len(sound) :])
        notices = [event for event in events if isinstance(event, Notice)]
        self._has_shown_call = any(notice.kind == "shown_call" for notice in notices)
        self._left_as_text = [notice.original for notice in notices if notice.kind in _LEFT_TO_THE_SERVER]
        self.refused: list[str] = []
        """The markup of calls that are only shown, drafted or imagined."""
        # With no output at all, the reasoning may only seem unclosed, by a marker that is not known.
        if self.calls or self.text.strip():
            self.refused = [notice.original for notice in notices if notice.kind in _NO_CALLS]

    @property
    def shows_markup(self) -> bool:
        return self._has_shown_call or bool(self._left_as_text)

    def concede(self, theirs: Sequence[ToolCall], context: Context) -> None:
        """Count as calls, and not as text, those of the server's that only this reading's caution has left as text."""
        if not (theirs and self._left_as_text):
            return
        tools = context.request.tools
        markup_of = self._markup_of_calls_left(context)
        unmatched = Counter(identity_of(call, tools) for call in self.calls)
        for place, call in enumerate(theirs):
            identity = identity_of(call, tools)
            if unmatched[identity]:
                unmatched[identity] -= 1
            elif markup_of.get(identity):
                self.calls.insert(place, call)
                markup = markup_of[identity].pop()
                if markup in self._left_as_text:  # One piece of markup may hold several calls.
                    self._left_as_text.remove(markup)
                    self.text = self.text.replace(markup, "", 1)

    def _markup_of_calls_left(self, context: Context) -> dict[str, list[str]]:
        tools = context.request.tools
        dialects = tuple(dict.fromkeys(known_dialects(context.stages)))
        reader = CallReader(table_for(dialects), tools, context.limits.depth)
        markup_of: dict[str, list[str]] = {}
        for markup in self._left_as_text:
            for parse in reader.calls_in(markup):
                for name, given in parse.calls:
                    call = tool_call(name, given, context.choice)
                    markup_of.setdefault(identity_of(call, tools), []).append(markup)
        return markup_of


def overruled(draft: Draft, raw: RawReading) -> Draft:
    """The server's reading of the step, corrected by the raw text's."""
    request = draft.request
    ours = raw.calls if request.allows_parallel_calls else raw.calls[:1]
    if raw.refused:
        # The server's `tool_calls` may have been for a call that is withdrawn. The gate says so if any is left.
        draft = draft.replace(finish=draft.finish.replace(reason="stop"))
    notice = _disagreement(draft.calls, ours, raw, request)
    if notice is None:
        return _with_the_servers_calls(draft, raw)
    calls = tuple(_with_their_ids(ours, draft.calls, request))
    parsed = {identity_of(call, request.tools) for call in draft.calls}
    only_in_raw_text = (call for call in ours if identity_of(call, request.tools) not in parsed)
    if not draft.raw_text_is_exact and any(map(_may_have_lost_a_space, only_in_raw_text)):
        message = "The raw tokens hold a call that the server's parser missed or changed, but the server's tokenizer "
        return draft.with_notice(Notice("inexact_raw_text", f"{message}may have dropped spaces. {_CHECK_PARSER}"))
    # Markup that could not be read in the server's text was whole in the raw text, so the objection to it goes.
    draft = _with_lost_prose(draft, raw.text).with_notice(notice)
    return draft.replace(calls=calls, fault=None)


def _with_the_servers_calls(draft: Draft, raw: RawReading) -> Draft:
    if draft.fault:
        return draft
    if raw.objection and not draft.calls:  # The parser has swallowed markup that is no good call.
        fault = Fault(raw.objection.cause, raw.objection.message)
        return draft.replace(fault=fault, faulty_text=raw.faulty_text if raw.shows_markup else "")
    return _with_lost_prose(draft, raw.text) if raw.shows_markup else draft


def _with_lost_prose(draft: Draft, raw_prose: str) -> Draft:
    rest = _beyond(draft.said, raw_prose)
    if rest is None or rest.split() == draft.held.split():
        return draft
    message = f"The server's parser lost or changed text, which was restored. {_CHECK_PARSER}"
    return draft.with_notice(Notice("raw_text", message, draft.held)).replace(held=rest)


def _disagreement(theirs: Sequence[ToolCall], ours: list[ToolCall], raw: RawReading, request: Request) -> Notice | None:
    """None where the server's calls stay."""
    tools = request.tools
    if [identity_of(call, tools) for call in theirs] == [identity_of(call, tools) for call in ours]:
        return None
    if request.named_tool and any(call.name != request.named_tool for call in ours):
        return None  # The whole text is the named tool's arguments, so a call in it is part of a value.
    original = "\n".join(f"{call.name}({call.raw or call.arguments_json})" for call in theirs)
    if len(ours) > len(theirs):
        message = f"The server's parser swallowed a call, which was recovered from the raw tokens. {_CHECK_PARSER}"
        return Notice("swallowed_call", message, original)
    if len(ours) < len(theirs):
        spare = Counter(tools.resolve(call.name) or call.name for call in theirs) - Counter(call.name for call in ours)
        if not all(any(name in markup for markup in raw.refused) for name in spare):
            return None
        message = (
            "The server took a call from text that only shows, drafts or imagines one. It was withdrawn. "
            "No action is needed."
        )
        return Notice("withdrawn_call", message, original)
    theirs_fit = all(_fits(call, request) for call in theirs)
    ours_may_fit = all(call.broken or _fits(call, request) for call in ours)
    if theirs_fit and not ours_may_fit:
        return None
    message = f"The server's parser changed a call, so the raw tokens' one was taken. {_CHECK_PARSER}"
    return Notice("damaged_call", message, original)


def _with_their_ids(ours: list[ToolCall], theirs: Sequence[ToolCall], request: Request) -> Iterator[ToolCall]:
    unmatched, tools = list(theirs), request.tools
    for call in ours:
        identity = identity_of(call, tools)
        same = next((other for other in unmatched if identity_of(other, tools) == identity), None)
        namesake = next((other for other in unmatched if tools.resolve(other.name) == call.name), None)
        if same:
            unmatched.remove(same)
            # Beside a native call, an equal one from the text would be taken for the parser's leftover, and dropped.
            yield same.replace(recovered=True)
        elif namesake:
            unmatched.remove(namesake)
            yield call.replace(id=namesake.id, extra=namesake.extra)
        else:
            yield call


def _may_have_lost_a_space(call: ToolCall) -> bool:
    values: list[object] = [call.arguments]
    while values:
        value = values.pop()
        if isinstance(value, dict):
            values += value.values()
        elif isinstance(value, list):
            values += value
        elif isinstance(value, str) and MAY_HAVE_LOST_A_SPACE.search(value):
            return True
    return False


def _fits(call: ToolCall, request: Request) -> bool:
    name = request.tools.resolve(call.name)
    return name is not None and not call.broken and fits(call.arguments, request.tools[name])


def _beyond(said: str, text: str) -> str | None:
    """What `text` has beyond `said`, white space aside. None if it does not begin with it."""
    position = 0
    for word in said.split():
        start = _NOT_SPACE.search(text, position)
        if not (start and text.startswith(word, start.start())):
            return None
        position = start.start() + len(word)
    return text[position:].lstrip() if said[-1:].isspace() else text[position:]
