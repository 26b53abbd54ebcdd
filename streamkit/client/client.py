"""The async client."""

import logging
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing
from typing import Any, Self, TypeVar

import anyio

from streamkit.arguments.cursor import TooDeep
from streamkit.arguments.repair import repair
from streamkit.client.connection import Connection
from streamkit.client.prompted_tools import lacks_parser
from streamkit.client.requests import Fit, Messages, as_history
from streamkit.client.retries import seconds_to_wait
from streamkit.client.servers import split_name
from streamkit.client.types import schema_of, value_of
from streamkit.errors import CUT_REMEDIES, StreamError
from streamkit.events import Event, Finish, Notice, Text, Usage
from streamkit.exchange.core import Exchange
from streamkit.jsontext import Json, as_str, dump
from streamkit.limits import Limits
from streamkit.pipeline.stage import Pipeline, StageLike
from streamkit.profiles import Profile, profile_for
from streamkit.profiles.base import check_level
from streamkit.request import Request
from streamkit.stages import default_pipeline
from streamkit.step import Step

T = TypeVar("T")

log = logging.getLogger("streamkit")


class Answer:
    """One step's events, as `wrap` gives them. The request is sent at the first read."""

    def __init__(self, start: Callable[[list[Exchange]], AsyncGenerator[Event, None]]) -> None:
        self._attempts: list[Exchange] = []
        self._events = start(self._attempts)

    def __aiter__(self) -> AsyncIterator[Event]:
        return self._events

    async def __anext__(self) -> Event:
        return await anext(self._events)

    async def text(self, choice: int = 0) -> AsyncIterator[str]:
        async with self:
            async for event in self:
                if isinstance(event, Text) and event.choice == choice:
                    yield event.text

    async def result(self, choice: int = 0) -> Step:
        async for _ in self:
            pass
        if not self._attempts:
            raise RuntimeError("No request was sent, so there is no result.")
        return self._attempts[-1].result(choice)

    async def aclose(self) -> None:
        await self._events.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class Client:
    """Sends chat requests that fit the model and its server, and reads the answers through the pipeline.

    `name` is `server:model`, as in `vllm:google/gemma-4-31B-it` or `ollama:`. Further keyword arguments, here and on
    each method, are fields of the request, such as `tools` and `max_tokens`, and `reasoning`.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        profile: Profile | None = None,
        pipeline: StageLike | None = None,
        limits: Limits | None = None,
        retries: int = 2,
        tools_in_prompt: bool | None = None,
        transport: Any = None,
        **fields: Any,
    ) -> None:
        self._server, self._named = split_name(name)
        check_level(fields.get("reasoning"))
        if not isinstance(profile, Profile | None):
            raise TypeError(f"`profile` must be an instance of a Profile subclass, not {profile!r}.")
        self._profile, self._tools_in_prompt, self._fields, self._retries = profile, tools_in_prompt, fields, retries
        self._pipeline = default_pipeline() if pipeline is None else Pipeline(pipeline)
        self._limits = limits or Limits()
        key = os.environ.get(self._server.key_variable) if api_key is None else api_key
        self._connection = Connection(base_url or self._server.base_url, key, transport, self._limits)
        self._fit: Fit | None = None

    def stream(self, messages: Messages, **fields: Any) -> Answer:
        history = as_history(messages)
        return Answer(lambda attempts: self._events(attempts, history, fields))

    async def complete(self, messages: Messages, **fields: Any) -> Step:
        return await self.stream(messages, **fields).result()

    async def extract(self, messages: Messages, kind: type[T], **fields: Any) -> T:
        """A validated value of a msgspec, dataclass or pydantic type. One that fails is asked for once more."""
        history, schema = as_history(messages), schema_of(kind)
        for _ in range(2):
            step = await Answer(lambda attempts, h=history: self._events(attempts, h, fields, schema)).result()  # type: ignore[misc]
            if cut_by := Finish(step.finish_reason or "").cut_by:
                raise _invalid(step, f"{cut_by} ended the answer.", CUT_REMEDIES[cut_by], 422)
            try:
                return value_of(kind, self._as_json((await self._fitted()).profile.read_structured(step.text)))
            except (ValueError, RecursionError, TooDeep) as error:
                fault = error
            complaint = {"role": "user", "content": f"That is not valid: {fault}"}
            history = [*history, {"role": "assistant", "content": step.text}, complaint]
        remedy = "Check that the server enforces response_format, or use a simpler type."
        raise _invalid(step, "The answer does not fit the type, even at the second try.", remedy, 502) from fault

    async def model(self) -> str:
        """The model's name, which the server is asked for if none was given."""
        return (await self._fitted()).model

    async def profile(self) -> Profile:
        return (await self._fitted()).profile

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _as_json(self, text: str) -> str:
        return dump(repaired) if text.strip() and isinstance(repaired := repair(text, None), dict) else text

    async def _fitted(self) -> Fit:
        if self._fit is None:
            model, profile = self._named, self._profile or profile_for(self._named)
            may_be_alias = not (self._profile or profile.sampling) and self._server.name == "vllm"
            if not model or may_be_alias:
                model, root = await self._look_up(model)
                # vLLM's root may be a folder whose name says less than the alias does.
                profile = self._profile or max(profile_for(root), profile_for(model), key=lambda p: len(type(p).mro()))
            self._fit = self._fit or Fit(model, profile, self._server, self._tools_in_prompt)
        return self._fit

    async def _look_up(self, model: str) -> tuple[str, str]:
        try:
            offered = {entry["id"]: as_str(entry.get("root")) for entry in await self._connection.models()}
        except StreamError as error:
            if (model and error.status in (403, 404, 405)) or (model and error.kind == "malformed"):
                return model, ""  # a server need not list its models
            raise
        if not model and len(offered) != 1:
            names = ", ".join(map(repr, offered)) or "none"
            raise ValueError(f"Name a model, as in Client('{self._server.name}:MODEL'). The server offers {names}.")
        return (model := model or next(iter(offered))), offered.get(model, "")

    async def _events(
        self, attempts: list[Exchange], history: list[Json], fields: Mapping[str, Any], schema: Json | None = None
    ) -> AsyncGenerator[Event, None]:
        request, retried, has_output = None, 0, False
        while True:
            try:
                fit = await self._fitted()
                if request is None:  # in a thread, since a PDF may need rendering
                    request = await anyio.to_thread.run_sync(fit.request, history, {**self._fields, **fields}, schema)
                attempts.append(Exchange(Request(request), self._pipeline, self._limits, profile=fit.profile))
                was_prompted = fit.tools_in_prompt
                async with aclosing(self._connection.events(attempts[-1], fit.on_the_wire)) as events:
                    async for event in events:
                        has_output = has_output or not isinstance(event, Notice | Usage)
                        yield event
                return
            except StreamError as error:
                if request and "tools" in request and was_prompted is None and lacks_parser(error):
                    log.warning("The server has no tool parser, so tools are described in the prompt from now on.")
                    fit.tools_in_prompt = True
                    continue
                wait = seconds_to_wait(error, error.headers, retried)
                if has_output or wait is None or retried >= self._retries:
                    raise
            retried += 1
            await anyio.sleep(wait)


def _invalid(step: Step, cause: str, remedy: str, status: int) -> StreamError:
    error = StreamError(cause, kind="invalid_output", remedy=remedy, status=status, original=step.text)
    error.partial = step
    return error
