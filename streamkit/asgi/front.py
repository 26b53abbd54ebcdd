"""What the proxy and the middleware do alike with a request, whatever stands behind them."""

import os
from typing import cast

from streamkit.asgi.messages import Scope, Send
from streamkit.asgi.stored import Store, stored_route
from streamkit.asgi.ways import Take, try_ways
from streamkit.drivers.environment import options_from, read_variables
from streamkit.drivers.guard import Guard
from streamkit.drivers.options import Options
from streamkit.drivers.own_routes import is_vendor
from streamkit.request import chat_body
from streamkit.storing.opening import StoreOptions, open_records

STORED = "responses/{id}"


class ServerOptions(Options, StoreOptions, total=False):
    """The keywords of `Middleware`: the transports' own, and those of the store."""


def server_options() -> ServerOptions:
    """Those that the environment's variables give."""
    return cast(ServerOptions, options_from(os.environ) | read_variables(os.environ, StoreOptions.__annotations__))


class Front:
    def __init__(self, options: ServerOptions) -> None:
        for_guard = {name: value for name, value in options.items() if name not in StoreOptions.__annotations__}
        self._guard = Guard(**Options(translate=True) | cast(Options, for_guard))
        self.setup = self._guard.setup
        records = open_records(options) if self._guard.translates else None
        self._store = Store(records, self._guard) if records else None

    def route_of(self, scope: Scope, host: str = "") -> str | None:
        """None for a request that is only handed on."""
        if self._store and stored_route(scope["method"], scope["path"]) and not is_vendor("responses", host):
            return STORED
        return self._guard.route_of(scope["method"], scope["path"], host)

    async def answer(self, route: str, scope: Scope, content: bytes, take: Take, send: Send) -> None:
        headers = list(scope["headers"])
        if self._store and route == STORED:
            await self._store.serve(scope, take, send)
        elif self._store and route == "responses" and (body := chat_body(content)) is not None:
            await self._store.create(body, headers, take, send)
        else:
            await try_ways(self._guard.ways(route, content, headers), take, send)
