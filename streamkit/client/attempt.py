"""One request: through the provider's API, the pipeline and the ledger."""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing

from streamkit.client.requests import Fit
from streamkit.drivers.pumps import pump
from streamkit.drivers.sources import AsyncSource
from streamkit.errors import StreamError
from streamkit.events import Event, Usage
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.sends import Send
from streamkit.jsontext import Json
from streamkit.providers import converse, messages
from streamkit.providers.endpoint import Endpoint, Headers
from streamkit.spending.estimates import tokens_in
from streamkit.spending.ledger import Entry
from streamkit.spending.prices import Tariff


def _chat(endpoint: Endpoint, body: Json, answered: Headers) -> AsyncIterator[bytes]:
    return endpoint.read("chat/completions", body, answered)


_BREAKS_OFF = ("upstream", "incomplete", "stalled", "malformed")
_APIS = {"chat": _chat, "messages": messages.read, "converse": converse.read}
# The request cannot be written, or its adapter lacks a library.
_CALLERS_MISTAKES = (ValueError, TypeError, ImportError)


async def attempt(
    exchange: Exchange, request: Json, endpoint: Endpoint, fit: Fit, tariff: Tariff, record: Callable[[Entry], None]
) -> AsyncGenerator[Event, None]:
    headers: dict[str, str] = {}
    mistakes: list[Exception] = []

    async def send(wanted: Send) -> AsyncSource:
        if wanted.route != "chat/completions":
            path = wanted.path(f"{await endpoint.base_url()}/chat/completions")
            return await _opened(endpoint.read(path, wanted.request.body, {}))
        headers.clear()
        try:
            return await _opened(_APIS[fit.provider.api](endpoint, fit.on_the_wire(wanted.request.body), headers))
        except StreamError as error:
            error.headers = dict(headers)
            raise
        except _CALLERS_MISTAKES as mistake:
            mistakes.append(mistake)
            raise StreamError("The request cannot be written.", kind="request", status=400) from mistake

    start, fault = time.perf_counter(), "left early"
    try:
        async with aclosing(pump(exchange, send)) as events:
            async for event in events:
                yield event
        fault = ""
    except StreamError as error:
        fault, error.headers = error.kind, {**headers, **error.headers}
        if mistakes:
            raise mistakes[0] from None
        raise endpoint.without_key(error) from error.__cause__
    finally:
        # A response that has begun is billed, whether or not its counts arrive.
        has_begun = (bool(headers) and fault != "http") or exchange.spent is not None
        is_estimated = has_begun and (not exchange.spent or exchange.uncounted > 0 or fault in _BREAKS_OFF)
        usage = _estimated(exchange, request) if is_estimated else exchange.spent or Usage(0, 0, 0)
        record(tariff.entry(usage, time.perf_counter() - start, fault or None, estimated=is_estimated))


async def _opened(parts: AsyncIterator[bytes]) -> AsyncSource:
    """An adapter sends its request at the first read, but a pump must learn at once whether the server accepts it."""
    first = await anext(parts, b"")

    async def all_parts() -> AsyncIterator[bytes]:
        yield first
        async for part in parts:
            yield part

    return AsyncSource(all_parts(), parts, drains=True)


def _estimated(exchange: Exchange, request: Json) -> Usage:
    step, usage = exchange.step(0), exchange.spent or Usage(0, 0, 0)
    written = tokens_in([step.text, step.reasoning, [call.arguments for call in step.calls]])
    uncounted = exchange.uncounted if exchange.spent else max(exchange.uncounted, 1)
    return usage.replace(
        prompt_tokens=usage.prompt_tokens + tokens_in(request) * uncounted,
        completion_tokens=max(usage.completion_tokens, written),
    )
