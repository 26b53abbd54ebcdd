"""Sends a recording through the transport, which shares the proxy's way of letting untouched chunks pass."""

from collections.abc import AsyncIterator, Iterator
from itertools import pairwise

import anyio
import httpx

from streamkit.drivers.options import Options
from streamkit.drivers.transport import AsyncTransport, Transport
from streamkit.jsontext import Json, dump_bytes
from streamkit.pipeline import Pipeline
from streamkit.testing.fuzzing.other_apis import ApiClient
from streamkit.wire.recording import Recording

_EVENT_STREAM = {"content-type": "text/event-stream"}


class _Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def __iter__(self) -> Iterator[bytes]:
        recording = self._recording
        yield from (recording.body[start:end] for start, end in pairwise((0, *recording.cuts, None)))
        if recording.connection_lost:
            raise httpx.ReadError("as recorded")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for part in self:
            yield part


def _upstream(recording: Recording) -> httpx.MockTransport:
    answers = iter([recording, *(Recording(body=body.encode()) for body in recording.regenerations)])

    def answer(request: httpx.Request) -> httpx.Response:
        if not request.url.path.endswith("/chat/completions"):
            return httpx.Response(404)
        # A refused connection would look like a restart, which is waited for.
        recorded = next(answers, Recording(connection_lost=True))
        return httpx.Response(recorded.status, headers=_EVENT_STREAM, stream=_Body(recorded))

    return httpx.MockTransport(answer)


def relayed(
    recording: Recording, pipeline: Pipeline, api: ApiClient | None = None, *, stream_calls: bool = False
) -> Recording:
    """The response that a client behind streamkit gets: of chat completions, or else of `api`."""
    body: Json = {"messages": [], **(recording.request or {})}
    path, body = (api.path, api.request(body)) if api else ("chat/completions", body)
    request = httpx.Request("POST", f"http://recording.invalid/v1/{path}", content=dump_bytes(body | {"stream": True}))
    options: Options = {"pipeline": pipeline, "translate": True, "stream_calls": stream_calls}

    async def send() -> httpx.Response:
        transport = AsyncTransport(_upstream(recording), **options)
        response: httpx.Response = await transport.handle_async_request(request)
        await response.aread()
        return response

    if pipeline.async_stages:
        response = anyio.run(send)
    else:
        response = Transport(_upstream(recording), **options).handle_request(request)
    return Recording(body=response.read(), status=response.status_code, request=recording.request)
