"""A request that is only handed on, such as one for embeddings. It too has an id, and its failure is logged."""

from streamkit.asgi.behind import Behind
from streamkit.asgi.messages import Scope
from streamkit.errors import StreamError
from streamkit.observing.observer import Observer
from streamkit.proxy.logs import about_request
from streamkit.request import Request
from streamkit.wire.headers import Headers


class UnguardedCall:
    def __init__(self, call: Behind, scope: Scope) -> None:
        self.parts, self.close, self._head = call.parts, call.close, call.head
        self._seen = Observer(Request(), headers=scope["headers"])
        self._route = f"{scope['method']} {scope['path'][:200]!r}"  # without the query, which may hold a key

    async def head(self) -> tuple[int, Headers]:
        try:
            with about_request(lambda: self._seen.log_fields):
                status, headers = await self._head()
        except StreamError as error:
            self._seen.warn(f"{error.kind} ({self._route}): {error}", kind=error.kind, status=error.status)
            raise
        self._seen.answered(headers)
        if status >= 400:
            self._seen.warn(
                f"http ({self._route}): The server answered with HTTP {status}.", kind="http", status=status
            )
        return status, self._seen.marked(headers)
