"""Reads a set of cases."""

import logging
import re
import zlib
from collections import Counter
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path

import msgspec

from streamkit.client.requests import as_history
from streamkit.jsontext import Json, as_str, canonical
from streamkit.live.cases import Case
from streamkit.live.evaluation.rows import LISTS, rows_in
from streamkit.live.textfiles import text_in
from streamkit.request import SYSTEM_ROLES

_FIELDS = ("name", "user", "messages", *LISTS, "says_only", "arguments", "max_steps", "note")
_ROLES = (*sorted(SYSTEM_ROLES), "user", "assistant", "tool")
_LONGEST_NAME = 50
_LOG = logging.getLogger("streamkit")


def read_set(path: Path, warn: Callable[[str], object] = _LOG.warning) -> list[Case]:
    """Raises `ValueError`, with the line and the cause. `warn` is told what was assumed or ignored."""
    try:
        text = text_in(path.read_bytes(), lambda doubt: warn(f"{path}: {doubt}"))
    except OSError as fault:
        raise ValueError(f"Cannot read {path}: {fault.strerror}.") from fault
    except UnicodeError as fault:
        raise ValueError(
            f"{path} is damaged, or is not text in UTF-8. Save it as CSV or JSON Lines, in UTF-8."
        ) from fault
    try:
        rows = dict(rows_in(text))
        ignored = _ignored_fields(rows)
        cases = _named({line: _case(line, fields) for line, fields in rows.items()})
    except ValueError as fault:
        raise ValueError(f"{path}, {fault}.") from fault
    if not cases:
        raise ValueError(f"{path} has no cases.")
    if ignored:
        warn(f"{path}: Ignoring {', '.join(map(repr, ignored))}. The fields of a case are: {', '.join(_FIELDS)}.")
    return cases


def _ignored_fields(rows: dict[int, Json]) -> list[str]:
    """A misspelt field is refused, since its case would pass without what it expects."""
    ignored: dict[str, None] = {}
    for line, fields in rows.items():
        for field, value in fields.items():
            if value is None or field in _FIELDS or field in ignored:
                continue
            if meant := get_close_matches(field, set(_FIELDS) - {"note"}, n=1, cutoff=0.75):
                raise ValueError(
                    f"line {line}: {field!r} is no field of a case. Write {meant[0]!r}, or a name less like it"
                )
            ignored[field] = None
    return list(ignored)


def _named(by_line: dict[int, Case]) -> list[Case]:
    """No name depends on a line, so that `compare` still pairs the cases after rows have moved."""
    counts = Counter[str]()
    for line, case in sorted(by_line.items(), key=lambda item: repr(item[1])):
        if not case.name:
            name = _name_for(case.messages)
            counts[name] += 1
            if counts[name] > 1:
                name += f" ({counts[name]})"
            by_line[line] = msgspec.structs.replace(case, name=name)
    lines: dict[str, int] = {}
    for line, case in by_line.items():
        if lines.setdefault(case.name, line) != line:
            raise ValueError(f"line {line}: another case is named {case.name!r}")
    return list(by_line.values())


def _case(line: int, given: Json) -> Case:
    fields = {key: _as_meant(key, value) for key, value in given.items() if key in _FIELDS and value is not None}
    try:
        if ("user" in fields) == ("messages" in fields):
            raise ValueError("a case needs either `user` or `messages`")
        if "user" in fields:
            fields["messages"] = as_history(msgspec.convert(fields["user"], str))
        case = msgspec.convert({"name": ""} | fields, Case, strict=False)
        return msgspec.structs.replace(case, messages=list(map(_with_known_role, as_history(case.messages))))
    except ValueError as fault:
        raise ValueError(f"line {line}: {str(fault).rstrip('.')}") from fault


def _name_for(messages: list[Json]) -> str:
    question = as_str(messages[-1].get("content"))
    if len(messages) == 1 and 0 < len(question) <= _LONGEST_NAME:
        return question
    return f"{question[:_LONGEST_NAME]}… {zlib.crc32(ascii(canonical(messages)).encode()):08x}"


def _with_known_role(message: Json) -> Json:
    """A chat template may leave out a message whose role it does not know, and the model would be blamed."""
    if (role := str(message["role"]).strip().lower()) not in _ROLES:
        raise ValueError(f"{message['role']!r} is no role. These are: {', '.join(_ROLES)}")
    return message | {"role": role}


def _as_meant(field: str, value: object) -> object:
    """A string stands for the list of its items, and a number for its text."""
    if field in LISTS and isinstance(value, str):
        separator = r"[|\n,;]" if field.endswith("calls") else r"[|\n]"  # no tool's name holds a comma
        return [item.strip() for item in re.split(separator, value) if item.strip()]
    if field in LISTS:
        return [_as_text(item) for item in (value if isinstance(value, list) else [value])]
    return _as_text(value) if field in ("name", "says_only") else value


def _as_text(value: object) -> object:
    return str(value) if type(value) in (int, float) else value
