"""Arguments as tags, in one of two ways.

<parameter=port>Brest</parameter>      a family's own tags, which hold the key
<port>Brest</port>                     elements that are named after the key, and may nest
"""

import re
from contextlib import suppress
from typing import Any

from streamkit.arguments.cursor import NotMine, NotYet, TooDeep
from streamkit.arguments.schema import Schema
from streamkit.arguments.untyped import typed
from streamkit.dialects.markup import Markup, Pairs, arguments_from, members_from
from streamkit.dialects.tag_values import ValueReader
from streamkit.dialects.tags import Key, Tags
from streamkit.digits import load_exact
from streamkit.jsontext import Json

M3 = "]<]minimax[>["
"""What stands before every tag of MiniMax M3."""

_IN_TAG = re.compile(r"[^<>\n]*")


def read_parameters(tags: Tags, markup: Markup) -> Json | str:
    """Read from the end of a call's opening tag to the end of the call."""
    if markup.text.endswith("/>", 0, markup.position):
        return {}
    if markup.peek("{"):
        return markup.json()
    return _Parameters(tags, markup).read()


class _Parameters:
    def __init__(self, tags: Tags, markup: Markup) -> None:
        self._tags, self._markup, self._schema = tags, markup, markup.schema

    def read(self) -> Json | str:
        markup, tags, schema = self._markup, self._tags, self._schema
        start = last_opener_end = markup.position
        try:
            pairs = self._leading_elements()
            owed = set(schema.keys).difference(name for name, _ in pairs)
            while opener := markup.accept(*tags.openers, *tags.slips):
                markup.opened = True
                last_opener_end = markup.position
                opened_at = markup.position - len(opener)
                key = tags.read_key(markup)
                owed.discard(key.name)
                reader = ValueReader(tags, markup, opened_at=opened_at, key=key.name, keys=schema.keys, owed=owed)
                pairs += self._member(schema, key, reader.read())
            self._read_end({name for name, _ in pairs})
        except (NotYet, NotMine) as fault:
            if not markup.opened:
                raise
            return markup.broken(start, last_opener_end, fault)
        return arguments_from(pairs)

    def _read_end(self, given: set[str]) -> None:
        """A call may lack its end if it has all that it needs, and nothing but another call follows."""
        markup, tags, schema = self._markup, self._tags, self._schema
        if markup.accept(*tags.call_ends):
            markup.opened = True
            return
        may_follow = tags.call_openers
        if given and markup.accept_stray_closer():
            may_follow += tags.call_ends
        markup.closed_by_end = markup.at_end()
        takes_nothing = markup.marker.endswith(">") and markup.tools.resolve(markup.named or "") and not schema.keys
        is_complete = (given or takes_nothing) and schema.required <= given
        is_last = markup.closed_by_end or markup.peek(*may_follow)
        if not (is_complete and is_last):
            raise markup.mismatch()

    def _member(self, parent: Schema, key: Key, text: str) -> Pairs:
        """The key with its value. A blank that cannot be the value of an optional member gives nothing."""
        if self._tags.framed:
            frame = "\r\n" if text.startswith("\r\n") else "\n"
            text = text.removeprefix(frame).removesuffix(frame)
        schema = parent.member(key.name)
        if not (text.strip() or schema.allows("string") or key.name in parent.required):
            return []
        if key.is_string:
            return [(key.name, text)]
        # Models also call a value JSON when it is a plain string, so the schema has the last word.
        if key.is_string is False and (schema.types != {"string"} or text.startswith('"')):
            with suppress(ValueError, RecursionError):
                return [(key.name, load_exact(text))]
        return [(key.name, typed(text, schema, self._markup.max_depth))]

    def _leading_elements(self) -> Pairs:
        """Arguments as `<port>Brest</port>`. Without M3's prefix, only a key of the schema shows that they are."""
        markup, tags, keys = self._markup, self._tags, self._schema.keys
        if markup.peek(*tags.openers, *tags.call_ends, *tags.call_openers):
            return []
        prefix = markup.peek(M3)
        if prefix or not keys or markup.peek(*(f"<{key}>" for key in keys)):
            return self._elements(self._schema, prefix, depth=1)
        return []

    def _elements(self, parent: Schema, prefix: str, depth: int) -> Pairs:
        markup = self._markup
        if depth > markup.max_depth:
            raise TooDeep
        pairs: Pairs = []
        while self._element_follows(prefix):
            if depth == 1 and markup.peek(*self._tags.openers):
                break
            markup.expect(f"{prefix}<")
            name = markup.run(_IN_TAG)
            markup.expect(">", tight=True)
            markup.opened = True
            closer = f"{prefix}</{name}>"
            is_item = depth > 1 and _is_item(name, parent)
            schema = parent.item(len(pairs)) if is_item else parent.member(name)
            if (schema.allows("object") or schema.allows("array")) and self._element_follows(prefix):
                pairs.append((name, _nested(self._elements(schema, prefix, depth + 1), schema)))
                markup.expect(closer)
                continue
            text = markup.until(closer)
            if not text.strip() and schema.types & {"array", "object"}:
                pairs.append((name, [] if "array" in schema.types else {}))
            elif is_item:
                pairs.append((name, typed(text, schema, markup.max_depth)))
            else:
                pairs += self._member(parent, Key(name), text)
        return pairs

    def _element_follows(self, prefix: str) -> bool:
        return self._markup.peek(f"{prefix}</", f"{prefix}<") == f"{prefix}<"


def _is_item(name: str, parent: Schema) -> bool:
    return name == "item" and name not in parent.keys


def _nested(pairs: Pairs, schema: Schema) -> Json | list[Any]:
    """An object, or a list where the elements are all `<item>`."""
    items = [value for name, value in pairs if _is_item(name, schema)]
    if len(items) == len(pairs):
        return items
    if items:
        raise NotMine
    return members_from(pairs)
