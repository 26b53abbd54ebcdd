"""Takes markup out of valid arguments, where there is evidence that a server's parser left it there.

A value may well end in `</parameter>` or hold such an element, since models edit XML files. So a tag alone is no
evidence. These are: the schema refuses the value with the tag, or the value runs into a parameter that the call lacks.
"""

import re
from typing import Any, NamedTuple

from streamkit.arguments.lenient import QUOTE_TOKENS, put
from streamkit.arguments.schema import Schema
from streamkit.arguments.validation import Subschema, validator_for
from streamkit.digits import dump_exact
from streamkit.jsontext import Json

_QUOTE_TOKEN = QUOTE_TOKENS[0]
_FAMILY = r"(?:[|｜]\w++[|｜]|\w++:)?"  # As in <｜DSML｜parameter> and <atem:invoke>.
_VALUE_TAG = re.compile(rf"{_FAMILY}(?:parameter|arg_value|param_value)")
_CALL_TAG = re.compile(rf"{_FAMILY}(?:function|invoke|tool_call)")
_CLOSER = re.compile(r"</([\w|｜:.-]{1,80})>")
_CALL_OPENER = re.compile(rf"<{_CALL_TAG.pattern}[ =>]")
_PARAMETER_OPENER = re.compile(
    rf"""
      <parameter=(?P<qwen>[^<>\s]++)>\n?
    | <{_FAMILY}parameter[ ]name="(?P<xml>[^<>"]++)"[^<>]*+(?<!/)>
    | <arg_key>(?P<glm>[^<>]++)</arg_key>\s*+<arg_value>
    """,
    re.VERBOSE,
)
# After one of these, markup is being named and not used.
_BEFORE_A_MENTION = (" ", "\t", "=", "|", "(", ",")
_BEFORE_A_NAME = (*_BEFORE_A_MENTION, "`", '"', "'")
_MOST_CLOSERS = 4


class _Member(NamedTuple):
    key: str
    text: str


def without_leaks(arguments: Json, schema: Schema, *, null_as_text: bool) -> Json:
    """The arguments as the model meant them. Raises `KeyTwice` if a key that markup had hidden contradicts another."""
    members: Json = {}
    for key, value in arguments.items():
        if isinstance(value, str) and "<" in value:
            for name, text in _members_in(_Member(key, value), arguments, schema):
                put(members, name, text)
        else:
            put(members, key, value)
    return dict(_without_tokens(members, schema, null_as_text))


def _members_in(given: _Member, arguments: Json, schema: Schema) -> list[_Member]:
    """The member without leaked tags, followed by any that it had swallowed."""
    first, *swallowed = _split(given, schema)
    # Against a parameter that was given with another value, it can only be text about one.
    contradicts = any(
        text not in (arguments[key], dump_exact(arguments[key])) for key, text in swallowed if key in arguments
    )
    if swallowed and not contradicts:
        return [first, *(member for member in swallowed if member.key not in arguments)]
    bare = _Member(given.key, _without_closers(given))
    return [bare] if bare != given and _fits_only(bare, given, schema) else [given]


def _fits_only(bare: _Member, given: _Member, schema: Schema) -> bool:
    """Whether the schema shows that the closers are no part of the value."""
    if not schema.member(given.key).allows("string"):
        return True
    validator = validator_for(schema.root)
    rule = Subschema(validator).member(given.key) if validator else None
    return rule is not None and rule.accepts(bare.text) and not rule.accepts(given.text)


