"""Sends a request through the transport, which shares the proxy's way of letting untouched chunks pass."""

from collections.abc import Mapping
from typing import NamedTuple

import anyio
import httpx

from streamkit.drivers.options import Options
from streamkit.drivers.transport import AsyncTransport, Transport
from streamkit.jsontext import Json, dump_bytes
from streamkit.pipeline import Pipeline
from streamkit.testing.fuzzing.other_apis import ApiClient
from streamkit.testing.fuzzing.upstream import RecordedUpstream, Trip, Upstream
from streamkit.wire.recording import Recording


class Visit(NamedTuple):
    """All that one client request has brought about."""

    response: Recording
    """What the client got."""
    headers: Mapping[str, str]
    notices: set[str]
    trips: list[Trip]
    """What the server got."""

    @property
    def generations(self) -> list[Trip]:
        return [trip for trip in self.trips if trip.fate == "generated"]


def visit(
    upstream: Upstream | RecordedUpstream,
    request: Json,
    pipeline: Pipeline,
    api: ApiClient | None = None,
    *,
    stream_calls: bool = False,
) -> Visit:
    """Ask as a client of chat completions does, or else as one of `api`."""
    path, body = (api.path, api.request(request) | {"stream": True}) if api else ("chat/completions", request)
    asked = httpx.Request("POST", f"http://recording.invalid/v1/{path}", content=dump_bytes(body))
    notices: set[str] = set()
    options: Options = {
        "pipeline": pipeline,
        "translate": True,
        "stream_calls": stream_calls,
        "on_notice": lambda notice: notices.add(notice.kind),
    }

    async def send() -> httpx.Response:
        transport = AsyncTransport(httpx.MockTransport(upstream), **options)
        response: httpx.Response = await transport.handle_async_request(asked)
        await response.aread()
        return response

    if pipeline.async_stages:
        response = anyio.run(send)
    else:
        response = Transport(httpx.MockTransport(upstream), **options).handle_request(asked)
    received = Recording(body=response.read(), status=response.status_code, request=request)
    return Visit(received, response.headers, notices, upstream.trips)


def relayed(
    recording: Recording, pipeline: Pipeline, api: ApiClient | None = None, *, stream_calls: bool = False
) -> Visit:
    """A visit to a server that answers with the recording."""
    request = {"messages": [], **(recording.request or {}), "stream": True}
    return visit(RecordedUpstream(recording), request, pipeline, api, stream_calls=stream_calls)
