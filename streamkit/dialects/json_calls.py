"""Calls as JSON objects that hold a name and arguments."""

import re

from streamkit.arguments.cursor import NotMine, NotYet
from streamkit.arguments.lenient import QUOTE_TOKENS, Reader
from streamkit.dialects.markup import NAME, Call, Markup
from streamkit.jsontext import Json, as_dict, load_object

_NAME_KEYS = ("name", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args")
_LABEL_KEYS = ("id", "type", "index", "tool_call_id")
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", **{token: token for token in QUOTE_TOKENS}}
_KEY = re.compile(r"[a-z_]{0,16}")
_DEEPEST_WRAPPING = 4  # [{"tool_calls": [{"function": {…}}]}]


def read_json_calls(markup: Markup) -> list[Call]:
    """One call or an array of them, or several of those joined by `;` or `,`."""
    calls: list[Call] = []
    while True:
        if not _read(markup, calls, 0):
            return calls
        markup.accept("}", "]", tight=True)
        end = markup.position
        if not ((markup.accept(";") or markup.accept(",", tight=True)) and markup.peek("{")):
            markup.rewind(end)
            markup.accept(";", tight=True)
            return calls


def read_keyed_calls(markup: Markup) -> list[Call]:
    """`[{"tide": {…}}]`, where the name is the key."""
    calls: list[Call] = []
    markup.expect("[")
    while markup.accept("{"):
        markup.named = name = Reader(markup).key()
        markup.expect(":")
        calls.append(Call(name, markup.json()))
        markup.accept("}")
        markup.accept(",")
    if not calls or not (markup.accept("]") or _breaks_off(markup)):
        raise markup.mismatch()
    return calls


def _read(markup: Markup, calls: list[Call], depth: int, *, is_function: bool = False) -> bool:
    """Add the calls of one array or object. False when it broke off, so nothing more of it follows."""
    if depth > _DEEPEST_WRAPPING:
        raise NotMine
    if markup.expect("{", "[") == "{":
        markup.opened |= markup.marked
        markup.accept(*"{" * markup.marked, tight=True)  # some templates show the model doubled braces
        start, count = markup.position - 1, len(calls)
        closed = _read_object(markup, calls, depth, is_function)
        if len(calls) == count + 1:
            markup.parts.append(markup.text[start : markup.position])
        return closed
    while _read(markup, calls, depth + 1):
        markup.accept(",")
        if markup.accept("]"):
            return True
        if _breaks_off(markup):
            break
    return False


def _breaks_off(markup: Markup) -> bool:
    return markup.at_end() or bool(markup.peek(*markup.closers, *(markup.markers * markup.marked)))


def _read_key(markup: Markup) -> str:
    """It reads no further than a call's own keys could go, so that a brace in prose holds little."""
    quote = _QUOTES.get(markup.accept(*_QUOTES), "")
    markup.skip_space()
    key = markup.run(_KEY)
    if key in ("name", "function") and markup.marked and markup.accept("=", tight=True):
        return "name="
    if markup.marked and not quote:
        markup.accept('"', tight=True)  # only its opening quote was lost
    if (quote and not markup.accept(quote, tight=True)) or not markup.accept(":"):
        raise markup.mismatch()
    if markup.marked and key in ("tool", "function") and markup.peek('"'):
        return "name"
    return "arguments" if markup.marked and key == "input" else key


def _read_object(markup: Markup, calls: list[Call], depth: int, is_function: bool) -> bool:
    reader = Reader(markup)
    name, arguments, inner, declares_nothing = None, None, False, False
    start = markup.named = None
    try:
        while True:
            key = _read_key(markup)
            if key in _ARGUMENT_KEYS and start is None:
                markup.skip_space()
                markup.opened, start = True, markup.position
                arguments = _as_arguments(markup, value := reader.value(), start)
                declares_nothing = is_function and key == "parameters" and not value and not markup.marked
            elif key in _NAME_KEYS and name is None and (name := reader.string()):
                markup.named = name
            elif key == "name=" and name is None:  # a blend with Qwen's tags, as in {"function=tide", …
                markup.accept('"')
                markup.named = name = markup.run(NAME)
                markup.expect('"', tight=True)
            elif key in ("function", "tool_calls") and not inner:
                if not (inner := _read(markup, calls, depth + 1, is_function=key == "function")):
                    return False
            elif key in _LABEL_KEYS and not markup.peek("{", "["):
                reader.value()
            else:
                raise _NoCall
            had_comma = markup.accept(",")
            if (closed := bool(markup.accept("}"))) or (not had_comma and _breaks_off(markup)):
                break
            if not (had_comma or markup.peek(' "', "\n", tight=True)):
                raise NotMine
    except (NotYet, NotMine) as fault:
        is_record = isinstance(fault, _NoCall) and key in ("description", "strict")
        if name is None or start is None or is_record or _is_definition(markup, arguments):
            raise
        calls.append(Call(name, markup.broken(start, max(start, reader.last_string), fault)))
        return False
    if inner and name is None and start is None:
        return closed
    if name is None or (start is None and not (markup.marked and closed)) or _is_definition(markup, arguments):
        raise NotMine if closed else markup.mismatch()
    if declares_nothing or (start is None and _arguments_follow(markup)):
        raise NotMine
    calls.append(Call(name, arguments or {}))
    return closed


def _arguments_follow(markup: Markup) -> bool:
    """A stray brace has closed the object before its arguments, so it is no call without any."""
    end = markup.position
    markup.accept(",")
    markup.accept(*_QUOTES)
    found = markup.peek(*(key + after for key in _ARGUMENT_KEYS for after in (*_QUOTES.values(), ":")))
    markup.rewind(end)
    return bool(found)


class _NoCall(NotMine):
    """The object has a member that no call has."""


def _as_arguments(markup: Markup, value: object, start: int) -> Json | str:
    if isinstance(value, dict):
        return markup.as_written(value, start, markup.position)
    if value is None or value == "":
        return {}
    if isinstance(value, str) and (markup.marked or load_object(value) is not None):
        return value
    raise NotMine


def _is_definition(markup: Markup, arguments: Json | str | None) -> bool:
    """Small models echo a tool's schema in the place of a call."""
    if not (members := load_object(arguments) if isinstance(arguments, str) else arguments):
        return False
    schema = markup.schema
    if members.get("type") == "object" and isinstance(members.get("properties"), dict):
        return "properties" not in schema.keys
    return all("type" in as_dict(value) and not schema.member(key).allows("object") for key, value in members.items())
