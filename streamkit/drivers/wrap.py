"""`wrap` and `wrap_sync`: typed events around a stream that the caller has opened."""

import inspect
from collections.abc import AsyncIterable, Iterable, Mapping
from functools import partial
from typing import Any

from streamkit.drivers import responses
from streamkit.drivers.responses import Response, Target
from streamkit.drivers.sources import AsyncSource, SyncSource
from streamkit.drivers.streams import AsyncStream, Stream
from streamkit.exchange.core import Exchange
from streamkit.limits import Limits
from streamkit.pipeline.stage import Pipeline, StageLike, require_sync
from streamkit.request import Request
from streamkit.stages import default_pipeline

_DEFAULT_PIPELINE, _DEFAULT_LIMITS = default_pipeline(), Limits()


def wrap(
    source: Any,
    request: Mapping[str, Any] | None = None,
    *,
    pipeline: StageLike | None = None,
    client: Any = None,
    limits: Limits | None = None,
) -> AsyncStream:
    """Read a chat completion through the pipeline.

    `source` is an httpx or httpx2 response, an openai stream, or an iterable of bytes, chunk dicts or
    SDK chunks. `request` is the request's body, which the first two know by themselves. `client` is
    the httpx client to send a regeneration with.
    """
    exchange, response, target = _prepare(source, request, pipeline, limits)
    if response is None:
        parts = AsyncSource(_parts(source))
    elif isinstance(response.stream, AsyncIterable):
        parts = responses.async_source_of(response)
    elif response.is_closed:
        parts = AsyncSource(responses.source_of(response).parts)
    else:
        raise TypeError("This response comes from a sync client. Use streamkit.wrap_sync.")
    return AsyncStream(exchange, parts, partial(responses.ask, target, client))


def wrap_sync(
    source: Any,
    request: Mapping[str, Any] | None = None,
    *,
    pipeline: StageLike | None = None,
    client: Any = None,
    limits: Limits | None = None,
) -> Stream:
    """`wrap` for code without an event loop."""
    exchange, response, target = _prepare(source, request, pipeline, limits)
    require_sync(exchange.pipeline, "Use streamkit.wrap.")
    if response is None and isinstance(iterable := _parts(source), Iterable):
        parts = SyncSource(iterable)
    elif response is not None and (isinstance(response.stream, Iterable) or response.is_closed):
        parts = responses.source_of(response)
    else:
        raise TypeError("This source is async. Use streamkit.wrap.")
    return Stream(exchange, parts, partial(responses.ask_sync, target, client))


def _prepare(
    source: Any, body: Mapping[str, Any] | None, pipeline: StageLike | None, limits: Limits | None
) -> tuple[Exchange, Response | None, Target | None]:
    if not isinstance(body, Mapping | None):
        raise TypeError(f"`request` must be the request's body as a dict, not {type(body).__name__}.")
    limits, target = limits or _DEFAULT_LIMITS, None
    # The SDK drops some errors as it reads, so only the bytes under its stream show them all.
    holders = (source, *(getattr(source, name, None) for name in ("response", "http_response", "_response")))
    response = next(filter(responses.is_response, holders), None)
    if response is not None and (sent := responses.request_of(response)) is not None:
        body, target = responses.body_of(sent) if body is None else body, responses.target_of(sent)
        responses.lower_read_timeout(target, limits)
    if response is not None and response is not source and _is_being_read(response):
        response = None  # the SDK has begun to read, and holds the rest
    stages = _DEFAULT_PIPELINE if pipeline is None else Pipeline(pipeline)
    return Exchange(Request(body), stages, limits), response, target


def _is_being_read(response: Response) -> bool:
    return bool(response.is_stream_consumed and not response.is_closed)


def _parts(source: Any) -> Iterable[Any] | AsyncIterable[Any]:
    if isinstance(source, bytes | bytearray | Mapping) or hasattr(source, "model_dump"):
        return [source]
    if isinstance(source, str) or not isinstance(source, Iterable | AsyncIterable):
        is_context = hasattr(source, "__enter__") or hasattr(source, "__aenter__")
        hint = " Await it first." if inspect.isawaitable(source) else " Enter it first." if is_context else ""
        raise TypeError(
            "A source is an httpx response, an openai stream, or an iterable of bytes or chunks, "
            f"not {type(source).__name__}.{hint}"
        )
    return source
