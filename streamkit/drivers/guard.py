"""What the transport, the middleware and the proxy share: which requests are guarded, and how."""

import logging
import re
import sys
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, Unpack

from streamkit.drivers.options import Options, listeners_for, setup_for
from streamkit.errors import StreamError
from streamkit.exchange.bodies import HttpBody, StreamedBody, UnchangedBody, WholeBody
from streamkit.exchange.counting import CountingExchange
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.observed import ObservedExchange
from streamkit.exchange.server import ServerFacts
from streamkit.jsontext import Json
from streamkit.observing.observer import Observer
from streamkit.pipeline import Pipeline
from streamkit.request import Request, chat_body, sharing_tools
from streamkit.stages.limit_text import LimitText
from streamkit.wire.api import Api
from streamkit.wire.chat.token_ids import without_ids
from streamkit.wire.chat.writer import CHAT
from streamkit.wire.headers import Headers, value_of
from streamkit.wire.messages import MESSAGES
from streamkit.wire.responses import RESPONSES

log = logging.getLogger("streamkit")

_ROUTE = re.compile(r"/(chat/+completions|responses|messages|messages/count_tokens)/*\Z")
_TRANSLATED = {"responses": RESPONSES, "messages": MESSAGES, "messages/count_tokens": MESSAGES}
# To translate for the provider whose own API it is would only lose its signatures, stored state and hosted tools.
_OWN_HOSTS = {
    RESPONSES.name: re.compile(r"(?:\A|\.)(?:api\.openai\.com|openai\.azure\.com)\Z"),
    MESSAGES.name: re.compile(r"\Aapi\.anthropic\.com\Z"),
}


class Guarded(NamedTuple):
    exchange: Exchange
    body: HttpBody
    headers: Headers
    """For the upstream."""
    observer: Observer


class Guard:
    def __init__(self, **options: Unpack[Options]) -> None:
        self.setup = setup = setup_for(options)
        # The last event of a Responses stream says all the text again.
        limited = Pipeline(*setup.pipeline.stages, LimitText(), *setup.pipeline.async_stages)
        self._setups = {RESPONSES.name: replace(setup, pipeline=limited)}
        self._listeners = list(listeners_for(options))
        self._translates = options.get("translate", options.get("for_agents", False)) and not setup.only_observes
        self._warned_of: set[str] = set()
        aliases = options.get("aliases")
        self._server_at = lru_cache(maxsize=256)(lambda _: ServerFacts(aliases))
        # Inside vLLM the list costs no connection, and shows at once that raw tokens can be had.
        self._own_server = ServerFacts(aliases, lists_models=setup.mends_history or "vllm.entrypoints" in sys.modules)

    def route_of(self, method: str, path: str, host: str = "") -> str | None:
        """None for a request that is only handed on."""
        if method != "POST" or not (found := _ROUTE.search(path)):
            return None
        if (api := _TRANSLATED.get(route := found[1])) is None:
            return route
        if "/threads/" in path:
            return None
        if self._translates:
            return None if _OWN_HOSTS[api.name].search(host) else route
        if route == api.name and route not in self._warned_of:
            self._warned_of.add(route)
            log.warning(
                "Requests to the %s API are not guarded. To guard them, pass --translate or --for-agents "
                "(translate=True, STREAMKIT_TRANSLATE=1), without observe-only, or use chat completions.",
                route.title(),
            )
        return None

    def begin(self, route: str, content: bytes, headers: Headers, address: str = "") -> Guarded | None:
        """None for a chat request that is no JSON object, which is the server's to refuse.

        `address` tells the upstreams apart, where there can be several.
        """
        server = self._server_at(address) if address else self._own_server
        api, body = _TRANSLATED.get(route, CHAT), chat_body(content)
        if api is CHAT:
            if body is None:
                log.warning("A chat request was not guarded, because its body is not plain JSON.")
                return None
            body = sharing_tools(body)
            return self._guarded(api, body, Request(body, content=content), headers, server)
        if (key := value_of(headers, b"x-api-key")) and not value_of(headers, b"authorization"):
            headers = [*headers, (b"authorization", b"Bearer " + key)]
        if route.endswith("count_tokens"):
            counting = CountingExchange(Request(body, content=content), self.setup)
            return Guarded(counting, counting.body, headers, Observer(Request(body), headers=headers))
        return self._translated(api, body, headers, server)

    def _translated(self, api: Api, body: Json | None, headers: Headers, server: ServerFacts) -> Guarded:
        try:
            if body is None:
                raise StreamError("The request's body is not a JSON object.", kind="request", status=400)
            chat, notices = api.read(body := sharing_tools(body))
        except StreamError as error:
            guarded = self._guarded(api, {}, Request({"model": (body or {}).get("model")}), headers, server)
            guarded.exchange.refuse(error)
            return guarded
        guarded = self._guarded(api, body, Request(sharing_tools(chat)), headers, server)
        for notice in notices:
            guarded.observer.notice(notice)
        return guarded

    def _guarded(self, api: Api, body: Json, request: Request, headers: Headers, server: ServerFacts) -> Guarded:
        setup = self._setups.get(api.name, self.setup)
        is_whole = not (request.is_streamed or setup.only_observes)
        room = setup.limits.event_size if is_whole else 0
        observer = Observer(request, self._listeners, headers, only_observes=setup.only_observes, room=room)
        exchange = (ObservedExchange if setup.only_observes else Exchange)(request, setup, observer, server)
        output: HttpBody
        if is_whole:
            output = WholeBody(api, body, exchange.envelope, lambda: _first_body(observer))
        else:
            output = (UnchangedBody if setup.only_observes else StreamedBody)(api, body, exchange.envelope)
        exchange.write_to(output)
        observer.envelope = exchange.envelope
        return Guarded(exchange, output, observer.headers, observer)


def _first_body(observer: Observer) -> bytes:
    body = bytes(observer.bodies[0][1])
    return without_ids(body) if observer.request.hides_token_ids else body
