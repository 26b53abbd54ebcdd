"""Calls as JSON objects that hold a name and arguments."""

import re
from itertools import product

from streamkit.arguments.cursor import NotMine, NotYet
from streamkit.arguments.lenient import QUOTE_TOKENS, Reader
from streamkit.dialects.markup import Call, Markup
from streamkit.jsontext import Json, as_dict, load_object

_NAME_KEYS = ("name", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args")
_WRAPPER_KEYS = ("function", "tool_calls")
_LABEL_KEYS = ("id", "type", "index", "tool_call_id")
_DEFINITION_KEYS = ("description", "strict")
# A blend with Qwen's tags, as in {"function=tide", "arguments": …}.
_BLENDED_NAME = "name="

_CLOSING_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", **{token: token for token in QUOTE_TOKENS}}
_ENDED_ARGUMENT_KEYS = tuple(key + end for key, end in product(_ARGUMENT_KEYS, (*_CLOSING_QUOTES.values(), ":")))
# It reads no further than a call's own keys could go, so that a brace in prose holds little text back.
_KEY = re.compile(r"[a-z_]{0,16}")
_DEEPEST_WRAPPING = 4  # [{"tool_calls": [{"function": {…}}]}]


def read_json_calls(markup: Markup) -> list[Call]:
    """Read one call or an array of them, or several of those joined by `;` or `,`."""
    calls: list[Call] = []
    while _read_value(markup, calls, depth=0):
        markup.accept("}", "]", tight=True)  # Models often close one bracket too many.
        end = markup.position
        is_joined = markup.accept(";") or markup.accept(",", tight=True)
        if not (is_joined and markup.peek("{")):
            markup.rewind(end)
            markup.accept(";", tight=True)
            break
    return calls


def read_keyed_calls(markup: Markup) -> list[Call]:
    """Read `[{"tide": {…}}]`, where the name is the key."""
    calls: list[Call] = []
    markup.expect("[")
    while markup.accept("{"):
        name = markup.named = Reader(markup).key()
        markup.expect(":")
        calls.append(Call(name, markup.json()))
        markup.accept("}")
        markup.accept(",")
    if not calls or not (markup.accept("]") or _breaks_off(markup)):
        raise markup.mismatch()
    return calls


def _read_value(markup: Markup, calls: list[Call], depth: int, *, under_function: bool = False) -> bool:
    """Add the calls of one array or object, and say whether it was closed. If not, nothing more of it follows."""
    if depth > _DEEPEST_WRAPPING:
        raise NotMine
    if markup.expect("{", "[") == "[":
        return _read_array(markup, calls, depth)
    if markup.marked:
        markup.opened = True
        markup.accept("{", tight=True)  # Some templates show the model doubled braces.
    start, count = markup.position - 1, len(calls)
    is_closed = _CallObject(markup, calls, depth, under_function=under_function).read()
    if len(calls) == count + 1:
        markup.parts.append(markup.text[start : markup.position])
    return is_closed


def _read_array(markup: Markup, calls: list[Call], depth: int) -> bool:
    while _read_value(markup, calls, depth + 1):
        markup.accept(",")
        if markup.accept("]"):
            return True
        if _breaks_off(markup):
            break
    return False


def _breaks_off(markup: Markup) -> bool:
    """Whether the call's markup ends here, though its brackets are still open."""
    if markup.at_end() or markup.peek(*markup.closers):
        return True
    return markup.marked and bool(markup.peek(*markup.markers))


class _Definition(NotMine):
    """The object has a member that only the definition of a tool has."""


class _CallObject:
    """Reads one object, from just after its brace. It is a call, or a wrapper around some."""

    def __init__(self, markup: Markup, calls: list[Call], depth: int, *, under_function: bool) -> None:
        self._markup, self._calls, self._depth, self._under_function = markup, calls, depth, under_function
        self._reader = Reader(markup)
        self._name: str | None = None
        self._arguments: Json | str | None = None
        self._arguments_start: int | None = None
        self._is_wrapper = False
        self._defines_empty_tool = False

    def read(self) -> bool:
        """Add what it holds to the calls, and say whether it was closed."""
        markup = self._markup
        markup.named = None
        try:
            while True:
                key = self._read_key()
                if key in _WRAPPER_KEYS and not self._is_wrapper:
                    self._is_wrapper = True
                    if not _read_value(markup, self._calls, self._depth + 1, under_function=key == "function"):
                        return False
                else:
                    self._read_member(key)
                had_comma = markup.accept(",")
                is_closed = bool(markup.accept("}"))
                if is_closed or (not had_comma and _breaks_off(markup)):
                    break
                if not (had_comma or markup.peek(' "', "\n", tight=True)):
                    raise NotMine
        except _Definition:
            raise
        except (NotYet, NotMine) as fault:
            if self._name is None or self._arguments_start is None or self._echoes_schema():
                raise
            doubt = max(self._arguments_start, self._reader.last_string)
            self._calls.append(Call(self._name, markup.broken(self._arguments_start, doubt, fault)))
            return False
        is_only_a_wrapper = self._is_wrapper and self._name is None and self._arguments_start is None
        if not is_only_a_wrapper:
            self._calls.append(self._call(is_closed=is_closed))
        return is_closed

    def _read_key(self) -> str:
        """Read a key and its colon. After a marker, the slips that models make in a key are forgiven."""
        markup = self._markup
        closing_quote = _CLOSING_QUOTES.get(markup.accept(*_CLOSING_QUOTES))
        markup.skip_space()
        key = markup.run(_KEY)
        if markup.marked and key in ("name", "function") and markup.accept("=", tight=True):
            return _BLENDED_NAME
        if closing_quote:
            markup.expect(closing_quote, tight=True)
        elif markup.marked:
            markup.accept('"', tight=True)  # Only its opening quote was lost.
        markup.expect(":")
        if markup.marked and key in ("tool", "function") and markup.peek('"'):
            return "name"
        if markup.marked and key == "input":
            return "arguments"
        return key

    def _read_member(self, key: str) -> None:
        markup = self._markup
        if key in _ARGUMENT_KEYS and self._arguments_start is None:
            self._read_arguments(key)
        elif key in _NAME_KEYS and self._name is None:
            self._name = self._reader.string()
            if not self._name:
                raise NotMine
            markup.named = self._name
        elif key == _BLENDED_NAME and self._name is None:
            markup.accept('"')
            self._name = markup.named = markup.word()
            markup.expect('"', tight=True)
        elif key in _LABEL_KEYS and not markup.peek("{", "["):
            self._reader.value()
        elif key in _DEFINITION_KEYS:
            raise _Definition
        else:
            raise NotMine

    def _read_arguments(self, key: str) -> None:
        markup = self._markup
        markup.skip_space()
        markup.opened = True
        start = self._arguments_start = markup.position
        value = self._reader.value()
        if isinstance(value, dict):
            self._arguments = markup.as_written(value, start, markup.position)
        elif value is None or value == "":
            self._arguments = {}
        elif isinstance(value, str) and (markup.marked or load_object(value) is not None):
            self._arguments = value
        else:
            raise NotMine
        # {"function": {"name": "clock", "parameters": {}}} is how a request declares a tool.
        self._defines_empty_tool = self._under_function and key == "parameters" and not value and not markup.marked

    def _call(self, *, is_closed: bool) -> Call:
        markup = self._markup
        has_arguments = self._arguments_start is not None
        may_be_call = has_arguments or (markup.marked and is_closed)
        if self._name is None or not may_be_call or self._echoes_schema():
            raise NotMine if is_closed else markup.mismatch()
        if self._defines_empty_tool or (not has_arguments and self._arguments_follow()):
            raise NotMine
        return Call(self._name, self._arguments or {})

    def _arguments_follow(self) -> bool:
        """Whether a stray brace has closed the object before its arguments, so that it is no call without any."""
        markup, end = self._markup, self._markup.position
        markup.accept(",")
        markup.accept(*_CLOSING_QUOTES)
        found = markup.peek(*_ENDED_ARGUMENT_KEYS)
        markup.rewind(end)
        return bool(found)

    def _echoes_schema(self) -> bool:
        """Small models write a tool's schema in the place of its arguments."""
        members = load_object(self._arguments) if isinstance(self._arguments, str) else self._arguments
        if not members:
            return False
        schema = self._markup.schema
        if members.get("type") == "object" and isinstance(members.get("properties"), dict):
            return "properties" not in schema.keys
        return all(
            "type" in as_dict(value) and not schema.member(key).allows("object") for key, value in members.items()
        )
