"""The Responses API's stored state: requests that refer to it, responses that add to it, and its own routes."""

import re
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TypeVar
from urllib.parse import parse_qsl

import anyio

from streamkit.asgi.messages import Message, Scope, Send, send_whole
from streamkit.asgi.ways import Take, try_ways
from streamkit.drivers.guard import Guard, Way, log
from streamkit.drivers.own_routes import NO_SUCH_ROUTE
from streamkit.errors import StreamError
from streamkit.jsontext import Json, dump_bytes
from streamkit.storing.records import Records, store_failed
from streamkit.storing.references import references_in, written_out
from streamkit.storing.responses import StoredResponses
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.headers import JSON, Headers, without
from streamkit.wire.responses import Responses
from streamkit.wire.responses.failures import error_body, response_not_found
from streamkit.wire.responses.ids import is_own_response
from streamkit.wire.responses.listing import page_of
from streamkit.wire.responses.reader import input_items
from streamkit.wire.responses.writer import ResponsesWriter, as_unstored
from streamkit.wire.translation.requests import refusal
from streamkit.wire.translation.translated import Translated, translate

T = TypeVar("T")

_ROUTES = {
    "GET": re.compile(r"/responses/(?P<id>[^/]+)(?P<items>/input_items)?/*\Z"),
    "DELETE": re.compile(r"/responses/(?P<id>[^/]+)/*\Z"),
}
_KEY_HEADERS = (b"authorization", b"x-api-key", b"api-key")
_BEARER = re.compile(rb"\Abearer\s+", re.IGNORECASE)
_THREADS = 8
_SECONDS_TO_WAIT = 5


def stored_route(method: str, path: str) -> re.Match[str] | None:
    """For a request that fetches or deletes a response, or lists its input."""
    return _ROUTES[method].search(path) if method in _ROUTES else None


class Store:
    def __init__(self, records: Records, guard: Guard) -> None:
        self._records, self._guard = records, guard
        # Its own, so that a store that hangs takes no threads from the app behind the middleware.
        self._threads = anyio.CapacityLimiter(_THREADS)

    async def create(self, body: Json, headers: Headers, take: Take, send: Send) -> None:
        """Answers `POST /responses`."""
        responses = StoredResponses(self._records, _key_in(headers))
        references = references_in(body)
        api = _OneResponse(references.previous_id, is_stored=body.get("store") is not False)
        ways: Iterable[Way]
        if references.response_ids:
            try:
                request = translate(api, await self._in_thread(partial(written_out, body, references, responses)))
            except StreamError as error:
                request = Translated(api, body, error=error)
            ways = [Way(self._guard.translated(request, headers))]  # the server knows none of these ids
        else:
            request = translate(api, body)
            ways = self._guard.ways_for(request, headers)

        async def save(response: Json) -> bool:
            try:
                await self._in_thread(
                    partial(responses.save, response, input_items(request.body), references.response_ids)
                )
            except StreamError as error:
                log.warning("A response was delivered, but not stored. %s", error, extra={"kind": error.kind})
                return False
            return True

        await try_ways(ways, take, _SavingFirst(api, save, send).send if api.is_stored else send)

    async def serve(self, scope: Scope, take: Take, send: Send) -> None:
        """Answers a request to a `stored_route`."""
        route = stored_route(scope["method"], scope["path"])
        assert route
        response_id, status = route["id"], 200
        try:
            if is_own_response(response_id):
                content = dump_bytes(await self._in_thread(partial(self._answer, route, scope)))
            elif await try_ways([Way(None, lambda status: status not in NO_SUCH_ROUTE)], take, send):
                return
            else:
                raise response_not_found(response_id)
        except StreamError as error:
            status, content = error.status, error_body(error)
        await send_whole(send, status, [(b"content-type", JSON)], content)

    def _answer(self, route: re.Match[str], scope: Scope) -> Json:
        responses, response_id = StoredResponses(self._records, _key_in(scope["headers"])), route["id"]
        if scope["method"] == "DELETE":
            if not responses.delete(response_id):
                raise response_not_found(response_id)
            return {"id": response_id, "object": "response", "deleted": True}
        query = dict(parse_qsl(scope.get("query_string", b"").decode("latin-1")))
        stored = responses.get([response_id]).get(response_id)
        if stored is None:
            raise response_not_found(response_id)
        if query.get("stream") == "true":
            raise refusal("A stored response cannot be streamed again.", "Fetch it without `stream`.")
        if not route["items"]:
            return stored.response
        items = responses.input_of(stored)
        if items is None:
            raise response_not_found(response_id)
        return page_of(response_id, items, query)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        with anyio.move_on_after(_SECONDS_TO_WAIT):
            return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=self._threads)
        raise store_failed(f"it has not answered in {_SECONDS_TO_WAIT} s")


class _OneResponse(Responses):
    """The API for one request, which knows when that request's response is finished."""

    def __init__(self, previous_id: str | None, *, is_stored: bool) -> None:
        self._previous_id, self.is_stored = previous_id, is_stored
        self.last_writer: ResponsesWriter | None = None

    def writer(self, body: Json, envelope: Envelope) -> ResponsesWriter:
        self.last_writer = ResponsesWriter(body, envelope, previous_id=self._previous_id, is_stored=self.is_stored)
        return self.last_writer


class _SavingFirst:
    """Holds a response's last bytes until it is stored, since the next request may reach another replica at once."""

    def __init__(self, api: _OneResponse, save: Callable[[Json], Awaitable[bool]], send: Send) -> None:
        self._api, self._save, self._send = api, save, send
        self._is_saved: bool | None = None

    def send(self, message: Message) -> Awaitable[None]:
        writer = self._api.last_writer
        if writer is None or writer.finished is None:
            return self._send(message)
        return self._send_ending(writer.finished, message)

    async def _send_ending(self, response: Json, message: Message) -> None:
        if self._is_saved is None:
            self._is_saved = await self._save(response)
        if self._is_saved:
            await self._send(message)
        elif message["type"] == "http.response.start":
            # The body is about to grow by a letter.
            await self._send({**message, "headers": without(message["headers"], b"content-length")})
        else:
            await self._send({**message, "body": as_unstored(message.get("body", b""))})


def _key_in(headers: Headers) -> bytes:
    """All the keys that a request bears, in whichever header."""
    keys = {_BEARER.sub(b"", value.strip()) for name, value in headers if name.lower() in _KEY_HEADERS}
    return b"\n".join(sorted(keys))
