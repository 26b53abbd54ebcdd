"""The classes of characters that the rules for prose go by. They are Unicode's, so no rule knows a language."""

import unicodedata

# Python's `unicodedata` lacks these two properties, so they are written out.
FULL_STOPS = ".!?。！？\u061f\u06d4\u0964\u0589\u1362\u104b"
"""The Sentence_Terminal characters in wide use."""
QUOTATION_MARKS = "\"'“”„‘’\u201a«»\u2039\u203a「」『』〝〞〟\uff02"
"""The Quotation_Mark characters in wide use."""
ZERO_WIDTH = "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
"""The format characters in wide use. They show nothing, though Python does not count them as white space."""


def is_cased(character: str) -> bool:
    """Whether it is a letter of a script that has capitals. Such scripts put spaces between their words."""
    return character.islower() or character.istitle()


def is_caseless(character: str) -> bool:
    """Whether it is part of a word in a script that has no capitals, such as Chinese, Thai or Arabic."""
    return bool(character) and unicodedata.category(character) in ("Lo", "Lm", "Mn", "Mc")


def may_touch_a_word(character: str) -> bool:
    """Whether it can stand straight beside another word in mid-sentence, as a Chinese letter or comma does."""
    if not character or character in FULL_STOPS:
        return False
    is_wide_comma = unicodedata.category(character) == "Po" and unicodedata.east_asian_width(character) in ("W", "F")
    return is_wide_comma or is_caseless(character)
