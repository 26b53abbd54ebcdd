"""Servers that count in UTF-16 may cut a character in two between deltas."""


def rejoin(text: str) -> str:
    """Join surrogate pairs. A half that stays alone is no character, and becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def ends_in_half(text: str) -> bool:
    return "\ud800" <= text[-1:] <= "\udbff"
