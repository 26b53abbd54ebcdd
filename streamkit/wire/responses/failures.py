"""Errors in the Responses API's shape."""

from streamkit.errors import StreamError
from streamkit.jsontext import Json, dump_bytes
from streamkit.wire.translation.reports import is_overflow

_CODES = {401: "invalid_api_key", 408: "server_error", 429: "rate_limit_exceeded"}


def error_fields(error: StreamError) -> Json:
    """Codex acts on `code`, which must be a string: it retries all but `invalid_prompt` and an overflow."""
    is_the_clients = error.status < 500
    code = _CODES.get(error.status, "invalid_prompt" if is_the_clients else "server_error")
    return {
        "message": str(error),
        "type": "invalid_request_error" if is_the_clients else "server_error",
        "param": None,
        "code": "context_length_exceeded" if is_overflow(error) else code,
        "kind": error.kind,
    }


def error_body(error: StreamError) -> bytes:
    """The body of a response that has the error's status."""
    return dump_bytes({"error": error_fields(error)})
