"""`wrap` and `wrap_sync`: typed events around a stream that the caller has opened."""

import inspect
from collections.abc import AsyncIterable, Iterable, Mapping, Sequence
from typing import Any

from streamkit.drivers import responses
from streamkit.drivers.pumps import pump, pump_sync
from streamkit.drivers.responses import Response
from streamkit.drivers.sources import AsyncSource, SyncSource, refusal, refusal_sync
from streamkit.drivers.streams import AsyncStream, Stream
from streamkit.drivers.way_back import WayBack
from streamkit.errors import Failure
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.sends import Send
from streamkit.exchange.setup import Setup
from streamkit.fitting import REMEDIES, Remedy
from streamkit.jsontext import Json
from streamkit.limits import Limits
from streamkit.pipeline.stage import Pipeline, StageLike, require_sync
from streamkit.request import Request, chat_body
from streamkit.stages import default_pipeline

_DEFAULT_PIPELINE, _DEFAULT_LIMITS = default_pipeline(), Limits()


def wrap(
    source: Any,
    request: Mapping[str, Any] | None = None,
    *,
    pipeline: StageLike | None = None,
    client: Any = None,
    limits: Limits | None = None,
    raw_tokens: bool = True,
    remedies: Sequence[Remedy] = (),
) -> AsyncStream:
    """Read a chat completion through the pipeline.

    `source` is an httpx or httpx2 response, an openai stream, or an iterable of bytes, chunk dicts or
    SDK chunks. `request` is the request's body, which the first two know by themselves. `client` is
    the httpx client to send further requests with. If the request asked vLLM for `return_token_ids`,
    calls are checked against them, unless `raw_tokens` is false. `remedies` adds to the built-in ones for a
    request that the server has refused.
    """
    exchange, body, response, way_back = _begin(source, request, pipeline, client, limits, raw_tokens, remedies)
    if response is not None and not (isinstance(response.stream, AsyncIterable) or response.is_closed):
        raise TypeError("This response comes from a sync client. Use streamkit.wrap_sync.")
    first = AsyncSource(_parts(source)) if response is None else responses.async_body_of(response)

    callers_own = exchange.next_request()

    async def send(wanted: Send) -> AsyncSource:
        if way_back and wanted is not callers_own:
            return await way_back.ask(wanted)
        if response is not None and not response.is_success:
            raise await refusal(response.status_code, first, response.headers.raw)
        return first

    return AsyncStream(exchange, body, pump(exchange, send), first)


def wrap_sync(
    source: Any,
    request: Mapping[str, Any] | None = None,
    *,
    pipeline: StageLike | None = None,
    client: Any = None,
    limits: Limits | None = None,
    raw_tokens: bool = True,
    remedies: Sequence[Remedy] = (),
) -> Stream:
    """`wrap` for code without an event loop."""
    exchange, body, response, way_back = _begin(source, request, pipeline, client, limits, raw_tokens, remedies)
    require_sync(exchange.setup.pipeline, "Use streamkit.wrap.")
    if response is None and isinstance(iterable := _parts(source), Iterable):
        first = SyncSource(iterable)
    elif response is not None and (isinstance(response.stream, Iterable) or response.is_closed):
        first = SyncSource(response.iter_bytes(), response)
    else:
        raise TypeError("This source is async. Use streamkit.wrap.")

    callers_own = exchange.next_request()

    def send(wanted: Send) -> SyncSource:
        if way_back and wanted is not callers_own:
            return way_back.ask_sync(wanted)
        if response is not None and not response.is_success:
            raise refusal_sync(response.status_code, first, response.headers.raw)
        return first

    return Stream(exchange, body, pump_sync(exchange, send), first)


def _begin(
    source: Any,
    body: Mapping[str, Any] | None,
    pipeline: StageLike | None,
    client: Any,
    limits: Limits | None,
    raw_tokens: bool,
    remedies: Sequence[Remedy],
) -> tuple[Exchange, Json, Response | None, WayBack | None]:
    """The exchange and the request's body; and the HTTP response and the way to its server, if the source has them."""
    if not isinstance(body, Mapping | None):
        raise TypeError(f"`request` must be the request's body as a dict, not {type(body).__name__}.")
    limits = limits or _DEFAULT_LIMITS
    response = _response_under(source)
    sent = None if response is None else responses.request_of(response)
    way_back = None
    if sent is not None:
        if body is None or "messages" not in body:  # The caller may have given only the tools.
            body = {**(chat_body(responses.content_of(sent)) or {}), **(body or {})} or None
        responses.lower_read_timeout(sent, limits)
        way_back = WayBack(sent, response, client or _client_under(source))
    if response is not None and response is not source and _is_being_read(response):
        response = None  # The SDK has begun to read, and holds the rest.

    stages = _DEFAULT_PIPELINE if pipeline is None else Pipeline(pipeline)
    request = Request(body, content=responses.content_of(sent))
    has_server = way_back is not None and way_back.exists
    setup = Setup(
        stages, limits, is_sent=True, has_server=has_server, raw_tokens=raw_tokens, remedies=(*remedies, *REMEDIES)
    )
    exchange = Exchange(request, setup)
    if exchange.next_request() is None:  # A stage has refused to begin.
        raise next(event.error for event in exchange.ending if isinstance(event, Failure))
    return exchange, request.body, response, way_back


def _response_under(source: Any) -> Response | None:
    """The SDK drops some errors as it reads, so only the bytes under its stream show them all."""
    holders = (source, *(getattr(source, name, None) for name in ("response", "http_response", "_response")))
    return next(filter(responses.is_response, holders), None)


def _client_under(source: Any) -> Any:
    """The httpx client of an openai stream, which has the caller's certificates and proxy."""
    client = getattr(getattr(source, "_client", None), "_client", None)
    return client if hasattr(client, "build_request") else None


def _is_being_read(response: Response) -> bool:
    return bool(response.is_stream_consumed and not response.is_closed)


def _parts(source: Any) -> Iterable[Any] | AsyncIterable[Any]:
    if isinstance(source, bytes | bytearray | Mapping) or hasattr(source, "model_dump"):
        return [source]
    if isinstance(source, str) or not isinstance(source, Iterable | AsyncIterable):
        hint = ""
        if inspect.isawaitable(source):
            hint = " Await it first."
        elif hasattr(source, "__enter__") or hasattr(source, "__aenter__"):
            hint = " Enter it first."
        raise TypeError(
            "A source is an httpx response, an openai stream, or an iterable of bytes or chunks, "
            f"not {type(source).__name__}.{hint}"
        )
    return source
