"""The server under test, and which of its models to ask."""

import ssl
from dataclasses import dataclass, field
from typing import Any

import httpx
import msgspec

from streamkit.wire.failures import http_error


class Unusable(Exception):
    """Nothing can be measured. The message says why."""


class _Model(msgspec.Struct):
    id: str


class _Models(msgspec.Struct):
    data: list[_Model]


@dataclass(frozen=True)
class Server:
    url: str
    key: str = field(default="", repr=False)
    is_scripted: bool = False
    _certificates: ssl.SSLContext = field(default_factory=httpx.create_ssl_context)  # slow to load, so shared

    def __post_init__(self) -> None:
        if not (self.key.isascii() and self.key.isprintable()):
            raise Unusable("The API key has a character that a header cannot hold.")
        try:
            url = httpx.URL(self.url)
        except httpx.InvalidURL as fault:
            raise Unusable(f"The URL cannot be read: {fault}.") from fault
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise Unusable("The URL must be a server's base URL, as in http://localhost:8000/v1.")

    @property
    def address(self) -> str:
        """The URL without the parts that may be secret."""
        return str(httpx.URL(self.url).copy_with(username=None, password=None, query=None))

    def without_key(self, message: str) -> str:
        """Some servers quote the key that they refuse."""
        return message.replace(self.key, "[key]") if len(self.key) >= 8 else message

    def client_options(self) -> dict[str, Any]:
        return {
            "base_url": self.url,
            "headers": {"authorization": f"Bearer {self.key}"} if self.key else {},
            "timeout": httpx.Timeout(300, connect=10),
            "limits": httpx.Limits(max_connections=None),
            "verify": self._certificates,
            "trust_env": not self.is_scripted,
        }

    def only_model(self) -> str:
        try:
            with httpx.Client(**self.client_options()) as client:
                response = client.get("models", timeout=30)
        except httpx.RequestError as fault:
            raise Unusable(unreachable(fault)) from fault
        if not response.is_success:
            refusal = self.without_key(str(http_error(response.status_code, response.content)))
            raise Unusable(f"The models cannot be listed. {refusal}")
        try:
            names = [model.id for model in msgspec.json.decode(response.content, type=_Models).data]
        except (msgspec.DecodeError, UnicodeError) as fault:
            raise Unusable(f"{self.address} gave no list of models. Check the URL, or pass --model.") from fault
        if len(names) != 1:
            some = ", ".join(names[:5]) + ", …" * (len(names) > 5)
            raise Unusable(f"The server lists {len(names)} models{f' ({some})' if some else ''}. Pass --model.")
        return names[0]


def unreachable(fault: httpx.RequestError) -> str:
    return f"The connection to the server failed ({type(fault).__name__}{f': {fault}' if str(fault) else ''})."
