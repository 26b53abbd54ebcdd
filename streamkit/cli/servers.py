"""Reaching the live server that a command is given."""

import os
from contextlib import aclosing
from dataclasses import replace
from typing import Annotated

import anyio
import typer

from streamkit.cli.exits import fail
from streamkit.errors import StreamError
from streamkit.jsontext import Json
from streamkit.limits import Limits
from streamkit.live.server import Server
from streamkit.profiles.listing import read_listing
from streamkit.providers import PROVIDERS
from streamkit.providers.endpoint import Endpoint
from streamkit.providers.settings import load_settings

Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="The server's base URL. By default, the model of `streamkit use`."),
]
ModelName = Annotated[str | None, typer.Option(metavar="NAME", help="The model, if the server has several.")]

# What each server writes in `owned_by`.
_OWNERS = {"vllm": "vllm", "llamacpp": "llamacpp", "library": "ollama", "organization_owner": "lmstudio"}


def connect(url: str, model: str | None) -> Server:
    """Ends the command unless the server is reachable, accepts the key and serves the model."""
    key = os.environ.get("STREAMKIT_API_KEY", "")

    async def listed() -> list[Json]:
        provider = replace(PROVIDERS["vllm"], base_url=url)
        async with aclosing(Endpoint(provider, key, None, None, Limits(idle_timeout=30))) as endpoint:
            return await endpoint.models()

    try:
        offered = {entry["id"]: entry for entry in anyio.run(listed)}
    except ValueError as fault:
        fail(str(fault))
    except StreamError as error:
        if error.status in (401, 403):
            fail(f"The server {'refused the key in' if key else 'wants a key. Set'} STREAMKIT_API_KEY.")
        fail(f"{error} The URL usually ends in /v1." if error.status == 404 else str(error))
    names = ", ".join(offered) or "no model"
    if model is None and len(offered) != 1:
        fail(f"Choose a model with --model. The server offers {names}.")
    model = model or next(iter(offered))
    if not (entry := offered.get(model) or offered.get(f"{model}:latest")):
        fail(f"The server does not serve {model}. It offers {names}. Choose one with --model.")
    provider = _OWNERS.get(str(entry.get("owned_by")), "vllm")
    base = read_listing(offered.values())[entry["id"]]
    return Server(url, model, key.strip(), provider, root=base.root or base.name)


def client_options(url: str | None, model: str | None) -> tuple[str, Json]:
    """A `Client`'s name and options: for the server at `url`, for `provider:model`, or for the active model."""
    if url:
        server = connect(url, model)
        return f"{server.provider}:{server.model}", {"base_url": url, "api_key": server.key}
    if model and model.partition(":")[0] in PROVIDERS:
        return model, {}
    try:
        settings = load_settings()
    except ValueError as fault:
        fail(str(fault))
    if model or not settings.model:
        fail("Give --url, or --model as PROVIDER:MODEL, or choose a model with `streamkit use`.")
    return settings.model, {"base_url": settings.base_url, "fast": settings.fast}
