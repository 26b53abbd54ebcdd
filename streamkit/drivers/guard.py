"""What the transport, the middleware and the proxy share: which requests are guarded, and how."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple, Unpack

from streamkit.drivers import own_routes
from streamkit.drivers.options import Options, listeners_for, setup_for
from streamkit.exchange.bodies import HttpBody, StreamedBody, UnchangedBody, WholeBody
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.fetching import CountingExchange, ListingExchange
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
from streamkit.wire.translation.translated import Translated, translate

log = logging.getLogger("streamkit")

_ROUTE = re.compile(r"/(chat/+completions|responses|messages|messages/count_tokens)/*\Z")
_TRANSLATED = {"responses": RESPONSES, "messages": MESSAGES, "messages/count_tokens": MESSAGES}


class Guarded(NamedTuple):
    exchange: Exchange
    body: HttpBody
    headers: Headers
    """For the upstream."""
    observer: Observer


class Way(NamedTuple):
    """One way to answer a request. A driver tries them in order, and the first answer that stands is the client's."""

    guarded: Guarded | None
    """None sends the client's request on unchanged."""
    stands: Callable[[int], bool] | None = None
    """Judges the answer by its status. Without it, any answer stands."""


UNCHANGED = Way(None)


class Guard:
    def __init__(self, **options: Unpack[Options]) -> None:
        self.setup = setup = setup_for(options)
        # For an answer that keeps all its text: the last event of a Responses stream says it again.
        limited = Pipeline(*setup.pipeline.stages, LimitText(), *setup.pipeline.async_stages)
        self._limited_setup = replace(setup, pipeline=limited)
        self._listeners = list(listeners_for(options))
        self.translates = options.get("translate", True) and not setup.only_observes
        # A transport may be pointed at any server and stores nothing, so unless asked it takes no chances.
        self._is_cautious = not (options.get("translate") or options.get("for_agents"))
        aliases = options.get("aliases")
        self._server_at = lru_cache(maxsize=256)(lambda _: ServerFacts(aliases, lists_models=True))

    def route_of(self, method: str, path: str, host: str = "") -> str | None:
        """None for a request that is only handed on."""
        found = _ROUTE.search(path)
        if method != "POST" or not found:
            return None
        route = found[1]
        if route not in _TRANSLATED:
            return route
        is_assistants_api = "/threads/" in path
        if is_assistants_api or not self.translates or own_routes.is_vendor(_TRANSLATED[route].name, host):
            return None
        return route

    def ways(self, route: str, content: bytes, headers: Headers, address: str = "") -> Iterable[Way]:
        """`address` tells the upstreams apart, where there can be several."""
        body = chat_body(content)
        if route == "messages/count_tokens":
            counting = CountingExchange(Request(body, content=content), self.setup)
            headers = _with_bearer(headers)
            return [Way(Guarded(counting, counting.body, headers, Observer(Request(body), headers=headers)))]
        if route in _TRANSLATED:
            return self.ways_for(translate(_TRANSLATED[route], body, content), headers, address)
        if body is None:  # it is the server's to refuse
            log.warning(
                "A chat request was not guarded, because its body is not plain JSON. Send valid JSON, uncompressed."
            )
            return [UNCHANGED]
        body = sharing_tools(body)
        return [Way(self._guarded(CHAT, body, Request(body, content=content), headers, address))]

    def ways_for(self, request: Translated, headers: Headers, address: str = "") -> Iterator[Way]:
        """The server's own route comes first where it may do what the translation cannot, and else last."""
        server = self._server_at(address)
        if request.error or request.notices or self._is_cautious:
            if server.list_is_due:
                listing = ListingExchange(self.setup, server)
                yield Way(Guarded(listing, listing.body, _with_bearer(headers), Observer(Request())), lambda _: False)
            if own_routes.may_do_more(request, server, can_store=not self._is_cautious):
                yield Way(None, partial(own_routes.own_answer_stands, request, server))
                yield Way(self.translated(request, headers, address))
                return
        guarded = self.translated(request, headers, address)
        yield Way(guarded, lambda _: own_routes.translation_stands(request, server, guarded.exchange.error))
        yield UNCHANGED

    def translated(self, request: Translated, headers: Headers, address: str = "") -> Guarded:
        """Answers from chat completions, or with the reason why that cannot be done."""
        headers = _with_bearer(headers)
        if request.error:
            guarded = self._guarded(request.api, {}, Request({"model": request.model}), headers, address)
            guarded.exchange.refuse(request.error)
            return guarded
        guarded = self._guarded(request.api, request.body, Request(request.chat), headers, address)
        for notice in request.notices:
            guarded.observer.notice(notice)
        return guarded

    def _guarded(self, api: Api, body: Json, request: Request, headers: Headers, address: str) -> Guarded:
        is_whole = not (request.is_streamed if api is CHAT else body.get("stream"))
        keeps_text = api.name == RESPONSES.name or (is_whole and request.is_streamed)
        setup = self._limited_setup if keeps_text else self.setup
        room = 0 if request.is_streamed or setup.only_observes else setup.limits.event_size
        observer = Observer(request, self._listeners, headers, only_observes=setup.only_observes, room=room)
        server = self._server_at(address)
        exchange = (ObservedExchange if setup.only_observes else Exchange)(request, setup, observer, server)
        output: HttpBody
        if setup.only_observes:
            output = UnchangedBody(api, body, exchange.envelope)
        elif is_whole:
            output = WholeBody(api, body, exchange.envelope, partial(_first_body, observer) if api is CHAT else bytes)
        else:
            output = StreamedBody(api, body, exchange.envelope)
        exchange.write_to(output)
        observer.envelope = exchange.envelope
        return Guarded(exchange, output, observer.headers, observer)


def _with_bearer(headers: Headers) -> Headers:
    """Anthropic's clients send their key in a header that chat servers do not read."""
    key = value_of(headers, b"x-api-key")
    if key and not value_of(headers, b"authorization"):
        return [*headers, (b"authorization", b"Bearer " + key)]
    return headers


def _first_body(observer: Observer) -> bytes:
    body = bytes(observer.bodies[0][1])
    return without_ids(body) if observer.request.hides_token_ids else body
