"""A transport that lets two clients read the same generation: the first one's responses are played to the second."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from streamkit.drivers.libraries import async_body_class, library_of
from streamkit.jsontext import Json, dump_bytes
from streamkit.request import chat_body

_IDS = "return_token_ids"
_ABOUT_THE_BYTES = ("content-length", "content-encoding")


@dataclass(slots=True)
class Take:
    """One request, and as much of its response as was read."""

    url: str
    request: Json
    status: int = 0
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytearray = field(default_factory=bytearray)
    fault: Exception | None = None
    """It is played too. If only good responses were, the second client would get two chances at each step."""
    was_played: bool = False


@dataclass(slots=True)
class Tape:
    """The responses of one run. Each is played once, so a second try always reaches the server."""

    wants_ids: bool
    """Whether the server takes `return_token_ids`, which changes nothing that is generated."""
    takes: list[Take] = field(default_factory=list)

    @contextmanager
    def in_use(self, *, records: bool) -> Iterator[None]:
        """For the requests that this task sends through a `TapeTransport`."""
        token = _in_use.set((self, records))
        try:
            yield
        finally:
            _in_use.reset(token)


_in_use: ContextVar[tuple[Tape, bool] | None] = ContextVar("tape", default=None)


class TapeTransport:
    """A request that differs in any field from the recorded ones goes to the server."""

    def __init__(self) -> None:
        self._client: Any = None

    async def handle_async_request(self, request: Any) -> Any:
        """For httpx and httpx2."""
        library, content, use = library_of(request), await request.aread(), _in_use.get()
        body = {key: value for key, value in (chat_body(content) or {}).items() if key != _IDS}
        take = Take(str(request.url), body)
        if use and "messages" in body:
            tape, records = use
            if records:
                tape.takes.append(take)
                request = _with_body(request, body | {_IDS: True}) if tape.wants_ids else request
            elif same := [t for t in tape.takes if not t.was_played and (t.url, t.request) == (take.url, body)]:
                return _play(same[0], library)
        return await self._send(request, take, library)

    async def _send(self, request: Any, take: Take, library: Any) -> Any:
        # A client, since a bare transport would not heed the environment's proxy settings.
        self._client = self._client or library.AsyncClient(limits=library.Limits(max_connections=None))
        with _noting_faults(take):
            response = await self._client.send(request, stream=True)
        take.status, take.headers = response.status_code, _without_byte_headers(response.headers)

        async def parts() -> AsyncGenerator[bytes, None]:
            try:
                with _noting_faults(take):
                    async for part in response.aiter_bytes():
                        take.body += part
                        yield part
            finally:
                await response.aclose()

        return library.Response(take.status, headers=take.headers, stream=async_body_class(library)(parts(), response))

    async def aclose(self) -> None:
        """Each client that shares it calls this."""
        if client := self._client:
            self._client = None
            await client.aclose()


def _play(take: Take, library: Any) -> Any:
    take.was_played = True
    if take.fault and not take.status:
        raise take.fault

    async def parts() -> AsyncGenerator[bytes, None]:
        yield bytes(take.body)
        if take.fault:
            raise take.fault

    return library.Response(take.status, headers=take.headers, stream=async_body_class(library)(parts()))


@contextmanager
def _noting_faults(take: Take) -> Iterator[None]:
    try:
        yield
    except Exception as fault:
        take.fault = fault
        raise


def _with_body(request: Any, body: Json) -> Any:
    headers = _without_byte_headers(request.headers)
    return type(request)("POST", request.url, headers=headers, content=dump_bytes(body), extensions=request.extensions)


def _without_byte_headers(headers: Any) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.multi_items() if name not in _ABOUT_THE_BYTES]
