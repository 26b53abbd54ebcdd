"""Conversion by schema: a value that fails is converted when that loses nothing and makes it pass."""

import copy
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

import jsonschema_rs
from jsonschema_rs import ValidationError, Validator

from streamkit.arguments.lenient import QUOTE_TOKENS
from streamkit.arguments.schema import Schema
from streamkit.jsontext import Json, dump, load

_Path = tuple[str | int, ...]
_UNCONVERTIBLE = object()
_FRACTION = re.compile(r"(?<![\w.])-?(?:0|[1-9]\d*+)(?:\.\d++(?:[eE][+-]?\d++)?|[eE][+-]?\d++)", re.ASCII)
_STRING_OR_FRACTION = re.compile(rf'"(?:[^"\\]++|\\.)*+"|{_FRACTION.pattern}', re.ASCII)


def validator_for(schema: object) -> Validator | None:
    """None when the schema is invalid or refers outside itself. Nothing is ever fetched."""
    try:
        return _compile(dump(schema))
    except (ValueError, TypeError, RecursionError):
        return None


@lru_cache(maxsize=256)
def _compile(schema: str) -> Validator:
    return jsonschema_rs.validator_for(load(schema), offline=True)


def violations(arguments: Json, validator: Validator) -> list[ValidationError]:
    try:
        return list(validator.iter_errors(arguments))
    except ValueError:  # half a surrogate pair, or nesting past the validator's own limit
        return []


def depth_of(value: object) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return depth


def without_leaks(value: Any, schema: Schema, *, null_as_text: bool) -> Any:
    """The two changes that are made even to a value that passes."""
    if isinstance(value, dict):
        return {k: without_leaks(v, schema.member(k), null_as_text=null_as_text) for k, v in value.items()}
    if isinstance(value, list):
        return [without_leaks(v, schema.item(i), null_as_text=null_as_text) for i, v in enumerate(value)]
    if isinstance(value, str):
        token = QUOTE_TOKENS[0]
        if value.startswith(token) and value.endswith(token) and value.count(token) == 2:
            value = value[len(token) : -len(token)]
        if null_as_text and value == "null" and "null" in schema.types:
            return None
    return value


def convert(arguments: Json, validator: Validator, raw: str = "") -> Json:
    """`raw` is the text that the arguments were read from, where 1.10 still differs from 1.1."""
    errors = violations(arguments, validator)
    if not errors:
        return arguments
    trial = _Trial(copy.deepcopy(arguments), raw)
    # An array that was in a string may hold more to convert.
    while trial.apply(errors):
        errors = violations(trial.arguments, validator)
    trial.take_back(errors)
    return trial.arguments


def respelled(arguments: Json, written: str) -> str:
    """`arguments` as JSON, with each fraction as it was `written`: a float may not hold all its digits."""
    spellings = _spellings(written)

    def spelling(token: re.Match[str]) -> str:
        known = spellings.get(float(token[0]), set()) if token[0][0] != '"' else set()
        return next(iter(known)) if len(known) == 1 else token[0]

    return _STRING_OR_FRACTION.sub(spelling, dump(arguments))


def _spellings(written: str) -> dict[float, set[str]]:
    spellings: dict[float, set[str]] = {}
    for literal in _FRACTION.findall(written):
        spellings.setdefault(float(literal), set()).add(literal)
    return spellings


class _Trial:
    def __init__(self, arguments: Json, raw: str) -> None:
        self.arguments, self._raw = arguments, raw
        self._originals: dict[_Path, Any] = {}

    def apply(self, errors: list[ValidationError]) -> bool:
        changes = dict(change for error in errors for change in self._changes(error))
        for path, value in changes.items():
            holder, key = self._place(path)
            self._originals[path], holder[key] = holder[key], value
        return bool(changes)

    def take_back(self, errors: list[ValidationError]) -> None:
        """Undo each conversion that did not make its value pass."""
        failing = [self._path(error) for error in errors]
        at_or_above = {path[:length] for path in failing for length in range(len(path) + 1)}
        unions = {path for path, error in zip(failing, errors, strict=True) if _branches(error)}
        for path, original in reversed(self._originals.items()):
            if path in at_or_above or any(path[:length] in unions for length in range(len(path))):
                holder, key = self._place(path)
                holder[key] = original

    def _changes(self, error: ValidationError) -> list[tuple[_Path, Any]]:
        if (path := self._path(error)) and path not in self._originals:
            holder, key = self._place(path)
            if (value := self._other_reading(holder[key])) is not _UNCONVERTIBLE:
                return [(path, value)]
        for branch in _branches(error):
            changes = [self._changes(inner) for inner in branch]
            if changes and all(changes):
                return [change for some in changes for change in some]
        return []

    def _other_reading(self, value: object) -> object:
        if type(value) is int:
            return str(value)
        if isinstance(value, float):
            spellings = self._spellings.get(value, ())
            return next(iter(spellings)) if len(spellings) == 1 else _UNCONVERTIBLE
        if not isinstance(value, str):
            return _UNCONVERTIBLE
        with suppress(ValueError, ArithmeticError, RecursionError):
            read = load(value.lower() if value in ("True", "False") else value)
            if not isinstance(read, float):
                return _UNCONVERTIBLE if isinstance(read, str) else read
            if Decimal(value) == Decimal(repr(read)):
                return int(Decimal(value)) if read.is_integer() else read
        return _UNCONVERTIBLE

    @cached_property
    def _spellings(self) -> dict[float, set[str]]:
        return _spellings(self._raw)

    def _path(self, error: ValidationError) -> _Path:
        return tuple(_steps(self.arguments, error.instance_path))

    def _place(self, path: _Path) -> tuple[Any, str | int]:
        holder: Any = self.arguments
        for step in path[:-1]:
            holder = holder[step]
        return holder, path[-1]


def _steps(value: Any, reported: Iterable[str | int]) -> Iterator[str | int]:
    """The validator reports a key that looks like a number as that number."""
    for step in reported:
        if isinstance(value, dict) and (step := str(step)) not in value:
            return
        yield step
        value = value[step]


def _branches(error: ValidationError) -> list[list[ValidationError]]:
    return getattr(error.kind, "context", [])
