"""The text of a file that a user hands to a command, however it was saved."""

from collections.abc import Callable


def encoding_of(data: bytes) -> str:
    """What a byte order mark says; else UTF-8 if the bytes are that; else what Excel writes in western countries.

    Guessing from the letters' statistics would misread some short files that are valid UTF-8.
    """
    from bs4.dammit import UnicodeDammit  # slow to import

    # It logs a complaint about no bytes at all.
    return UnicodeDammit(data or b" ", user_encodings=["utf-8", "cp1252", "latin-1"]).original_encoding or "utf-8"


def text_in(data: bytes, warn: Callable[[str], object]) -> str:
    """Without a byte order mark. `warn` is told when the encoding had to be assumed. Raises `UnicodeError`."""
    if "\0" in (text := data.decode(encoding := encoding_of(data))):
        raise UnicodeError("it holds NUL characters, as a workbook or a damaged file does")
    if not encoding.startswith("utf"):
        warn("It is not UTF-8, so it was read as Western European text. If letters look wrong, save it as UTF-8.")
    return text.removeprefix("\ufeff")
