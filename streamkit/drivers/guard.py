"""What the transport, the middleware and the proxy share: which requests are guarded, and how."""

import logging
import re
from typing import Unpack

from streamkit.drivers.options import Options
from streamkit.exchange.bodies import HttpBody, StreamedBody, UnchangedBody, WholeBody
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.observed import ObservedExchange
from streamkit.exchange.setup import Setup
from streamkit.limits import MIB, Limits
from streamkit.observing.archive import Archive
from streamkit.observing.hook import NoticeHook
from streamkit.observing.observer import Listener, Observer
from streamkit.pipeline import Pipeline
from streamkit.request import Request, chat_body, sharing_tools
from streamkit.stages import default_pipeline
from streamkit.wire.api import Api
from streamkit.wire.chat.writer import CHAT
from streamkit.wire.headers import Headers

log = logging.getLogger("streamkit")

_CHAT = re.compile(r"/chat/+completions/*\Z")
_UNGUARDED = re.compile(r"/(responses|messages)/*\Z")


class Guard:
    def __init__(self, *listeners: Listener, **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            known = ", ".join(sorted(Options.__optional_keys__))
            raise TypeError(f"streamkit has no option {min(unknown)!r}. Its options are {known}.")
        if not isinstance(limits := options.get("limits") or Limits(), Limits):
            raise TypeError(f"limits must be a streamkit.Limits, not {type(limits).__name__}.")
        stages, only_observes = options.get("pipeline"), options.get("observe_only", False)
        pipeline = default_pipeline() if stages is None else Pipeline(stages)
        self.pipeline = pipeline
        self.setup = Setup(
            Pipeline(*pipeline.stages) if only_observes else pipeline,
            limits,
            only_observes=only_observes,
            for_framework=True,
            mends_history=options.get("profiles", False),
            fills_defaults=options.get("profiles", False),
        )
        self._listeners = list(listeners)
        if (on_notice := options.get("on_notice")) is not None:
            self._listeners.append(NoticeHook(on_notice))
        if folder := options.get("save_to"):
            self._listeners.append(Archive(folder, options.get("save_limit") or 64 * MIB))
        self._warned_of: set[str] = set()

    def api_for(self, method: str, path: str) -> Api | None:
        """None for a request that is only handed on."""
        if method != "POST":
            return None
        if (route := _UNGUARDED.search(path)) and "/threads/" not in path and route[1] not in self._warned_of:
            self._warned_of.add(route[1])
            log.warning(
                "Requests to the %s API are not guarded: streamkit reads only /chat/completions. Switch the client to "
                "chat completions: OpenAIChatModel in pydantic-ai, use_responses_api=False in LangChain, "
                "OpenAIChatCompletionsModel in openai-agents, client.chat.completions in the openai SDK.",
                route[1].title(),
            )
        return CHAT if _CHAT.search(path) else None

    def exchange_for(self, api: Api, content: bytes, headers: Headers) -> tuple[Exchange, HttpBody] | None:
        """None for a body that is no JSON object, which is the server's to refuse."""
        if (body := chat_body(content)) is None:
            log.warning("A chat request was not guarded, because its body is not plain JSON.")
            return None
        setup, body = self.setup, sharing_tools(body)
        request = Request(body, content=content)
        is_whole = not (request.is_streamed or setup.only_observes)
        room = setup.limits.event_size if is_whole else 0
        observer = Observer(request, self._listeners, headers, only_observes=setup.only_observes, room=room)
        exchange = (ObservedExchange if setup.only_observes else Exchange)(request, setup, observer)
        output: HttpBody
        if is_whole:
            output = WholeBody(api, body, exchange.envelope, lambda: bytes(observer.bodies[0]))
        else:
            output = (UnchangedBody if setup.only_observes else StreamedBody)(api, body, exchange.envelope)
        exchange.write_to(output)
        return exchange, output
