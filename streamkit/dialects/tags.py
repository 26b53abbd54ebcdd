"""Values between tags, for the dialects that look like XML. There is no quoting, so context finds their ends."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from streamkit.arguments.cursor import NotMine, NotYet
from streamkit.arguments.lenient import put
from streamkit.arguments.schema import Schema
from streamkit.dialects.cursor import Markup
from streamkit.jsontext import Json


def store(markup: Markup, members: Json, schema: Schema, key: str, text: str, *, is_string: bool = False) -> None:
    text, member = text.removeprefix("\n").removesuffix("\n"), schema.member(key)
    if text.strip() or member.allows("string") or key in schema.required:
        put(members, key, text if is_string else member.typed(text, markup.max_depth))


@dataclass(frozen=True)
class Parameters:
    """One family's spelling of the tags inside a call."""

    openers: tuple[str, ...]
    read_key: Callable[[Markup], tuple[str, bool]]
    """Reads on from an opener to the value. Gives the key, and whether the tag says that it is a string."""
    closers: tuple[str, ...]
    call_ends: tuple[str, ...]
    call_openers: tuple[str, ...]

    @cached_property
    def _tag(self) -> re.Pattern[str]:
        tags = (*self.openers, *self.closers, *self.call_ends, *self.call_openers)
        return re.compile("|".join(map(re.escape, sorted(tags, key=len, reverse=True))))

    def read(self, markup: Markup) -> Json | str:
        schema, start = markup.schema, markup.position
        members: Json = {}
        doubt = start
        try:
            while markup.accept(*self.openers):
                markup.opened, doubt = True, markup.position
                key, is_string = self.read_key(markup)
                store(markup, members, schema, key, self._value(markup, schema), is_string=is_string)
            if markup.accept(*self.call_ends):
                markup.opened = True
            else:
                markup.closed_by_end = markup.at_end()
                is_complete = members and schema.required <= members.keys()
                if not (is_complete and (markup.closed_by_end or markup.peek(*self.call_openers))):
                    raise markup.mismatch()
        except (NotYet, NotMine) as fault:
            if not markup.opened:
                raise
            return markup.broken(start, doubt, fault)
        return members

    def _value(self, markup: Markup, schema: Schema) -> str:
        text, start = markup.text, markup.position
        in_quoted_call, unclosed = False, 0
        while tag := self._tag.search(text, markup.position):
            markup.position = tag.end()
            opens_line = text[tag.start() - 1] == "\n"
            if tag[0] in self.call_openers:
                in_quoted_call = in_quoted_call or opens_line or bool(markup.peek(*self.call_openers, *self.openers))
            elif in_quoted_call:
                in_quoted_call = tag[0] not in self.call_ends or bool(markup.peek(*self.call_ends))
            elif tag[0] in self.closers:
                if markup.at_end() or markup.peek(*self.openers, *self.call_ends, *self.call_openers):
                    if unclosed:  # a parameter that no schema knows, or a quoted one: no telling which
                        raise NotMine
                    return text[start : tag.start()]
                unclosed = max(unclosed - 1, 0)
            elif tag[0] in self.openers:
                if self._opens_parameter(markup, schema, opens_line):
                    markup.position = tag.start()
                    return text[start : tag.start()]
                unclosed += opens_line
            elif markup.at_end() or markup.peek(*self.call_ends, *self.call_openers):
                markup.position = tag.start()
                return text[start : tag.start()]
        raise NotYet

    def _opens_parameter(self, markup: Markup, schema: Schema, opens_line: bool) -> bool:
        """Whether an opener inside a value means that its closer was left out."""
        after_opener = markup.position
        try:
            key = self.read_key(markup)[0]
        except NotMine:
            return False
        finally:
            markup.position = after_opener
        return opens_line and (key in schema.keys or not schema.keys)
