"""Reaching the live server that a command is given."""

import os
from contextlib import aclosing
from typing import Annotated, NamedTuple

import anyio
import typer

from streamkit.cli.exits import fail
from streamkit.client.connection import Connection
from streamkit.client.servers import SERVERS
from streamkit.errors import StreamError
from streamkit.jsontext import Json
from streamkit.limits import Limits

ModelName = Annotated[str | None, typer.Option(metavar="NAME", help="The model, if the server has several.")]

# What each server writes in `owned_by`.
_OWNERS = {"vllm": "vllm", "llamacpp": "llamacpp", "library": "ollama", "organization_owner": "lmstudio"}


class Served(NamedTuple):
    url: str
    key: str
    server: str
    model: str


def connect(url: str, model: str | None) -> Served:
    """Ends the command unless the server is reachable, accepts the key and serves the model."""
    key = os.environ.get("STREAMKIT_API_KEY", "")

    async def listed() -> list[Json]:
        async with aclosing(Connection(url, key, None, Limits(idle_timeout=30))) as connection:
            return await connection.models()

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
        fail(f"The server does not serve {model}. It offers {names}.")
    return Served(url, key.strip(), SERVERS[_OWNERS.get(str(entry.get("owned_by")), "vllm")].name, model)
