"""Numbers that keep the digits they were written with.

A float forgets the last zero of `19.90` and the end of `1.234567890123456789`. So arguments that are to be written
out again are read with `load_exact`, and written with `dump_exact`.
"""

import json
from decimal import Decimal, InvalidOperation
from typing import Any, Self

from streamkit.jsontext import dump, finite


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
