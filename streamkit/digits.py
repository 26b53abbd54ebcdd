"""Numbers that keep the digits they were written with.

A float forgets the last zero of `19.90` and the end of `1.234567890123456789`. So arguments that are to be written
out again are read with `load_exact`, and written with `dump_exact`.
"""

import json
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal, InvalidOperation
from typing import Any, Self

from streamkit.jsontext import dump, finite

_EVERY_DIGIT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)


class SpeltNumber(float):
    """A float that remembers its spelling. Many libraries refuse it, so a `ToolCall` never holds one."""

    __slots__ = ("spelling",)
    spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number


def exact_float(spelling: str) -> float:
    """The number that `spelling` stands for. It is a plain float if that is written back in the same way."""
    number = finite(spelling)
    return number if repr(number) == spelling else SpeltNumber(spelling)


load_exact = json.JSONDecoder(parse_float=exact_float, parse_constant=finite).decode


def dump_exact(value: Any, *, comma: str = ",", colon: str = ":") -> str:
    """`value` as JSON, with each number as it was written."""
    if isinstance(value, SpeltNumber):
        return value.spelling
    if isinstance(value, list):
        items = [dump_exact(item, comma=comma, colon=colon) for item in value]
        return "[" + comma.join(items) + "]"
    if isinstance(value, dict):
        members = [dump(str(key)) + colon + dump_exact(item, comma=comma, colon=colon) for key, item in value.items()]
        return "{" + comma.join(members) + "}"
    return dump(value)


def as_integer(number: float) -> int | None:
    """The integer that a number such as `20.00` or `1e23` stands for. None if it has a fraction, however small."""
    try:
        exact = Decimal(dump_exact(number))
    except InvalidOperation:  # Its exponent has more digits than a Decimal can hold.
        return None
    return int(exact) if exact == exact.to_integral_value() else None


def exact_key(value: Any) -> str:
    """A key that equal JSON values share. Unlike `canonical`, it heeds the digits that a float cannot hold."""
    if isinstance(value, list):
        return "[" + ",".join(map(exact_key, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{dump(key)}:{exact_key(item)}" for key, item in value.items())) + "}"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return dump(value)
    try:
        return str(Decimal(dump_exact(value)).normalize(_EVERY_DIGIT))
    except InvalidOperation:  # Its exponent has more digits than a Decimal can hold.
        return dump_exact(value)
