"""Gives a type to a value that markup holds as plain text."""

import json
from typing import Any

from streamkit.arguments.cursor import Cursor, NotMine, NotYet
from streamkit.arguments.lenient import Reader
from streamkit.arguments.schema import Schema, type_name_of
from streamkit.digits import as_integer
from streamkit.jsontext import dump


def typed(text: str, schema: Schema, max_depth: int = 128, *, strings_have_quotes: bool = False) -> Any:
    """What `text` reads as, if the schema allows that. Otherwise it is a string.

    Where a string is allowed too, `3.10` may be a version and `None` a word. So the text is then converted only if
    JSON writes the value in just that way, or if the dialect would have put a string in quotes.
    """
    if schema.types == {"string"}:
        return text
    word = text.strip()
    if word in ("0", "1") and schema.types - {"null"} == {"boolean"}:
        return word == "1"
    if schema.types and word.lower() in ("true", "false", "null"):
        word = word.lower()
    try:
        value = _literal(word, max_depth)
    except (NotMine, NotYet):
        return text
    if isinstance(value, float) and not schema.allows("number"):
        value = as_integer(value)
        if value is None:
            return text
    if not schema.allows(type_name_of(value)):
        return text
    if strings_have_quotes or not schema.allows("string") or _is_usual_spelling(text, value):
        return value
    return text


def _literal(word: str, max_depth: int) -> Any:
    """The value that all of `word` spells, unless that is a string."""
    if word.startswith(("(", "#", "/")):  # The reader would take these for a tuple or a comment.
        raise NotMine
    cursor = Cursor(f"{word}\n,", max_depth=max_depth)  # The comma tells the reader that a number is complete.
    value = Reader(cursor).value()
    if cursor.position != len(word) or isinstance(value, str):
        raise NotMine
    return value


def _is_usual_spelling(text: str, value: Any) -> bool:
    return text in (dump(value), json.dumps(value, ensure_ascii=False), json.dumps(value))