def _split(given: _Member, schema: Schema) -> list[_Member]:
    """A parser that misses a value's closer reads on through the next parameters, and uses up the last one's closer."""
    members: list[_Member] = []
    key, start = given.key, 0
    shown_call = _CALL_OPENER.search(given.text)
    for opener in _PARAMETER_OPENER.finditer(given.text, 0, shown_call.start() if shown_call else len(given.text)):
        before = _Member(key, given.text[start : opener.start()])
        next_key = opener["qwen"] or opener["xml"] or opener["glm"]
        would_be_empty = not members and not before.text.strip()
        if would_be_empty or next_key == key or next_key not in schema.keys or not _is_in_place(opener, before):
            break
        text = _without_closers(before)
        if opener["qwen"] and text == before.text:
            text = text.removesuffix("\n")
        members.append(_Member(key, text))
        key, start = next_key, opener.end()
    members.append(_Member(key, given.text[start:]))
    # A parameter that still has its closer is a whole element, as any document may hold.
    is_document = any(_VALUE_TAG.fullmatch(tag) for member in members[1:] for tag in _CLOSER.findall(member.text))
    return [given] if is_document else members


def _is_in_place(opener: re.Match[str], before: _Member) -> bool:
    """Whether an opener stands where the model would begin its next parameter."""
    if opener["xml"]:  # This spelling is ordinary XML, so the value must also end in a closer that nothing opens.
        return _without_closers(before) != before.text
    if opener["qwen"]:
        return before.text.endswith(("\n", ">"))
    return not before.text.endswith(_BEFORE_A_NAME)


def _without_closers(member: _Member) -> str:
    """The text without the closers of a value or a call that stand at its end and that nothing in it opens."""
    kept, last_removed = member.text, ""
    for _ in range(_MOST_CLOSERS):
        trimmed = kept.rstrip()
        closer = _CLOSER.fullmatch(trimmed, max(trimmed.rfind("</"), 0))
        if closer is None or not _is_stray(closer, member.key):
            break
        kept, last_removed = trimmed[: closer.start()], closer[0]
    if not last_removed or not kept.strip():
        return member.text
    if last_removed.startswith(("</arg_value", "</param_value", "</｜")):
        return kept
    return kept.removesuffix("\n")  # Qwen's template puts a newline before the closer.


def _is_stray(closer: re.Match[str], key: str) -> bool:
    name, before = closer[1], closer.string[: closer.start()]
    # Models also close a value with the name of its key.
    is_markup = _VALUE_TAG.fullmatch(name) or _CALL_TAG.fullmatch(name) or (name == key and "<" not in before)
    is_opened = len(re.findall(rf"<{re.escape(name)}[\s=>]", before)) > before.count(closer[0])
    return bool(is_markup) and not is_opened and not before.endswith(_BEFORE_A_MENTION)


def _without_tokens(value: Any, schema: Schema, null_as_text: bool) -> Any:
    if isinstance(value, dict):
        members: Json = {}
        for written_key, member in value.items():
            key = _unquoted(written_key)
            put(members, key, _without_tokens(member, schema.member(key), null_as_text))
        return members
    if isinstance(value, list):
        return [_without_tokens(item, schema.item(index), null_as_text) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    text = _unquoted(value)
    if null_as_text and text == "null" and "null" in schema.types:
        return None
    return text


def _unquoted(text: str) -> str:
    """The text without Gemma's quote tokens around it.

    The token is its own evidence: it ends a string wherever Gemma writes it, so it cannot be part of one.
    """
    inner = text.removeprefix(_QUOTE_TOKEN).removesuffix(_QUOTE_TOKEN)
    if inner == text or _QUOTE_TOKEN in inner:
        return text
    if len(text) - len(inner) == 2 * len(_QUOTE_TOKEN):
        return inner
    if text.startswith(_QUOTE_TOKEN):
        beside_token, other_end = inner[:1], inner[-1:]
    else:
        beside_token, other_end = inner[-1:], inner[:1]
    # A plain quote stands in for the other token if it pairs with no quote inside the value.
    if other_end in ('"', "'") and len(inner) > 1:
        quotes_at_ends = 2 if beside_token == other_end else 1
        if inner.count(other_end) == quotes_at_ends:
            return inner.strip(other_end)
    is_named = not beside_token or beside_token in _BEFORE_A_MENTION
    return text if is_named else inner
