"""The server under test, for the commands that read its responses themselves."""

import ssl
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import httpx


@dataclass(frozen=True)
class Server:
    url: str
    model: str
    key: str = field(default="", repr=False)
    provider: str = "vllm"
    is_scripted: bool = False

    @property
    def address(self) -> str:
        """The URL without the parts that may be secret."""
        return str(httpx.URL(self.url).copy_with(username=None, password=None, query=None))

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        """Slow to load, so its clients share them."""
        return httpx.create_ssl_context()

    def http_options(self) -> dict[str, Any]:
        return {
            "base_url": self.url,
            "headers": {"authorization": f"Bearer {self.key}"} if self.key else {},
            "timeout": httpx.Timeout(300, connect=10),
            "limits": httpx.Limits(max_connections=None),
            "verify": self._certificates,
            "trust_env": not self.is_scripted,
        }


class Unusable(Exception):
    """Nothing can be measured. The message says why."""


def unreachable(fault: httpx.RequestError) -> str:
    return f"The connection to the server failed ({type(fault).__name__}{f': {fault}' if str(fault) else ''})."
