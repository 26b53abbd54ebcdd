"""The id by which one request is found again."""

import secrets
from urllib.parse import quote_from_bytes

from streamkit.wire.headers import Headers, value_of

_HEADER = b"x-request-id"
_LONGEST = 128


def id_in(headers: Headers) -> str:
    """Empty if there is none. It is percent-encoded where it could be taken for anything but one word."""
    return quote_from_bytes(value_of(headers, _HEADER).strip()[:_LONGEST], safe="#%()+,/:;=@{|}")


def new_id() -> str:
    return secrets.token_hex(16)


def with_id(answered: Headers, request_id: str) -> Headers:
    """An id that the upstream has given stays, since its operator will ask for that one."""
    return answered if value_of(answered, _HEADER) else [*answered, (_HEADER, request_id.encode())]
