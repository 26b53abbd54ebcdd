"""`streamkit chat`."""

import json
from contextlib import suppress
from datetime import datetime
from typing import Annotated, cast

import rich.text
import typer
from rich.console import Console

from streamkit.agent.agent import Agent
from streamkit.agent.results import ToolResult
from streamkit.agent.run import Run
from streamkit.cli.exits import fail
from streamkit.cli.inputs import PipelineName, StageNames, load, read_pipeline
from streamkit.cli.servers import ModelName, Url, client_options
from streamkit.cli.terminal import console, plain
from streamkit.client.client import Client
from streamkit.client.sync import wait
from streamkit.errors import StreamError
from streamkit.events import Event, Notice, Reasoning, Text, ToolCall
from streamkit.jsontext import Json
from streamkit.profiles.base import Level


def get_time() -> str:
    """Get the current date and time."""
    return datetime.now().astimezone().isoformat(timespec="seconds")


def chat(
    url: Url = None,
    model: ModelName = None,
    tools: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="A list of tools, in place of a clock.")
    ] = None,
    reasoning: Annotated[str | None, typer.Option(metavar="LEVEL", help="off, low, medium or high.")] = None,
    pipeline: PipelineName = None,
    stage: StageNames = None,
) -> None:
    """Talk to a model, and see its reasoning, calls and repairs. Ctrl-C stops an answer, and Ctrl-D the chat."""
    terminal, (name, options) = console(), client_options(url, model)
    try:
        client = Client(
            name, **options, pipeline=read_pipeline(pipeline, stage), reasoning=cast(Level | None, reasoning)
        )
        agent = Agent(client, load(tools) if tools else [get_time])
    except (ValueError, TypeError) as fault:
        fail(str(fault))
    history: list[Json] = []
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            if question := terminal.input(plain("> ", "bold green")).strip():
                history = _turn(terminal, agent.run([*history, {"role": "user", "content": question}])) or history
    wait(client.aclose)


def _turn(terminal: Console, run: Run) -> list[Json] | None:
    async def show() -> None:
        last: type[Event] = Notice
        async with run:
            async for event in run:
                if line := _shown(event):
                    flows = isinstance(event, Text | Reasoning)
                    if last in (Text, Reasoning) and type(event) is not last:
                        terminal.print()
                    terminal.print(line, end="" if flows else "\n", soft_wrap=True)
                    last = type(event)
        terminal.print()

    try:
        wait(show)
        while run.pending:
            for call in run.pending:
                answer = terminal.input(plain(f"Run {call.name}? [y/N] ", "bold yellow"))
                (run.approve if answer.strip().lower() in ("y", "yes") else run.deny)(call)
            wait(show)
    except StreamError as error:
        terminal.print(plain(f"\n{error.kind}: {error}", "red"))
    except KeyboardInterrupt:
        terminal.print(plain("\nStopped.", "dim"))
    else:
        return run.messages
    return None


def _shown(event: Event) -> rich.text.Text | None:
    match event:
        case Text(text):
            return plain(text)
        case Reasoning(text):
            return plain(text, "dim italic")
        case ToolCall(name, arguments):
            return plain(f"call {name} {json.dumps(arguments, ensure_ascii=False)}", "cyan")
        case ToolResult(content=content):
            return plain(f"result {content[:500]}", "dim cyan")
        case Notice(kind, message):
            return plain(f"{kind}: {message}", "yellow")
    return None
