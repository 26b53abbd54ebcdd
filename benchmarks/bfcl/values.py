"""Finds delivered values that the model did not write. It shares no code with the repairs that it judges."""

import json
import re
from collections.abc import Iterator

from benchmarks.bfcl.question import Calls

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_WORDS = {True: "true", False: "false", None: "null|none"}


def altered(calls: Calls, written: str) -> list[object]:
    """The values in `calls` that are no reading of any whole value in `written`."""
    return [value for value in _leaves(calls) if not _is_in(value, written)]


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _leaves(member)
    else:
        yield value


def _is_in(value: object, written: str) -> bool:
    if value is None or isinstance(value, bool):
        return bool(re.search(rf"\b(?:{_WORDS[value]})\b", written, re.IGNORECASE))
    if not isinstance(value, str):
        return value in map(float, _NUMBER.findall(written))
    for spellings in (_in_json, _in_broken_json):
        body = "".join(f"(?:{'|'.join(map(re.escape, spellings(character)))})" for character in value)
        if re.search(rf"""[:=,\[]\s*r?(["']?){body}\1\s*(?:[,)\]}}]|$)""", written):
            return True
    return False


def _in_json(character: str) -> set[str]:
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escaped = {"".join(f"\\u{case(unit)}" for unit in units) for case in (str.lower, str.upper)}
    return {json.dumps(character, ensure_ascii=False)[1:-1], *escaped, *({r"\/"} if character == "/" else ())}


def _in_broken_json(character: str) -> set[str]:
    r"""Where a model has not escaped its text, `\b` and `\f` are two characters each."""
    if character in "\b\f":
        return {character}
    return {character, *_in_json(character), *({r"\'"} if character == "'" else ())}
