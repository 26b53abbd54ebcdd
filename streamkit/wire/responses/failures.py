"""Errors in the Responses API's shape."""

from streamkit.advice import advice
from streamkit.errors import StreamError
from streamkit.jsontext import Json, dump_bytes
from streamkit.wire.translation.reports import is_overflow
from streamkit.wire.translation.requests import quoted

_CODES = {401: "invalid_api_key", 408: "server_error", 429: "rate_limit_exceeded"}
# SDKs have classes or retries of their own for these, which matter more than Codex's few retries of some of them.
_TELLING_STATUSES = (401, 402, 403, 408, 409, 429)
# These may pass even if they have ended a second try too.
_FAULTS_OF_THE_SERVER = ("upstream", "incomplete", "stalled")


class NotStored(StreamError):
    """A response or an item that was never stored, is another key's, has expired or was deleted."""

    def __init__(self, what: str, name: str, *, status: int, param: str | None = None, code: str | None = None) -> None:
        reasons = "It was not stored, belongs to another key, has expired or was deleted. "
        remedy = reasons + advice("Send the whole history, or give all replicas the same {store}.")
        cause = f"{what} with id {quoted(name)} not found."  # clients look for OpenAI's words
        super().__init__(cause, kind="request", remedy=remedy, status=status)
        self.param, self.code = param, code


def previous_not_found(response_id: str) -> NotStored:
    code = "previous_response_not_found"
    return NotStored("Previous response", response_id, status=400, param="previous_response_id", code=code)


def response_not_found(response_id: str) -> NotStored:
    return NotStored("Response", response_id, status=404)


def item_not_found(item_id: str, param: str = "input") -> NotStored:
    return NotStored("Item", item_id, status=404, param=param)


def status_of(error: StreamError) -> int:
    """Codex ignores `x-should-retry`, and retries every status but 400. So that is the one for a fault that lasts."""
    if isinstance(error, NotStored) or error.status in _TELLING_STATUSES:
        return error.status
    is_said_to_last = error.headers.get("x-should-retry") == "false" and error.kind not in _FAULTS_OF_THE_SERVER
    return 400 if error.status < 500 or is_said_to_last or is_overflow(error) else error.status


def error_fields(error: StreamError) -> Json:
    """Codex acts on `code`, which must be a string: it retries all but `invalid_prompt` and an overflow."""
    is_the_clients = status_of(error) < 500
    code = _CODES.get(error.status, "invalid_prompt" if is_the_clients else "server_error")
    fields = {
        "message": str(error),
        "type": "invalid_request_error" if is_the_clients else "server_error",
        "param": None,
        "code": "context_length_exceeded" if is_overflow(error) else code,
        "kind": error.kind,
    }
    if isinstance(error, NotStored):
        return fields | {"param": error.param, "code": error.code}
    return fields


def error_body(error: StreamError) -> bytes:
    """The body of a response that has the error's status."""
    return dump_bytes({"error": error_fields(error)})
