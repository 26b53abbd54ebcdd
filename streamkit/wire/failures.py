"""The many shapes in which servers report an error."""

import json
from contextlib import suppress

from streamkit.errors import KINDS, Refusal, StreamError, incomplete, stalled
from streamkit.jsontext import Json, as_dict, as_list, as_str, dump, dump_bytes
from streamkit.wire.headers import Headers

_LONGEST_QUOTE = 1000
_STATUS_FIELDS = ("code", "status", "status_code", "statusCode")
# The names of these errors in the standard library, in httpx and in aiohttp.
_FAILURES_TO_CONNECT = (
    "ConnectionRefusedError",
    "ConnectError",
    "ConnectTimeout",
    "ClientConnectorError",
    "ConnectionTimeoutError",
)
_REMEDIES = {
    401: "Check the API key.",
    403: "Check that the API key may use this model.",
    404: "Check the base URL and the model's name.",
    429: "Wait and retry, or send fewer requests.",
}


def reported(payload: object) -> object | None:
    """The part of a payload that reports an error, if there is one."""
    if isinstance(payload, list):  # Gemini
        return next(filter(None, (as_dict(item).get("error") for item in payload)), None)
    fields = as_dict(payload)
    if error := fields.get("error") or next(iter(as_list(fields.get("errors"))), None):
        return fields if error is True else error
    if "error" in (fields.get("object"), fields.get("type")) or fields.get("error_message"):
        return fields
    if as_dict(fields.get("base_resp")).get("status_code"):  # MiniMax
        return fields["base_resp"]  # type: ignore[no-any-return]
    if "choices" not in fields and (fields.get("error_type") or fields.get("detail") or _is_flat(fields)):
        return fields
    return next(filter(None, (as_dict(choice).get("error") for choice in as_list(fields.get("choices")))), None)


def _is_flat(fields: Json) -> bool:
    return bool(as_str(fields.get("message"))) and not fields.keys().isdisjoint(_STATUS_FIELDS)


def _read(body: bytes) -> object:
    text = body.decode(errors="replace")
    with suppress(ValueError, RecursionError):
        payload = json.loads(text)
        return reported(payload) or payload
    return text


def _quote(report: object) -> str:
    words = (as_str(as_dict(report).get(key)) for key in ("message", "error_message", "status_msg", "detail"))
    quote = next(filter(None, words), report if isinstance(report, str) else dump(report)).strip()
    if len(quote) > _LONGEST_QUOTE:
        quote = quote[:_LONGEST_QUOTE] + "…"
    return f'"{quote}".' if quote else "It gave no reason."


def _remedy(status: int | None) -> str:
    if status is None or status >= 500:
        return "Retry the request; if it recurs, look in the server's log."
    return _REMEDIES.get(status, "Correct the request.")


def upstream_error(body: bytes, report: object = None) -> StreamError:
    report = report or _read(body)
    codes = (str(as_dict(report).get(key)) for key in _STATUS_FIELDS)
    status = next((int(c) for c in codes if len(c) == 3 and c.isdecimal() and 400 <= int(c) < 600), None)
    original, fields = body.decode(errors="replace"), as_dict(report)
    if fields.keys() == {"message", "type", "code"} and fields["type"] in KINDS:  # from a streamkit in front
        return StreamError(as_str(fields["message"]), kind=fields["type"], status=status, original=original)
    return StreamError(
        f"The server reported a failure inside a 200 response: {_quote(report)}",
        kind="upstream",
        remedy=_remedy(status),
        status=status,
        original=original,
    )


def http_error(status: int, body: bytes, headers: Headers | None = None) -> StreamError:
    error = Refusal(
        f"The server answered with HTTP {status}: {_quote(_read(body))}",
        kind="http",
        remedy=_remedy(status) if status >= 400 else "Use the address that it redirects to.",
        status=status if status >= 400 else None,
        original=body.decode(errors="replace"),
    )
    error.http_status, error.body, error.raw_headers = status, body, headers or []
    error.headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in error.raw_headers}
    return error


def read_failure(fault: Exception) -> StreamError:
    """Each HTTP library has errors of its own, but all of them name a timeout."""
    if isinstance(fault, StreamError):
        return fault
    name = type(fault).__name__
    if (body := getattr(fault, "body", None)) and name == "APIError":  # the openai SDK has seen an error event
        error = upstream_error(dump_bytes({"error": body}))
    elif any("Timeout" in kind.__name__ for kind in type(fault).__mro__):
        error = stalled(f"The server sent nothing within the read timeout ({name}).")
    else:
        detail = f"{name}: {fault}" if str(fault) else name
        error = incomplete(f"The connection failed before the response was complete ({detail}).")
    error.__cause__ = fault
    return error


def could_not_connect(error: BaseException | None) -> bool:
    """Whether nothing listens at the server's address, so that the request was never sent."""
    causes: list[BaseException] = []
    while error is not None and error not in causes:
        causes.append(error)
        error = error.__cause__
    # httpx hides the TLS error behind its own, but keeps its words. A certificate that is not trusted stays so.
    if any("CERTIFICATE" in str(cause).upper() for cause in causes):
        return False
    return any(kind.__name__ in _FAILURES_TO_CONNECT for cause in causes for kind in type(cause).__mro__)


def error_body(error: StreamError) -> bytes:
    """The one shape that every client understands."""
    return dump_bytes({"error": {"message": str(error), "type": error.kind, "code": error.status}})
