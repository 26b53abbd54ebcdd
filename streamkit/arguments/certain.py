"""The beginning of a call's arguments, as far as no repair or conversion will change it."""

import json
import re
from collections import deque
from dataclasses import dataclass

from streamkit.arguments.doubts import doubts_in
from streamkit.arguments.schema import Schema
from streamkit.jsontext import dump, load_object

# Leaked markup is taken off a value's end, so the end must still be here when it shows.
_KEPT_BACK = 32
_LONGEST_TOKEN = 1024
_ESCAPE = r'\\["\\/nrt]|\\u(?![dD][89abAB])[0-9a-fA-F]{4}|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}'
_IN_STRING = re.compile(rf'(?:[^"\\\ud800-\udfff]++|{_ESCAPE})++')
_CONTROL = re.compile(r"[\x00-\x1f]")
# Python's own \s and \d take characters that JSON does not.
_SPACE = r"[ \t\n\r]*+"
_INTEGER = r"-?(?:0|[1-9][0-9]*)"
_NUMBER = rf"{_INTEGER}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_KEY = re.compile(rf'{_SPACE}"([^"\\\x00-\x1f]*)"{_SPACE}:')
_AFTER_VALUE = re.compile(rf"{_SPACE}([,\]}}])")
_VALUE = re.compile(
    rf'{_SPACE}(?:(?P<string>")|(?P<object>\{{(?=\s*\S))|(?P<array>\[(?=\s*\S))|(?:(?P<boolean>true|false)'
    rf"|(?P<null>null)|(?P<integer>{_INTEGER})|(?P<number>{_NUMBER}))(?={_SPACE}[,\]}}]))"
)
_SPELLING = re.compile(rf'(?P<string>"(?:[^"\\]++|\\.)*+)(?P<quote>"?)|(?P<number>{_NUMBER})|\s+', re.DOTALL)


@dataclass(slots=True)
class _Container:
    schema: Schema
    closer: str
    count: int = 0


class CertainArguments:
    """Follows valid JSON that fits its schema, and stops for good at anything else. It never gives the last brace."""

    def __init__(self, schema: Schema) -> None:
        self.is_closed = False
        self._is_stuck = False
        self._unread = ""
        self._open: list[_Container] = []
        self._schema: Schema | None = schema
        """The schema of the value that must come next, if one must."""
        self._in_string = False
        self._after_value = False
        self._lead_in = ""
        """Punctuation and keys, which are certain only with the value that follows them."""
        self._tail = ""
        """The end of the open string."""
        self._sure: deque[str] = deque()
        self._size = 0

    def add(self, text: str) -> None:
        if self._is_stuck or self.is_closed:
            return
        text, position = self._unread + text, 0
        while not (self._is_stuck or self.is_closed):
            end = self._step(text, position)
            if end is None:
                break
            position = end
        self._unread = text[position:]
        if len(self._unread) > _LONGEST_TOKEN:
            self._is_stuck = True

    def take(self) -> str:
        """What has become certain since the last time."""
        pieces = []
        while self._sure and self._size - len(self._sure[0]) >= _KEPT_BACK:
            pieces.append(self._sure.popleft())
            self._size -= len(pieces[-1])
        return "".join(pieces)

    def _step(self, text: str, position: int) -> int | None:
        """Read one token, and give its end."""
        if self._in_string:
            return self._string(text, position)
        if self._schema is not None:
            return self._value(self._schema, text, position)
        return self._between_values(self._open[-1], text, position)

    def _between_values(self, container: _Container, text: str, position: int) -> int | None:
        """Read a closer, a comma or a key."""
        found = _AFTER_VALUE.match(text, position)
        if found and found[1] == container.closer and (self._after_value or not container.count):
            self._open.pop()
            self._after_value = True
            self.is_closed = not self._open
        elif self._after_value:
            if not (found and found[1] == ","):
                return None
            self._after_value = False
        elif container.closer == "]":
            self._schema = container.schema.item(container.count)
            container.count += 1
            return self._step(text, position)
        elif found := _KEY.match(text, position):
            self._is_stuck = bool(container.schema.keys) and found[1] not in container.schema.keys
            self._schema = container.schema.member(found[1])
            container.count += 1
        else:
            return None
        self._lead_in += found[0]
        return found.end()

    def _value(self, schema: Schema, text: str, position: int) -> int | None:
        found = _VALUE.match(text, position)
        if not found:
            return None
        kind = found.lastgroup or ""
        if not schema.allows(kind) or not (self._open or kind == "object"):
            self._is_stuck = True
            return None
        if kind in ("object", "array"):
            self._open.append(_Container(schema, "}" if kind == "object" else "]"))
        self._schema = None
        self._in_string = kind == "string"
        self._tail = ""
        self._after_value = kind not in ("object", "array")
        self._keep(found[0])
        return found.end()

    def _string(self, text: str, position: int) -> int | None:
        if found := _IN_STRING.match(text, position):
            if len(self._tail) > _KEPT_BACK:  # Half of a doubled backslash would look like an escape.
                self._tail = self._tail[-_KEPT_BACK:].lstrip("\\")
            self._tail += found[0]
            self._is_stuck = '<|\\"|>' in self._tail or bool(doubts_in(self._tail).words)
            if not self._is_stuck:  # A raw newline has only one reading.
                self._keep(_CONTROL.sub(lambda control: dump(control[0])[1:-1], found[0]))
            return found.end()
        if not text.startswith('"', position):
            return None
        may_end_in_markup = self._tail.removesuffix("\\n").rstrip().endswith(">")
        self._is_stuck = may_end_in_markup or self._tail == "null"
        self._in_string = False
        self._lead_in = '"'
        return position + 1

    def _keep(self, text: str) -> None:
        self._sure.append(self._lead_in + text)
        self._size += len(self._sure[-1])
        self._lead_in = ""


def continued(begun: str, whole: str) -> str | None:
    """`whole`, spelt so that it starts with `begun`. None if it says something else."""
    if whole.startswith(begun):
        return whole
    start, compact = _compact(begun), _compact(whole)
    spellings = iter(_numbers_in(compact))
    # A stage may have written 1.50 as 1.5. Whether the two are equal is left to the last line.
    start = _SPELLING.sub(lambda found: next(spellings, "") if found["number"] else found[0], start)
    spelt = begun + compact[len(start) :]
    return spelt if compact.startswith(start) and load_object(spelt) == load_object(whole) else None


def _numbers_in(text: str) -> list[str]:
    return [found["number"] for found in _SPELLING.finditer(text) if found["number"]]


def _compact(text: str) -> str:
    """One spelling for white space and escapes. The last string may be open."""
    return _SPELLING.sub(_respelt, text)


def _respelt(found: re.Match[str]) -> str:
    if found["string"]:
        return dump(json.loads(found["string"] + '"'))[:-1] + found["quote"]
    return found["number"] or ""
