"""Calls as JSON objects that hold a name and arguments: Hermes, Llama, Granite, Phi, LM Studio."""

from streamkit.arguments.cursor import NotMine, NotYet
from streamkit.arguments.lenient import Reader
from streamkit.dialects.dialect import Call, Dialect, Unmarked
from streamkit.dialects.markup import Markup
from streamkit.jsontext import Json, as_dict, load_object

_ARGUMENT_KEYS = ("arguments", "parameters", "args")
_LABEL_KEYS = ("id", "type", "index")
_DEEPEST_WRAPPING = 4  # [{"tool_calls": [{"function": {…}}]}]


def read_json_calls(markup: Markup) -> list[Call]:
    """One call or an array of them, or several of those joined by `;` or `,`."""
    calls: list[Call] = []
    while True:
        start = markup.position
        if not _read(markup, calls, 0):
            return calls
        if not markup.marked:
            markup.parts.append(markup.text[start : markup.position])
        markup.accept("}", "]", tight=True)
        end = markup.position
        if not ((markup.accept(";") or markup.accept(",", tight=True)) and markup.peek("{")):
            markup.rewind(end)
            markup.accept(";", tight=True)
            return calls


def _read_tagged(markup: Markup) -> list[Call]:
    fenced = markup.accept("```json", "```")
    calls = read_json_calls(markup)
    if fenced:
        markup.accept("```")
    return calls


def _read(markup: Markup, calls: list[Call], depth: int, *, is_function: bool = False) -> bool:
    """Add the calls of one array or object. False when it broke off, so nothing more of it follows."""
    if depth > _DEEPEST_WRAPPING:
        raise NotMine
    if markup.expect("{", "[") == "{":
        markup.opened |= markup.marked
        return _read_object(markup, calls, depth, is_function)
    while _read(markup, calls, depth + 1):
        markup.accept(",")
        if markup.accept("]"):
            return True
        if _breaks_off(markup):
            break
    return False


def _breaks_off(markup: Markup) -> bool:
    return markup.at_end() or bool(markup.peek(*markup.dialect.closers, *(markup.dialect.markers * markup.marked)))


def _read_object(markup: Markup, calls: list[Call], depth: int, is_function: bool) -> bool:
    reader = Reader(markup)
    name, arguments, inner, declares_nothing = None, None, False, False
    start = markup.named = None
    try:
        while True:
            key = reader.key()
            markup.expect(":")
            if key in _ARGUMENT_KEYS and start is None:
                markup.skip_space()
                markup.opened, start = True, markup.position
                arguments = _as_arguments(markup, value := reader.value(), start)
                declares_nothing = is_function and key == "parameters" and not value and not markup.marked
            elif key == "name" and name is None and (name := reader.string()):
                markup.named = name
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
    if declares_nothing:
        raise NotMine
    calls.append(Call(name, arguments or {}))
    return closed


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


def _read_function_tag(markup: Markup) -> list[Call]:
    name = markup.name()
    markup.accept(">")
    return [Call(name, markup.json())]


def _read_functools(markup: Markup) -> list[Call]:
    markup.position -= len("[")
    return read_json_calls(markup)


DIALECTS = (
    Dialect("hermes", ("<tool_call>", "<tool_calls>"), _read_tagged, closers=("</tool_call>", "</tool_calls>")),
    Dialect("llama", ("<|python_tag|>",), read_json_calls, closers=("<|eom_id|>", "<|eot_id|>")),
    Dialect("llama", ("<function=",), _read_function_tag, closers=("</function>",)),
    Dialect("granite", ("<|tool_call|>", "<function_call>"), read_json_calls, closers=("</function_call>",)),
    Dialect("phi", ("<|tool_call|>",), read_json_calls, closers=("<|/tool_call|>",)),
    Dialect("phi", ("functools[",), _read_functools),
    Dialect("lmstudio", ("[TOOL_REQUEST]",), read_json_calls, closers=("[END_TOOL_REQUEST]",)),
    Unmarked("json", ("{", "["), read_json_calls, closers=("</tool_call>",)),
)
