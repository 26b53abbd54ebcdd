"""Fields that a server does not know. Only those that do not shape the answer are dropped."""

import re
from collections.abc import Iterator

from streamkit.fitting.remedy import Learnt
from streamkit.jsontext import Json, as_list
from streamkit.profiles.history import REASONING_FIELDS
from streamkit.request import Request

Field = tuple[str, str]
"""Where a field stands, which is `messages`, `tools` or nothing for the body itself, and its name."""

_HARMLESS = {
    "": {"store", "metadata", "service_tier", "user", "safety_identifier", "stream_options"}
    | {"prompt_cache_key", "prompt_cache_retention", "cache_control", "cache_prompt"},
    "messages": {*REASONING_FIELDS, "cache_control", "provider_specific_fields", "annotations", "index"},
    "tools": {"cache_control"},
}
_RENAMED = ("", "max_completion_tokens")
# pydantic tries a message against each role's type, and lists these for the roles that it does not have.
_OF_ANOTHER_ROLE = {("messages", "tool_calls"), ("messages", "tool_call_id")}
_PATHS = re.compile(
    r"""Extra inputs are not permitted, field: '([^'\n]{1,300})'"""
    r"""|extra_forbidden["'], ?["']loc["']: ?(.{1,300}?), ?["']msg"""
    r"""|(?<![\w.-])([\w.-]{1,300})(?:: |\n +|\\n +)Extra inputs are not permitted(?!, field)"""
)


def refused_fields(message: str, sent: Request) -> Learnt | None:
    """None if any of them must stay, since the server would only refuse the request again."""
    fields = set(_named_in(message)) - _OF_ANOTHER_ROLE
    for field in fields:
        place, name = field
        if any(name in holder and not _may_go(field, holder[name]) for holder in _holders(sent.body, place)):
            return None
    return {"fields": tuple(sorted(fields))}


def _named_in(message: str) -> Iterator[Field]:
    for spellings in _PATHS.findall(message):
        path = re.findall(r"[\w-]+", "".join(spellings))
        if path[:1] == ["body"]:
            del path[0]
        if path:
            yield (path[0] if len(path) > 1 else ""), path[-1]


def _may_go(field: Field, value: object) -> bool:
    place, name = field
    return value is None or field == _RENAMED or name in _HARMLESS.get(place, ())


def _holders(body: Json, place: str) -> Iterator[Json]:
    """The objects in which a field of this place may stand. A tool's schema is not among them."""
    if not place:
        yield body
        return
    value = body.get(place)
    for item in as_list(value) or [value]:
        if isinstance(item, dict):
            yield item
            inner = [*as_list(item.get("content")), *as_list(item.get("tool_calls")), item.get("function")]
            yield from (each for each in inner if isinstance(each, dict))


def without_fields(request: Request, fields: tuple[Field, ...]) -> Request:
    changed = _without(request.body, "", fields)
    for place in ("messages", "tools"):
        if isinstance(changed.get(place), list) and any(where == place for where, _ in fields):
            changed[place] = [_without_inside(item, place, fields) for item in changed[place]]
    if _RENAMED in fields and request.body.get("max_completion_tokens") is not None:
        changed["max_tokens"] = request.body["max_completion_tokens"]
    gone = request.body.keys() - changed.keys()
    edits = {name: value for name, value in changed.items() if value is not request.body.get(name)}
    return request.replace(**dict.fromkeys(gone), **edits)


def _without_inside(item: object, place: str, fields: tuple[Field, ...]) -> object:
    if not isinstance(item, dict):
        return item
    kept = _without(item, place, fields)
    for key in ("content", "tool_calls"):
        if isinstance(kept.get(key), list):
            kept[key] = [_without(each, place, fields) if isinstance(each, dict) else each for each in kept[key]]
    if isinstance(kept.get("function"), dict):
        kept["function"] = _without(kept["function"], place, fields)
    return kept


def _without(holder: Json, place: str, fields: tuple[Field, ...]) -> Json:
    return {
        name: value
        for name, value in holder.items()
        if (place, name) not in fields or not _may_go((place, name), value)
    }
