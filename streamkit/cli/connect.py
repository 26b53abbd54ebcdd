"""`streamkit connect`."""

import os
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import anyio
import typer

from streamkit.cli import agent_settings, servers
from streamkit.cli.agent_settings import KEY_VARIABLE, Model, Settings, as_text
from streamkit.cli.exits import fail
from streamkit.cli.terminal import console, plain, warn
from streamkit.errors import StreamError
from streamkit.jsontext import as_dict, dump
from streamkit.limits import Limits
from streamkit.live.server import Server
from streamkit.providers import PROVIDERS
from streamkit.providers.context_sizes import context_size_on
from streamkit.providers.endpoint import Endpoint

_PI_RESERVE = 16_384
_AGENTS = {
    "codex": agent_settings.for_codex,
    "opencode": agent_settings.for_opencode,
    "pi": agent_settings.for_pi,
    "claude": agent_settings.for_claude,
    "claude-code": agent_settings.for_claude,
}


def connect(
    agent: Annotated[
        Literal["codex", "opencode", "pi", "claude", "claude-code"],
        typer.Argument(metavar="AGENT", help="codex, opencode, pi or claude."),
    ],
    url: Annotated[
        str, typer.Option("--url", metavar="URL", help="The proxy's base URL.")
    ] = "http://127.0.0.1:8100/v1",
    model: servers.ModelName = None,
    context: Annotated[
        int | None, typer.Option(min=1024, help="The context's size, if the server does not say.")
    ] = None,
    write: Annotated[bool, typer.Option("--write", help="Save the settings, but never over a file.")] = False,
) -> None:
    """Print the settings that point a coding agent at a running proxy."""
    url = url.strip().rstrip("/")
    with suppress(ValueError):  # `servers.connect` says what is wrong with it
        if "@" in urlsplit(url).netloc or urlsplit(url).query:
            fail(f"The URL must hold no credentials and no query. Put the key in {KEY_VARIABLE}.")
    server = servers.connect(url, model)
    if not server.model.isprintable():
        fail("The model's name has control characters, which no settings file should hold.")
    context = context or anyio.run(_context_size, server)
    settings = _AGENTS[agent](Model(url, server.model, context, needs_key=bool(server.key)))
    if write:
        _save({settings.path: settings.text} | {path: as_text(held) for path, held in settings.other_files.items()})
        _tell(f"Saved {settings.path}. Now run: {settings.command}")
    else:
        _show(settings)
    if not context:
        warn(["The server does not tell its context's size, so the agent will guess it. Give --context."], stderr=True)
    elif agent == "pi" and context < 2 * _PI_RESERVE:
        cause = f"pi keeps {_PI_RESERVE:,} tokens of the context free, so with {context:,} it will compact too early."
        warn([f"{cause} Set compaction.reserveTokens to {context // 4} in its settings.json."], stderr=True)


async def _context_size(server: Server) -> int | None:
    provider = replace(PROVIDERS[server.provider], base_url=server.url)
    async with aclosing(Endpoint(provider, server.key, None, None, Limits(idle_timeout=30))) as endpoint:
        # llama.cpp lists it too, which matters here: a proxy hides the routes beside its base URL.
        with suppress(StreamError):
            listed = {entry["id"]: as_dict(entry.get("meta")).get("n_ctx") for entry in await endpoint.models()}
            size = listed.get(server.model)
            if isinstance(size, int) and size > 0:
                return size
        return await context_size_on(endpoint, server.model)


def _show(settings: Settings) -> None:
    """Only the file's text goes to standard output."""
    _tell(f"Save this as {settings.path}, or let --write do it. Then run: {settings.command}")
    print(settings.text, end="")
    for path, held in settings.other_files.items():
        print(f"\n# Save the next line, without its #, as {dump(str(path))}.\n# {dump(held)}")


def _save(files: dict[Path, str]) -> None:
    """Writes nothing if any of them is there with other text."""
    try:
        missing = {path: text.encode() for path, text in files.items() if not os.path.lexists(path)}
        for path in files.keys() - missing.keys():
            if path.read_bytes() != files[path].encode():
                fail(f"{path} exists, and was left alone. Remove it, or leave out --write and add the settings to it.")
        for path, data in missing.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(data)
    except OSError as fault:
        fail(f"Cannot write {fault.filename}: {fault.strerror}.")


def _tell(words: str) -> None:
    console(stderr=True).print(plain(words), soft_wrap=True)
