"""The text of a file that a user hands to a command, however it was saved."""

import re
from collections.abc import Callable

# Western words have an accent here and there. Words of other scripts are such bytes throughout.
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4}")


def encoding_of(data: bytes) -> str:
    """What a byte order mark says; else UTF-8 if the bytes are that; else what Excel writes in western countries.

    Guessing from the letters' statistics would misread some short files that are valid UTF-8.
    """
    from bs4.dammit import UnicodeDammit  # slow to import

    # It logs a complaint about no bytes at all.
    return UnicodeDammit(data or b" ", user_encodings=["utf-8", "cp1252", "latin-1"]).original_encoding or "utf-8"


def text_in(data: bytes, warn: Callable[[str], object]) -> str:
    """Without a byte order mark. `warn` is told when the encoding had to be assumed. Raises `UnicodeError`."""
    encoding = encoding_of(data)
    text = data.decode(encoding)
    if "\0" in text:
        raise UnicodeError("it holds NUL characters, as a workbook or a damaged file does")
    if not encoding.startswith("utf"):
        if _OTHER_SCRIPT.search(data):
            raise UnicodeError("it is neither UTF-8 nor Western European. Save it as UTF-8, in Excel as CSV UTF-8")
        warn("It is not UTF-8, so it was read as Western European text. If letters look wrong, save it as UTF-8.")
    return text.removeprefix("\ufeff")
