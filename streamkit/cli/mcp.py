"""`streamkit mcp`."""

import os
import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from streamkit.cli.exits import fail
from streamkit.cli.inputs import load
from streamkit.cli.running import Dollars, Tokens, budget_of
from streamkit.cli.terminal import warn
from streamkit.client.client import Client
from streamkit.extras import needs_extra
from streamkit.jsontext import Json
from streamkit.live.evaluation.running import agent_on
from streamkit.live.evaluation.sets import read_set
from streamkit.providers import PROVIDERS
from streamkit.providers.endpoint import check_base_url


def mcp(
    sets: Annotated[list[Path] | None, typer.Option("--set", metavar="FILE", help="A set to offer.")] = None,
    agent: Annotated[list[str] | None, typer.Option(metavar="MODULE:NAME", help="An agent to offer.")] = None,
    server: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A base URL, or a provider's name, to offer.")
    ] = None,
    tokens: Tokens = None,
    dollars: Dollars = None,
) -> None:
    """Serve checks and evaluations to an MCP client, over standard input and output. Repeat an option to offer more."""
    with needs_extra("mcp"):
        from streamkit.live.mcp_server import AT_ONCE, build_server
    if not server:
        fail("Name at least one --server.")
    try:
        for path in sets or ():
            read_set(path, lambda line: warn([line], stderr=True))
        with redirect_stdout(sys.stderr):  # standard output belongs to the protocol
            agents = {name: load(name) for name in agent or ()}
            for given in agents.values():
                agent_on(Client("vllm:candidate"), given)
    except ValueError as fault:
        fail(str(fault))
    budget = budget_of(tokens, dollars, AT_ONCE)
    servers = {given: _server(given) for given in server}
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # or the thread that reads standard input would keep it alive
    build_server({str(path): path for path in sets or ()}, agents, servers, budget).run()


def _server(given: str) -> tuple[str, Json]:
    if given in PROVIDERS:
        return given, {}
    try:
        check_base_url(given)
    except ValueError as fault:
        fail(f"A --server is a base URL or one of these providers: {', '.join(PROVIDERS)}. {fault}")
    return "vllm", {"base_url": given, "api_key": os.environ.get("STREAMKIT_API_KEY", "")}
