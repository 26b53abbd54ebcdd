"""Token counts where no server has given one. They err on the high side."""

_BYTES_PER_TOKEN = 3
_TOKENS_PER_FILE = 1500


def tokens_in(value: object) -> int:
    """Of text, or of messages and tools in any nesting."""
    if isinstance(value, str):
        is_file = value.startswith("data:") and ";base64," in value[:100]
        return _TOKENS_PER_FILE if is_file else len(value.encode(errors="replace")) // _BYTES_PER_TOKEN + 1
    if isinstance(value, dict | list | tuple):
        return sum(map(tokens_in, (*value, *value.values()) if isinstance(value, dict) else value))
    return 1 if isinstance(value, int | float | None) else _TOKENS_PER_FILE
