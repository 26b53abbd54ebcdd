"""HTTP headers, as they change when a body does."""

Headers = list[tuple[bytes, bytes]]

JSON = b"application/json"
EVENT_STREAM = b"text/event-stream; charset=utf-8"

_OF_THE_ENCODED_BODY = (b"content-length", b"content-encoding", b"transfer-encoding", b"etag")


def without(headers: Headers, *names: bytes) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in names]


def value_of(headers: Headers, wanted: bytes) -> bytes:
    return next((value for name, value in headers if name.lower() == wanted), b"")


def for_decoded_body(headers: Headers) -> Headers:
    return without(headers, *_OF_THE_ENCODED_BODY)


def with_type(headers: Headers, content_type: bytes) -> Headers:
    return [*without(headers, b"content-type", *_OF_THE_ENCODED_BODY), (b"content-type", content_type)]
