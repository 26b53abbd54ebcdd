"""JSON as text, read and written the same way everywhere."""

import json
import math
from typing import Any

Json = dict[str, Any]

dump = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def dump_bytes(value: object) -> bytes:
    # Half a surrogate pair has no UTF-8 form, and this handler writes it as JSON would.
    return dump(value).encode("utf-8", "backslashreplace")


def finite(literal: str) -> float:
    """The number that `literal` spells. NaN and the infinities raise `ValueError`."""
    number = float(literal)
    if not math.isfinite(number):
        raise ValueError("JSON has no such number")
    return number


_strict = json.JSONDecoder(parse_float=finite, parse_constant=finite)
load = _strict.decode


def load_object(text: str) -> Json | None:
    """The object that `text` holds, or None when it is anything but one valid JSON object."""
    try:
        value = load(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _whole_as_int(literal: str) -> float:
    number = float(literal)
    return int(number) if number.is_integer() else number


def canonical(value: object) -> str:
    """A key that equal JSON values share: `1` equals `1.0`, but not `true`."""
    return json.dumps(json.loads(dump(value), parse_float=_whole_as_int), sort_keys=True)


def as_dict(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_str(value: object) -> str:
    return value if isinstance(value, str) else ""


def merge(whole: Json, part: Json, *, join_text: bool = False) -> None:
    """Add a streamed part to what came before: lists grow, objects merge, the rest is replaced."""
    for key, value in part.items():
        if isinstance(value, dict):
            whole[key] = as_dict(whole.get(key))
            merge(whole[key], value, join_text=join_text)
        elif isinstance(value, list):
            whole[key] = as_list(whole.get(key))
            whole[key] += value
        elif join_text and isinstance(value, str) and key not in ("id", "type", "name"):
            whole[key] = as_str(whole.get(key)) + value
        elif value is not None or key not in whole:
            whole[key] = value


def rejoin(text: str) -> str:
    """Join surrogate pairs, which JSON escapes one by one. A half that stays alone becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def ends_in_half(text: str) -> bool:
    """Servers that count in UTF-16 may cut a character in two between deltas."""
    return "\ud800" <= text[-1:] <= "\udbff"


def require_known(version: object, latest: int) -> None:
    """Check a stored format's version before its other fields, since a later format may have changed any of them."""
    if isinstance(version, int) and version > latest:
        raise ValueError(f"it has format version {version}, which needs a later streamkit")
