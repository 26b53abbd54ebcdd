"""Text that shows as it is, in a terminal or on a page."""

import re
from collections.abc import Callable

# Control characters, those that reorder or break a line, and what UTF-8 or XML cannot hold.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str, quote: Callable[[str], str] = ascii) -> str:
    return _UNSAFE.sub(lambda match: quote(match[0])[1:-1], text)
