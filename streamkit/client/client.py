"""The async client."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar, Unpack

import anyio

from streamkit.client.answer import Answer
from streamkit.client.attempt import attempt
from streamkit.client.discovery import discover, how_to_name_a_model
from streamkit.client.formats import SCHEMA_ONLY_IN_PROMPT
from streamkit.client.options import Fields, refuse_credentials
from streamkit.client.reading import invalid_output, read_answer
from streamkit.client.requests import Fit, Messages, as_history, layered
from streamkit.client.summaries import SUMMARY, TITLE, transcript
from streamkit.client.types import schema_of
from streamkit.drivers.senders import AsyncSender
from streamkit.errors import StreamError
from streamkit.events import Event, Finish, Step
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.pauses import pause_after
from streamkit.exchange.server import ServerFacts
from streamkit.exchange.setup import Setup
from streamkit.fitting import NO_TOOL_SUPPORT, REMEDIES, Remedy
from streamkit.jsontext import Json
from streamkit.limits import Limits
from streamkit.pipeline.stage import Pipeline, StageLike
from streamkit.profiles import Profile
from streamkit.profiles.base import check_level
from streamkit.profiles.registry import check_facts
from streamkit.providers import Aws, Google, Provider
from streamkit.providers.context_sizes import context_size_on
from streamkit.providers.endpoint import Endpoint
from streamkit.providers.settings import load_settings
from streamkit.providers.table import split_name
from streamkit.request import Request
from streamkit.spending.ledger import Entry, Ledger
from streamkit.spending.prices import Price, Tariff
from streamkit.stages import default_pipeline

T = TypeVar("T")


class Client:
    """Sends chat requests that fit the model and its provider, and reads the answers through the pipeline.

    `name` is `provider:model`, as in `vllm:google/gemma-4-31B-it` or `ollama:`. Further keyword arguments, here and on
    each method, are fields of the request, such as `tools` and `max_tokens`, and `reasoning`. `remedies` adds to
    the built-in ones for refused requests, and None turns them all off.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        credentials: Aws | Google | None = None,
        provider: Provider | None = None,
        profile: Profile | None = None,
        pipeline: StageLike | None = None,
        limits: Limits | None = None,
        retries: int = 2,
        tools_in_prompt: bool | None = None,
        fast: "Client | str | None" = None,
        ledger: Ledger | None = None,
        price: Price | None = None,
        context_size: int | None = None,
        transport: AsyncSender | None = None,
        raw_tokens: bool = True,
        remedies: Sequence[Remedy] | None = (),
        **fields: Unpack[Fields],
    ) -> None:
        if name is None and not (base_url or provider or transport):
            settings = load_settings()
            name, base_url, fast = settings.model, settings.base_url, fast or settings.fast
        named_provider, self._named = split_name(name or "")
        for_any_model, is_provider_given = provider or named_provider, provider is not None
        provider = for_any_model.for_model(self._named)
        if provider.is_hosted and not self._named:
            raise ValueError(how_to_name_a_model(provider.name))
        refuse_credentials(fields)
        check_level(fields.get("reasoning"))
        if profile is not None:
            check_facts(profile)
        self.ledger = ledger or Ledger()
        """What its requests have used and cost."""
        self._profile, self._tools_in_prompt, self._fields, self._retries = profile, tools_in_prompt, fields, retries
        self._price, self._context_size = price, context_size
        self._pipeline = None if pipeline is None else Pipeline(pipeline)
        self._limits = limits or Limits()
        self._owns_fast = isinstance(fast, str)
        if isinstance(fast, str):
            # On the same provider it shares the way in; on another it must not see this key.
            shared: Json = {
                "base_url": base_url,
                "api_key": api_key,
                "credentials": credentials,
                "provider": for_any_model,
            }
            fast_provider, fast_model = split_name(fast)
            is_named_alike = fast in (fast_model, (name or "").removesuffix(self._named) + fast_model)
            if fast_provider.name != provider.name and not (is_provider_given and is_named_alike):
                shared = {}
            fast = Client(fast, **shared, transport=transport, ledger=self.ledger, on_entry=fields.get("on_entry"))
        self._fast = fast
        provider = replace(provider, base_url=base_url) if base_url else provider
        self._endpoint = Endpoint(provider, api_key, credentials, transport, self._limits)
        self._fit: Fit | None = None
        self._raw_tokens, self._server = raw_tokens, ServerFacts(lists_models=raw_tokens and provider.name == "vllm")
        self._remedies = _remedies_for(remedies, tools_in_prompt)

    def stream(self, messages: Messages, **fields: Unpack[Fields]) -> Answer:
        """The answer as events. The request is sent when they are first read."""
        return Answer(partial(self._events, as_history(messages), fields, None))

    async def complete(self, messages: Messages, **fields: Unpack[Fields]) -> Step:
        """The whole answer."""
        return await self.stream(messages, **fields).result()

    async def extract(self, messages: Messages, kind: type[T], **fields: Unpack[Fields]) -> T:
        """A validated value of a msgspec, dataclass or pydantic type. One that fails is asked for once more."""
        history, schema = as_history(messages), schema_of(kind)
        for _ in range(2):
            step = await Answer(partial(self._events, history, fields, schema)).result()
            try:
                return read_answer(kind, step, await self.profile(), history)
            except ValueError as error:
                fault = error
            complaint = {"role": "user", "content": f"That is not valid: {fault}"}
            history = [*history, {"role": "assistant", "content": step.text}, complaint]
        remedy = "Check that the server enforces response_format, or use a simpler type."
        raise invalid_output(step, "The answer does not fit the type, even at the second try.", remedy) from fault

    async def read(self, step: Step, kind: type[T]) -> T:
        """The value in a step that you have already, read as `extract` reads it. Raises `ValueError` if none fits."""
        return read_answer(kind, step, await self.profile())

    async def title(self, messages: Messages) -> str:
        """A few words for a conversation, by the fast model if there is one."""
        step = await self._write_aside(TITLE, transcript(as_history(messages))[:4000], 200)
        return step.text.strip().partition("\n")[0].strip(' "*#')

    async def summarise(self, text: str, max_tokens: int, **fields: Any) -> str:
        """A conversation's text in short, by the fast model if there is one. A cut or empty summary is an error."""
        step = await self._write_aside(f"{SUMMARY} Use at most {max_tokens // 3} words.", text, max_tokens, **fields)
        if Finish(step.finish_reason or "").cut_by or not step.text.strip():  # it would replace the history for good
            cause = "A summary was cut short or empty, so it was not used."
            raise invalid_output(step, cause, "Go on with the run to retry.")
        return step.text

    async def cost_of(self, input_tokens: int) -> float | None:
        """The dollars that so much input costs, if the model's price is known."""
        return (await self._tariff()).dollars(input_tokens)

    @property
    def fast(self) -> "Client":
        """The client that writes titles and summaries: this one, unless another was given."""
        return self._fast or self

    @property
    def is_hosted(self) -> bool:
        """Whether a vendor runs the model, and so bills for it."""
        return self._endpoint.provider.is_hosted

    async def model(self) -> str:
        """The model's name, which the server is asked for if none was given."""
        return (await self._fitted()).model

    async def profile(self) -> Profile:
        """The one that was given, or else the one that fits the model."""
        return (await self._fitted()).profile

    async def context_size(self) -> int | None:
        """The user's figure, the local server's, that of genai-prices, or the profile's.

        Ollama and LM Studio know theirs only once the model is loaded, so this loads it.
        """
        if self._context_size is None:
            tariff = await self._tariff()
            self._context_size = await context_size_on(self._endpoint, tariff.model) or tariff.context_size
        return self._context_size or (await self.profile()).context_size

    async def offered_models(self) -> list[str]:
        """The names of the models that the server lists."""
        return [entry["id"] for entry in await self._endpoint.models()]

    async def aclose(self) -> None:
        """Close the connections, and a fast client that was made here."""
        if self._fast and self._owns_fast:
            await self._fast.aclose()
        await self._endpoint.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _write_aside(self, task: str, text: str, max_tokens: int, **fields: Any) -> Step:
        messages = [{"role": "system", "content": task}, {"role": "user", "content": text}]
        plain: Json = {"reasoning": "off", "tools": None, "tool_choice": None, "response_format": None}
        return await self.fast.complete(messages, **plain, max_tokens=max_tokens, **fields)

    async def _tariff(self) -> Tariff:
        fit = await self._fitted()
        return Tariff(fit.provider, fit.model, self._price)

    async def _fitted(self) -> Fit:
        if self._fit is None:
            model, profile = await discover(self._endpoint, self._named, self._profile)
            self._fit = self._fit or Fit(model, profile, self._endpoint.provider, self._tools_in_prompt)
        return self._fit

    async def _events(
        self, history: list[Json], own_fields: Mapping[str, Any], schema: Json | None, attempts: list[Exchange]
    ) -> AsyncGenerator[Event, None]:
        refuse_credentials(own_fields)
        fields = layered(self._fields, own_fields)
        # An agent counts through a field of its own, which leaves `on_entry` to its user.
        listeners = [fields.pop("_on_entry", None), fields.pop("on_entry", None)]
        pipeline = self._pipeline or default_pipeline()

        def record(entry: Entry) -> None:
            self.ledger.add(entry)
            for listener in filter(None, listeners):
                listener(entry)

        fit = await self._fitted_patiently()
        # It runs in a thread, since a PDF may need rendering.
        request = await anyio.to_thread.run_sync(fit.request, history, fields, schema)
        remedies = self._remedies
        if remedies and schema is not None and "response_format" not in fields:
            remedies = (*remedies, SCHEMA_ONLY_IN_PROMPT)
        setup = Setup(
            pipeline, self._limits, fit.profile, raw_tokens=self._raw_tokens, remedies=remedies, retries=self._retries
        )
        exchange = Exchange(Request(request, server=fit.provider.name), setup, server=self._server)
        attempts.append(exchange)
        async with aclosing(attempt(exchange, request, self._endpoint, fit, await self._tariff(), record)) as events:
            async for event in events:
                yield event

    async def _fitted_patiently(self) -> Fit:
        """A first request may have to ask which model runs, and that question gets the same retries."""
        for retried in range(self._retries):
            try:
                return await self._fitted()
            except StreamError as error:
                pause = pause_after(error, retried)
                if pause is None:
                    raise
            await anyio.sleep(pause)
        return await self._fitted()


def _remedies_for(own: Sequence[Remedy] | None, tools_in_prompt: bool | None) -> tuple[Remedy, ...]:
    if own is None:
        return ()
    if tools_in_prompt is False:
        return (*own, *(remedy for remedy in REMEDIES if remedy not in NO_TOOL_SUPPORT))
    return (*own, *REMEDIES)
