"""Errors in the Messages API's shape."""

from streamkit.errors import StreamError
from streamkit.jsontext import Json, dump_bytes
from streamkit.wire.translation.reports import is_overflow

_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    408: "timeout_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def status_of(error: StreamError) -> int:
    """Some servers answer an overflow with 500, which clients would retry."""
    return 400 if is_overflow(error) else error.status


def error_fields(error: StreamError) -> Json:
    """This API has no code for an overflow: its clients look for Anthropic's words."""
    if is_overflow(error):
        return {"type": "invalid_request_error", "message": f"prompt is too long: {error}", "kind": error.kind}
    fallback = "invalid_request_error" if error.status < 500 else "api_error"
    return {"type": _TYPES.get(error.status, fallback), "message": str(error), "kind": error.kind}


def error_body(error: StreamError) -> bytes:
    """The body of a response that has the error's status."""
    return dump_bytes({"type": "error", "error": error_fields(error)})
