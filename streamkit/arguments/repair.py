"""Local repair of one call's arguments."""

import re
from contextlib import suppress
from enum import Enum
from typing import Any

from streamkit.arguments.cursor import Cursor, NotMine, NotYet
from streamkit.arguments.lenient import KeyTwice, Reader, is_number, load_once_keyed
from streamkit.arguments.schema import Schema
from streamkit.digits import exact_key
from streamkit.jsontext import Json
from streamkit.markdown import FENCE_MARK

# What may stand around the arguments: white space, a fence, and tags or tokens that are no quotes.
_MARKUP = rf"\s+|{FENCE_MARK}|<(?!\|\"\|>|escape>)[^<>{{}}]{{1,40}}>|\[/?[A-Z_]+\]"
_BEFORE = re.compile(rf"(?:{_MARKUP})*+")
_BETWEEN = re.compile(rf"(?:{_MARKUP}|<\|\"\|>|[}}\]),;]|</?[\w|]*\Z|//[^\n\"]*|/\*[^\"]*?\*/)*+")
_ONLY_MARKUP_LEFT = re.compile(rf"(?:{_MARKUP}|</?[\w|]*\Z)*+\Z")
_TAGS_BEFORE_BRACE = re.compile(r"(?:(?:\s*+</\w{1,40}>)++(?=\s*+\}))?")
# A sampled token may stand in for the call's closer. With a quote, a colon or a space it could be a value.
_STRAY_TOKEN = re.compile(r"(?:(?<=\n)[^\s\"'{\[:=]{1,40}\s*\Z)?")
_MOST_ENCODINGS = 3


class Unrepairable(Enum):
    """Why arguments stay broken. Each value ends a sentence that begins with "The arguments"."""

    UNFINISHED = "stop before they are complete"
    AMBIGUOUS = "are not a JSON object that can be read in only one way"
    SEVERAL = "are several different objects"
    KEY_TWICE = "give one key twice, with different values"


class _ClosingReader(Reader):
    """Also supplies missing braces, where the model had finished a value and owed no other."""

    def __init__(self, cursor: Cursor, schema: Schema) -> None:
        super().__init__(cursor)
        self._schema = schema

    def _stops_after(self, members: Json, value: Any) -> bool:
        self.cursor.run(_TAGS_BEFORE_BRACE)
        if not _ONLY_MARKUP_LEFT.match(self.cursor.text, self.cursor.position):
            return False
        in_array = any(isinstance(step, int) for step in self._path)
        owes_members = bool(self._schema.at(self._path).required - members.keys())
        if is_number(value) or in_array or owes_members:  # A number may have had more digits, and an array more items.
            raise NotYet
        return True


def repair(raw: str, schema: Schema | None, max_depth: int = 128) -> Json | Unrepairable:
    """The one object that broken arguments can mean, or why there is none. Without a `schema`, no brace is added."""
    try:
        values = _values(raw, schema, max_depth)
        for _ in range(_MOST_ENCODINGS - 1):
            if len(values) == 1 and isinstance(values[0], str):
                values = _values(values[0], schema, max_depth)
    except NotYet:
        return Unrepairable.UNFINISHED
    except KeyTwice:
        return Unrepairable.KEY_TWICE
    except NotMine:
        return Unrepairable.AMBIGUOUS
    return _only_object(values)


def _values(raw: str, schema: Schema | None, max_depth: int) -> list[Any]:
    """The values that stand one after another in `raw`. Nothing at all counts as null."""
    if not raw.strip():
        return [None]
    with suppress(ValueError, RecursionError):
        return [load_once_keyed(raw)]
    cursor = Cursor(raw, max_depth=max_depth)
    cursor.run(_BEFORE)
    values = []
    while not cursor.at_end():
        reader = _ClosingReader(cursor, schema) if schema else Reader(cursor)
        values.append(reader.value())
        cursor.run(_BETWEEN)
        cursor.run(_STRAY_TOKEN)
    return values


def _only_object(values: list[Any]) -> Json | Unrepairable:
    """Servers send an empty object before the arguments, or the same arguments twice."""
    if values == [None]:
        return {}
    if not values or not all(isinstance(value, dict) for value in values):
        return Unrepairable.AMBIGUOUS
    if len(values) == 1:
        return dict(values[0])
    distinct = {exact_key(value): value for value in values if value}
    if len(distinct) > 1:
        return Unrepairable.SEVERAL
    return next(iter(distinct.values()), {})
