"""Values between tags, for the dialects that look like XML. There is no quoting, so context finds their ends."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from streamkit.arguments.cursor import NotMine, NotYet
from streamkit.arguments.lenient import put
from streamkit.arguments.schema import Schema
from streamkit.dialects.markup import Markup
from streamkit.jsontext import Json, load


class Key(NamedTuple):
    name: str
    is_string: bool | None = None
    """What the tag says of the value's type, if anything."""


def store(markup: Markup, members: Json, schema: Schema, key: Key, text: str) -> None:
    text, member = text.removeprefix("\n").removesuffix("\n"), schema.member(key.name)
    if not (text.strip() or member.allows("string") or key.name in schema.required):
        return
    value = text if key.is_string else member.typed(text, markup.max_depth)
    if key.is_string is False and text.startswith('"'):
        with suppress(ValueError):
            value = load(text)
    put(members, key.name, value)


@dataclass(frozen=True)
class Parameters:
    """One family's spelling of the tags inside a call."""

    openers: tuple[str, ...]
    read_key: Callable[[Markup], Key]
    """Reads on from an opener to the value."""
    closers: tuple[str, ...]
    call_ends: tuple[str, ...]
    call_openers: tuple[str, ...]

    @cached_property
    def tag(self) -> re.Pattern[str]:
        tags = (*self.openers, *self.closers, *self.call_ends, *self.call_openers)
        return re.compile("|".join(map(re.escape, sorted(tags, key=len, reverse=True))))

    def read(self, markup: Markup) -> Json | str:
        schema, start = markup.schema, markup.position
        members: Json = {}
        doubt = start
        try:
            while opener := markup.accept(*self.openers):
                markup.opened, doubt = True, markup.position
                opens_line = markup.text[doubt - len(opener) - 1] == "\n"
                key = self.read_key(markup)
                store(markup, members, schema, key, _Value(self, markup, schema, on_own_line=opens_line).read())
            if markup.accept(*self.call_ends):
                markup.opened = True
            else:
                markup.closed_by_end = markup.at_end()
                takes_nothing = (
                    markup.marker.endswith(">") and markup.tools.resolve(markup.named or "") and not schema.keys
                )
                is_complete = (members or takes_nothing) and schema.required <= members.keys()
                if not (is_complete and (markup.closed_by_end or markup.peek(*self.call_openers))):
                    raise markup.mismatch()
        except (NotYet, NotMine) as fault:
            if not markup.opened:
                raise
            return markup.broken(start, doubt, fault)
        return members


class _Value:
    """Finds where one value ends. Any tag may be part of it, and its own closer may be missing."""

    def __init__(self, tags: Parameters, markup: Markup, schema: Schema, *, on_own_line: bool) -> None:
        self._tags, self._markup, self._schema, self._on_own_line = tags, markup, schema, on_own_line
        self._start = markup.position
        self._in_quoted_call = False
        self._quoted_parameters = 0
        self._is_doubtful = False
        # Where the value ends if its closer proves to be missing.
        self._next_parameter: int | None = None
        self._call_ends: list[int] = []

    def read(self) -> str:
        markup, tags = self._markup, self._tags
        while tag := tags.tag.search(markup.text, markup.position):
            markup.position = tag.end()
            if tag[0] in tags.closers:
                if self._closes():
                    return markup.text[self._start : tag.start()] if self._next_parameter is None else self._unclosed()
            elif tag[0] in tags.openers:
                if self._opens_sibling(tag.start()):
                    return self._unclosed()
            elif tag[0] in tags.call_ends:
                self._end_call(tag.start())
            elif self._call_ends:
                return self._unclosed()
            else:
                self._in_quoted_call = True
        if markup.cut or not (markup.ended and self._call_ends):
            raise NotYet
        markup.position = len(markup.text)
        return self._unclosed()

    def _closes(self) -> bool:
        markup, tags = self._markup, self._tags
        is_followed_by_markup = markup.at_end() or markup.peek(*tags.openers, *tags.call_ends, *tags.call_openers)
        if self._quoted_parameters:
            # A parameter that no schema knows, or a quoted one: only the value's own closer can tell.
            self._quoted_parameters -= 1
            self._is_doubtful |= bool(is_followed_by_markup) and not self._in_quoted_call
            return False
        if not is_followed_by_markup:
            self._next_parameter = None
        return bool(is_followed_by_markup)

    def _opens_sibling(self, start: int) -> bool:
        opens_line = self._markup.text[start - 1] == "\n"
        if self._in_quoted_call:
            self._quoted_parameters += 1
        elif opens_line or not self._on_own_line:
            if self._call_ends or not self._names_parameter():
                self._quoted_parameters += 1
            elif self._next_parameter is None:
                self._next_parameter = start
            return opens_line and self._next_parameter is not None
        return False

    def _names_parameter(self) -> bool:
        markup, after_opener = self._markup, self._markup.position
        try:
            return self._tags.read_key(markup).name in self._schema.keys or not self._schema.keys
        except NotMine:
            return False
        finally:
            markup.position = after_opener

    def _end_call(self, start: int) -> None:
        markup = self._markup
        while markup.accept(*self._tags.call_ends):
            pass
        if self._in_quoted_call:
            self._in_quoted_call, self._quoted_parameters = False, 0
        else:
            self._call_ends.append(start)

    def _unclosed(self) -> str:
        markup = self._markup
        if self._next_parameter is None and (self._is_doubtful or self._quoted_parameters or len(self._call_ends) > 1):
            raise NotMine
        markup.rewind(self._call_ends[0] if self._next_parameter is None else self._next_parameter)
        return markup.text[self._start : markup.position]
