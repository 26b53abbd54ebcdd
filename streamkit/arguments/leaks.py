"""Markup that a server's parser has left in valid arguments. It goes even from a value that passes the schema."""

import re
from typing import Any

from streamkit.arguments.lenient import QUOTE_TOKENS, put
from streamkit.arguments.schema import Schema
from streamkit.jsontext import Json, dump

_TOKEN = QUOTE_TOKENS[0]
_FAMILY = r"(?:[|｜]\w++[|｜]|\w++:)?"  # as in <｜DSML｜parameter> and <atem:invoke>
_VALUE_TAG = re.compile(rf"{_FAMILY}(?:parameter|arg_value|param_value)")
_CALL_TAG = re.compile(rf"{_FAMILY}(?:function|invoke|tool_call)")
_CLOSER = re.compile(r"</([\w|｜:.-]{1,80})>")
_CALL_OPENER = re.compile(rf"<{_CALL_TAG.pattern}[ =>]")
_PARAMETER_OPENER = re.compile(
    rf'<parameter=(?P<framed>[^<>\s]++)>|<{_FAMILY}parameter name="([^<>"]++)"[^<>]*+(?<!/)>'
    r"|<arg_key>([^<>]++)</arg_key>\s*+<arg_value>"
)
# After one of these, markup is being named and not used.
_BEFORE_A_MENTION = tuple(" \t=|(,")
_BEFORE_A_NAME = (*_BEFORE_A_MENTION, "`", '"', "'")


def without_leaks(arguments: Json, schema: Schema, *, null_as_text: bool) -> Json:
    """Raises `KeyTwice` if a key that had been hidden in markup contradicts another."""
    members: Json = {}
    for key, value in arguments.items():
        parts = _parameters(key, value, schema) if isinstance(value, str) and "<" in value else [(key, value)]
        freed = [(name, part) for name, part in parts[1:] if name not in arguments]
        # Against a parameter that was given, it can only be text about one.
        if any(part not in (arguments[name], dump(arguments[name])) for name, part in parts[1:] if name in arguments):
            members[key] = value
            continue
        for name, part in (parts[0], *freed):
            put(members, name, part)
    return dict(_without_tokens(members, schema, null_as_text))


def _parameters(key: str, text: str, schema: Schema) -> list[tuple[str, str]]:
    """A value whose closer the parser missed has swallowed the parameters after it."""
    parts, name, start = [], key, 0
    shown = _CALL_OPENER.search(text)
    for opener in _PARAMETER_OPENER.finditer(text, 0, shown.start() if shown else len(text)):
        before, following = text[start : opener.start()], opener[opener.lastindex or 0]
        is_in_place = before.endswith(("\n", ">")) or not (opener["framed"] or before.endswith(_BEFORE_A_NAME))
        is_all = not (start or before.strip())  # and the value would be left empty
        if is_all or not is_in_place or following == name or following not in schema.keys:
            break
        value = _without_closers(before, name)
        parts.append((name, value.removesuffix("\n") if value == before and opener["framed"] else value))
        name, start = following, opener.end() + bool(opener["framed"] and text.startswith("\n", opener.end()))
    parts.append((name, _without_closers(text[start:], name)))
    # If text goes on after a closer, the markup was only a part of it.
    is_text = any(_VALUE_TAG.fullmatch(tag) for _, value in parts[1:] for tag in _CLOSER.findall(value))
    return [(key, text)] if is_text else parts


def _without_closers(text: str, key: str) -> str:
    """`text` itself, unless it ends in closers of a value or a call that nothing in it opens."""
    if not text.rstrip().endswith(">"):
        return text
    end = cut = len(text)
    for closer in reversed(list(_CLOSER.finditer(text, max(len(text) - 400, 0)))):
        name, before = closer[1], text[: closer.start()]
        is_markup = _VALUE_TAG.fullmatch(name) or _CALL_TAG.fullmatch(name) or (name == key and "<" not in before)
        is_opened = len(re.findall(rf"<{re.escape(name)}[\s=>]", before)) > before.count(closer[0])
        if text[closer.end() : end].strip() or is_opened or not is_markup:
            break
        end = closer.start()
        if before.endswith("\n") or not (_CALL_TAG.fullmatch(name) or before.endswith(_BEFORE_A_MENTION)):
            cut = end
    kept = text[:cut]
    if cut == len(text) or not _CLOSER.sub("", kept).strip():
        return text
    # Qwen's template, alone, puts a newline before the closer.
    return kept if text.startswith(("</arg_value", "</param_value", "</｜"), cut) else kept.removesuffix("\n")


def _without_tokens(value: Any, schema: Schema, null_as_text: bool) -> Any:
    if isinstance(value, dict):
        members: Json = {}
        for key, member in value.items():
            put(members, name := _unquoted(key), _without_tokens(member, schema.member(name), null_as_text))
        return members
    if isinstance(value, list):
        return [_without_tokens(item, schema.item(index), null_as_text) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    text = _unquoted(value)
    return None if null_as_text and text == "null" and "null" in schema.types else text


def _unquoted(text: str) -> str:
    """Without Gemma's quote tokens around it, also where a plain quote stands in for one, or one is lost."""
    if _TOKEN not in text:
        return text
    inner = text.removeprefix(_TOKEN).removesuffix(_TOKEN)
    if _TOKEN in inner:
        return text
    if len(text) - len(inner) == 2 * len(_TOKEN):
        return inner
    opens = text.startswith(_TOKEN)
    far, near = (inner[-1:], inner[:1]) if opens else (inner[:1], inner[-1:])
    if far in ('"', "'") and len(inner) > 1 and inner.count(far) == 1 + (near == far):
        return inner.strip(far)
    return text if near in ("", *_BEFORE_A_MENTION) else inner
