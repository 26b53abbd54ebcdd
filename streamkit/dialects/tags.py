"""Values between tags, for the dialects that look like XML. There is no quoting, so context finds their ends."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from streamkit.arguments.cursor import NotMine, NotYet, TooDeep
from streamkit.arguments.schema import Schema
from streamkit.dialects.literals import longest_first
from streamkit.dialects.markup import MARKUP_WORDS, Markup, arguments_from
from streamkit.jsontext import Json, load

M3 = "]<]minimax[>["
"""What stands before every tag of MiniMax M3."""

_WORDS = "|".join(MARKUP_WORDS)
_IN_TAG = re.compile(r"[^<>\n]*")
_AFTER_A_WORD = re.compile(r"(?<=[^\s>] )")
_HALF_CLOSER = re.compile(rf"(?:</(?:{_WORDS})\w*|(?<=\n)/(?:{_WORDS})\w*>)\s*\Z")
_LAST_CLOSER = re.compile(r"</([^<>\s]{1,64})>\s*")


@dataclass(frozen=True, eq=False)
class Parameters:
    """One family's spelling of the tags inside a call. Called with a cursor, it reads the arguments."""

    openers: tuple[str, ...]
    read_key: Callable[[Markup], tuple[str, bool | None]]
    """Reads on from an opener to the value. It gives the key, and whether the tag calls the value a string."""
    closers: tuple[str, ...]
    call_ends: tuple[str, ...]
    call_openers: tuple[str, ...]
    slips: tuple[str, ...] = ()
    """Misspelt openers, which count only where an opener is due."""
    framed: bool = False
    """Whether the template puts a newline on each side of a value."""
    cdata: bool = False

    @cached_property
    def tag(self) -> re.Pattern[str]:
        tags = (*self.openers, *self.closers, *self.call_ends, *self.call_openers)
        return re.compile("|".join(map(re.escape, longest_first(tags))))

    def __call__(self, markup: Markup) -> Json | str:
        if markup.text.endswith("/>", 0, markup.position):
            return {}
        if markup.peek("{"):
            return markup.json()
        schema = markup.schema
        start = doubt = markup.position
        pairs: list[tuple[str, Any]] = []
        try:
            if not markup.peek(*self.openers, *self.call_ends, *self.call_openers):
                pairs = self._first_elements(markup, schema)
            while opener := markup.accept(*self.openers, *self.slips):
                markup.opened, doubt = True, markup.position
                opens_line = markup.text[doubt - len(opener) - 1] == "\n"
                key, is_string = self.read_key(markup)
                given = {key, *(name for name, _ in pairs[-len(schema.keys) :])} if schema.keys else set()
                text = _Value(self, markup, schema, given, on_own_line=opens_line).read(key)
                pairs += self._typed(markup, schema, key, text, is_string)
            self._read_end(markup, schema, {key for key, _ in pairs})
        except (NotYet, NotMine) as fault:
            if not markup.opened:
                raise
            return markup.broken(start, doubt, fault)
        return arguments_from(pairs)

    def _read_end(self, markup: Markup, schema: Schema, given: set[str]) -> None:
        if markup.accept(*self.call_ends):
            markup.opened = True
            return
        is_closed = bool(given) and markup.accept_stray_closer()
        markup.closed_by_end = markup.at_end()
        takes_nothing = markup.marker.endswith(">") and markup.tools.resolve(markup.named or "") and not schema.keys
        is_complete = (given or takes_nothing) and schema.required <= given
        is_last = markup.closed_by_end or markup.peek(*self.call_openers, *self.call_ends * is_closed)
        if not (is_complete and is_last):
            raise markup.mismatch()

    def _typed(
        self, markup: Markup, schema: Schema, key: str, text: str, is_string: bool | None = None
    ) -> list[tuple[str, Any]]:
        """The member, or none for a blank that cannot be the value of an optional one."""
        frame = ("\r\n" if text.startswith("\r\n") else "\n") if self.framed else ""
        text, member = text.removeprefix(frame).removesuffix(frame), schema.member(key)
        if not (text.strip() or member.allows("string") or key in schema.required):
            return []
        if is_string is False and (member.types != {"string"} or text.startswith('"')):
            with suppress(ValueError, RecursionError):
                return [(key, load(text))]
        return [(key, text if is_string else member.typed(text, markup.max_depth))]

    def _first_elements(self, markup: Markup, schema: Schema) -> list[tuple[str, Any]]:
        """Arguments as `<port>Brest</port>`. Without M3's prefix, only a key of the schema shows that they are."""
        prefix = M3 if markup.peek(M3) else ""
        if not (prefix or not schema.keys or markup.peek(*(f"<{key}>" for key in schema.keys))):
            return []
        return self._elements(markup, schema, prefix, 1)

    def _elements(self, markup: Markup, schema: Schema, prefix: str, depth: int) -> list[tuple[str, Any]]:
        if depth > markup.max_depth:
            raise TooDeep
        pairs: list[tuple[str, Any]] = []
        while _element_follows(markup, prefix) and not (depth == 1 and markup.peek(*self.openers)):
            markup.expect(f"{prefix}<")
            key = markup.run(_IN_TAG)
            markup.expect(">", tight=True)
            markup.opened, is_item = True, key == "item" and key not in schema.keys and depth > 1
            inner = schema.item(len(pairs)) if is_item else schema.member(key)
            if (inner.allows("object") or inner.allows("array")) and _element_follows(markup, prefix):
                pairs.append((key, _nested(self._elements(markup, inner, prefix, depth + 1), inner)))
                markup.expect(f"{prefix}</{key}>")
            elif not (text := markup.until(f"{prefix}</{key}>")).strip() and inner.types & {"array", "object"}:
                pairs.append((key, [] if "array" in inner.types else {}))
            else:
                pairs += [(key, inner.typed(text))] if is_item else self._typed(markup, schema, key, text)
        return pairs


