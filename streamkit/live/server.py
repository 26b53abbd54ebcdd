"""The server under test, for the commands that read its responses themselves."""

import ssl
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import httpx

from streamkit.jsontext import Json
from streamkit.profiles import Profile
from streamkit.profiles.registry import profile_behind
from streamkit.providers import PROVIDERS


@dataclass(frozen=True)
class Server:
    url: str
    model: str
    key: str = field(default="", repr=False)
    provider: str = "vllm"
    is_scripted: bool = False
    root: str = ""
    """What the model was loaded from, if the server says."""

    @property
    def without_thinking(self) -> Json:
        """The request fields that keep the model from spending a short answer's tokens on thought."""
        levels = profile_behind(self.model, self.root).reasoning_levels
        # The neutral spelling is a guess, and a model that cannot stop thinking answers 400 to it.
        return {} if levels is Profile.reasoning_levels else PROVIDERS[self.provider].respell(levels.get("off", {}))

    @property
    def address(self) -> str:
        """The URL without the parts that may be secret."""
        return str(httpx.URL(self.url).copy_with(username=None, password=None, query=None))

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        """Slow to load, so its clients share them."""
        return httpx.create_ssl_context()

    def http_options(self) -> dict[str, Any]:
        base, _, query = self.url.partition("?")  # httpx would put a request's path after the query
        return {
            "base_url": base,
            "params": query,
            "headers": {"authorization": f"Bearer {self.key}"} if self.key else {},
            "timeout": httpx.Timeout(300, connect=10),
            "limits": httpx.Limits(max_connections=None),
            "verify": self._certificates,
            "trust_env": not self.is_scripted,
        }


class Unusable(Exception):
    """Nothing can be measured. The message says why."""


def unreachable(fault: httpx.RequestError) -> str:
    cause = f"{type(fault).__name__}: {fault}" if str(fault) else type(fault).__name__
    return f"The connection to the server failed ({cause}). Check that it is running."
