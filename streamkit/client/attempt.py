"""One try at one request: through the provider's API, the pipeline and the ledger."""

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


async def attempt(
    exchange: Exchange, request: Json, endpoint: Endpoint, fit: Fit, tariff: Tariff, record: Callable[[Entry], None]
) -> AsyncGenerator[Event, None]:
    headers: dict[str, str] = {}

    async def send(wanted: Send) -> AsyncSource:
        if wanted.route != "chat/completions":
            path = wanted.path(f"{await endpoint.base_url()}/chat/completions")
            return AsyncSource(endpoint.read(path, wanted.request.body, {}))
        body, answered = fit.on_the_wire(wanted.request.body), headers if wanted.is_first else {}
        return AsyncSource(_APIS[fit.provider.api](endpoint, body, answered), drains=True)

    start, fault = time.perf_counter(), "left early"
    try:
        async with aclosing(pump(exchange, send)) as events:
            async for event in events:
                yield event
        fault = ""
    except StreamError as error:
        fault, error.headers = error.kind, headers
        raise endpoint.without_key(error) from error.__cause__
    finally:
        usage, step = exchange.usage, exchange.step(0)
        # A response that has begun is billed, whether or not its counts arrive.
        if (
            estimated := bool(headers)
            and fault != "http"
            and (not usage or exchange.uncounted > 0 or fault in _BREAKS_OFF)
        ):
            written = tokens_in([step.text, step.reasoning, [call.arguments for call in step.calls]])
            read = tokens_in(request) * max(exchange.uncounted, usage is None)
            usage = usage or Usage(0, 0, 0)
            usage = usage.replace(
                prompt_tokens=usage.prompt_tokens + read, completion_tokens=max(usage.completion_tokens, written)
            )
        record(tariff.entry(usage or Usage(0, 0, 0), time.perf_counter() - start, fault or None, estimated=estimated))