def _is_mention(text: str, position: int) -> bool:
    """Whether the tag at `position` follows a word and a space."""
    return bool(_AFTER_A_WORD.match(text, position))


def _element_follows(markup: Markup, prefix: str) -> bool:
    return markup.peek(f"{prefix}</", f"{prefix}<") == f"{prefix}<"


def _nested(pairs: list[tuple[str, Any]], schema: Schema) -> Json | list[Any]:
    """An object, or a list where the elements are all `<item>`."""
    items = [value for key, value in pairs if key == "item" and key not in schema.keys]
    if len(items) == len(pairs):
        return items
    if items or isinstance(members := arguments_from(pairs), str):
        raise NotMine
    return members


class _Value:
    """Finds where one value ends. Any tag may be part of it, and its own closer may be missing."""

    def __init__(self, tags: Parameters, markup: Markup, schema: Schema, given: set[str], *, on_own_line: bool) -> None:
        self._tags, self._markup, self._schema = tags, markup, schema
        self._given, self._on_own_line = given, on_own_line
        self._start = markup.position
        self._in_quoted_call = False
        self._quoted_parameters = 0
        self._is_doubtful = False
        # Where the value ends if its closer proves to be missing.
        self._next_parameter: int | None = None
        self._call_ends: list[int] = []
        self._after_call_end = 0

    def read(self, key: str) -> str:
        markup, tags, self._key = self._markup, self._tags, key
        if tags.cdata and markup.accept("<![CDATA["):
            text = markup.until("]]>")
            markup.expect(*tags.closers)
            return text
        while tag := tags.tag.search(markup.text, markup.position):
            markup.position = tag.end()
            if tag[0] in tags.closers:
                if self._closes():
                    return self._closed(tag.start()) if self._next_parameter is None else self._unclosed()
            elif tag[0] in tags.openers:
                if self._opens_sibling(tag.start()):
                    return self._unclosed()
            elif tag[0] in tags.call_ends:
                self._end_call(tag.start())
            elif self._call_ends and not markup.text[self._after_call_end : tag.start()].strip():
                return self._unclosed()
            else:  # after an end and words it may be a further call, which the lack of a closer will show
                self._in_quoted_call = True
        if markup.cut or not (markup.ended and self._call_ends):
            raise NotYet
        markup.position = len(markup.text)
        return self._unclosed()

    def _closes(self) -> bool:
        markup, tags = self._markup, self._tags
        after, following = markup.position, (*tags.openers, *tags.slips, *tags.call_ends, *tags.call_openers)
        if not markup.peek(*following, *tags.closers) and markup.accept_stray_closer():
            name = markup.text[after : markup.position].strip().strip("</>")
            if markup.text.find(f"<{name}=", self._start, after) >= 0:  # it ends a call that the value quotes
                markup.position = after
        is_followed_by_markup = markup.at_end() or markup.peek(*following)
        markup.position = after
        if self._quoted_parameters:
            # A parameter that no schema knows, or a quoted one: only the value's own closer can tell.
            self._quoted_parameters -= 1
            self._is_doubtful |= bool(is_followed_by_markup) and not self._in_quoted_call
            return False
        if not is_followed_by_markup:
            self._next_parameter = None
        return bool(is_followed_by_markup)

    def _opens_sibling(self, start: int) -> bool:
        text = self._markup.text
        opens_line = text[start - 1] == "\n"
        is_named = _is_mention(text, start) or text[start - 1] in "\"'`"
        if is_named and not self._markup.peek(">", tight=True) and self._key_that_follows() is None:
            return False
        if self._in_quoted_call:
            self._quoted_parameters += 1
        elif opens_line or not self._on_own_line:
            if self._call_ends or not self._names_parameter():
                self._quoted_parameters += 1
            elif self._next_parameter is None:
                self._next_parameter = start
            return opens_line and self._next_parameter is not None
        elif self._next_parameter is None and self._names_parameter(self._given):
            self._next_parameter = start
        return False

    def _names_parameter(self, but: Collection[str] = ()) -> bool:
        key = self._key_that_follows()
        return key is not None and key not in but and (key in self._schema.keys or not self._schema.keys)

    def _key_that_follows(self) -> str | None:
        markup, after_opener = self._markup, self._markup.position
        try:
            return self._tags.read_key(markup)[0]
        except NotMine:
            return None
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
            self._after_call_end = markup.position

    def _closed(self, end: int) -> str:
        """A closer that was written twice is no part of the value."""
        text, tags = self._markup.text[self._start : end], self._tags
        spare = sum(map(text.count, tags.closers)) - sum(text.count(opener.rstrip()) for opener in tags.openers)
        for _ in range(min(spare, 3)):
            if text.rstrip().endswith(tags.closers) and not _is_mention(
                text, last := max(map(text.rfind, tags.closers))
            ):
                text = text[:last]
        return text

    def _unclosed(self) -> str:
        markup = self._markup
        if self._next_parameter is None and (self._is_doubtful or self._quoted_parameters or len(self._call_ends) > 1):
            raise NotMine
        markup.rewind(self._call_ends[0] if self._next_parameter is None else self._next_parameter)
        text = markup.text[self._start : markup.position]
        if (last := _LAST_CLOSER.fullmatch(text, max(text.rfind("</"), 0))) and f"<{last[1]}" not in text:
            if last[1] != self._key and not any(word in last[1] for word in MARKUP_WORDS):
                raise NotMine  # the value's own last tag, or one in the place of its closer
            return text[: last.start()]
        if half := _HALF_CLOSER.search(text, max(len(text) - 64, 0)):
            return text[: half.start()]
        return text if self._tags.framed else text.removesuffix("\n")  # that of the next tag's line
