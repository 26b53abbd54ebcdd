"""Local repair of one call's arguments."""

import re
from contextlib import suppress
from enum import Enum
from typing import Any

from streamkit.arguments.cursor import Cursor, NotMine, NotYet
from streamkit.arguments.lenient import KeyTwice, Reader, is_number, load_once_keyed
from streamkit.arguments.schema import Schema
from streamkit.jsontext import Json, canonical

_MARKUP = r"\s+|```\w*|<(?!\|\"\|>|escape>)[^<>{}]{1,40}>|\[/?[A-Z_]+\]"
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
        if is_number(value) or in_array or self._schema.at(self._path).required - members.keys():
            raise NotYet
        return True


def repair(raw: str, schema: Schema | None, max_depth: int = 128) -> Json | Unrepairable:
    """The one object that broken arguments can mean, or why there is none. No `schema`, no added braces."""
    for _ in range(_MOST_ENCODINGS):
        try:
            with suppress(ValueError, RecursionError):
                if isinstance(valid := load_once_keyed(raw), dict):  # only in broken JSON may "C:\temp" be a path
                    return valid
            values = _values(raw, schema, max_depth)
        except NotYet:
            return Unrepairable.UNFINISHED
        except KeyTwice:
            return Unrepairable.KEY_TWICE
        except NotMine:
            return Unrepairable.AMBIGUOUS
        if values == [None] or (not values and not raw.strip()):
            return {}
        if len(values) != 1 or not isinstance(values[0], str):
            break
        raw = values[0]
    if not values or not all(isinstance(value, dict) for value in values):
        return Unrepairable.AMBIGUOUS
    if len(values) == 1:
        return dict(values[0])
    distinct = {canonical(value): value for value in values if value}
    return Unrepairable.SEVERAL if len(distinct) > 1 else next(iter(distinct.values()), {})


def _values(raw: str, schema: Schema | None, max_depth: int) -> list[Any]:
    cursor = Cursor(raw, max_depth=max_depth)
    cursor.run(_BEFORE)
    values = []
    while not cursor.at_end():
        values.append((_ClosingReader(cursor, schema) if schema else Reader(cursor)).value())
        cursor.run(_BETWEEN)
        cursor.run(_STRAY_TOKEN)
    return values
