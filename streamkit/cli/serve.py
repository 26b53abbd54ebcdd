"""`streamkit serve`."""

import logging.config
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from streamkit.advice import PREFIX
from streamkit.cli.exits import fail
from streamkit.drivers.environment import announce, log
from streamkit.extras import needs_extra


def _option(name: str, help: str, **settings: Any) -> Any:
    flag = f"--{name.replace('_', '-')}"
    return typer.Option(flag, envvar=PREFIX + name.upper(), show_envvar=False, help=help, **settings)


def _on_by_default(name: str, help: str) -> Any:
    """Typer makes both `--name` and `--no-name`."""
    return typer.Option(envvar=PREFIX + name.upper(), show_envvar=False, help=help)


def serve(
    upstream: Annotated[
        list[str], _option("upstream", "The server's base URL, such as http://localhost:8000/v1.", metavar="URL")
    ],
    host: Annotated[str, _option("host", "The address to listen on.", metavar="HOST")] = "127.0.0.1",
    port: Annotated[int, _option("port", "The port to listen on.", min=0, max=65535)] = 8100,
    workers: Annotated[int, _option("workers", "How many processes serve.", min=1)] = 1,
    pipeline: Annotated[str | None, _option("pipeline", "Your own pipeline.", metavar="MODULE:NAME")] = None,
    stage: Annotated[list[str] | None, _option("stage", "A stage to add. Repeatable.", metavar="MODULE:NAME")] = None,
    remedy: Annotated[
        list[str] | None, _option("remedy", "Your remedy for a refusal. Repeatable.", metavar="MODULE:NAME")
    ] = None,
    on_notice: Annotated[str | None, _option("on_notice", "A function for notices.", metavar="MODULE:NAME")] = None,
    observe_only: Annotated[bool, _option("observe_only", "Report faults, and change nothing.")] = False,
    profiles: Annotated[bool, _option("profiles", "Apply each model's own sampling settings.")] = False,
    alias: Annotated[
        list[str] | None, _option("alias", "The model behind a name, for its profile.", metavar="NAME=MODEL")
    ] = None,
    raw_tokens: Annotated[bool, _on_by_default("raw_tokens", "On vLLM, check calls against the raw tokens.")] = True,
    second_tries: Annotated[
        int | None, _option("second_tries", "How often a step is asked for again (1).", min=0)
    ] = None,
    translate: Annotated[bool, _on_by_default("translate", "Guard the Responses and Messages APIs too.")] = True,
    stream_calls: Annotated[bool, _option("stream_calls", "Let a long call show its progress.")] = False,
    for_agents: Annotated[bool, _option("for_agents", "--stream-calls, and cut an answer that loops.")] = False,
    store: Annotated[
        str | None, _option("store", "Keep responses in a SQLite file, Redis or Valkey.", metavar="FILE|URL|none")
    ] = None,
    store_days: Annotated[float | None, _option("store_days", "Days that an unused response is kept (30).")] = None,
    store_limit: Annotated[int | None, _option("store_limit", "Bytes that a SQLite store may hold (128 MiB).")] = None,
    save_to: Annotated[Path | None, _option("save_to", "Save each faulty exchange here.", metavar="FOLDER")] = None,
    save_limit: Annotated[int | None, _option("save_limit", "Bytes that saved files may take (64 MiB).", min=1)] = None,
    save_rotate: Annotated[bool, _option("save_rotate", "At that limit, drop the oldest files.")] = False,
    ca_file: Annotated[Path | None, _option("ca_file", "A private CA's certificate, as PEM.", metavar="FILE")] = None,
    log_format: Annotated[
        Literal["text", "json"], _option("log_format", "The form of the log's lines.", metavar="text|json")
    ] = "text",
    idle_timeout: Annotated[float | None, _option("idle_timeout", "Seconds to wait for the upstream (300).")] = None,
    restart_wait: Annotated[
        float | None, _option("restart_wait", "Seconds to wait for a server that restarts (120).", min=0)
    ] = None,
    drain_seconds: Annotated[int, _option("drain_seconds", "Time for open streams after SIGTERM.", min=0)] = 120,
) -> None:
    """Run the pipeline as a proxy in front of a server.

    Each flag has a variable too: its name in capitals after STREAMKIT_, as in STREAMKIT_SAVE_TO.
    """
    with needs_extra("serve"):
        from streamkit.proxy import app, logs
    logging.config.dictConfig(logs.log_config(as_json=log_format == "json"))
    # Workers are processes of their own, and the environment is how settings reach them.
    settings = {
        "upstream": upstream[0],
        "ca_file": ca_file,
        "stage": stage and " ".join(stage),
        "remedy": remedy and " ".join(remedy),
        "pipeline": pipeline,
        "on_notice": on_notice,
        "observe_only": observe_only,
        "profiles": profiles,
        "alias": alias and " ".join(alias),
        "raw_tokens": raw_tokens,
        "second_tries": second_tries,
        "translate": translate,
        "stream_calls": stream_calls or None,
        "for_agents": for_agents,
        "store": store,
        "store_days": store_days,
        "store_limit": store_limit,
        "save_to": save_to,
        "save_limit": save_limit,
        "save_rotate": save_rotate,
        "idle_timeout": idle_timeout,
        "restart_wait": restart_wait,
    }
    os.environ.update({PREFIX + name.upper(): str(value) for name, value in settings.items() if value is not None})
    try:
        if len(upstream) > 1:
            raise ValueError("--upstream was given twice. To serve several, put a router behind the proxy.")
        announce(app.from_environment().setup)
    except (ValueError, TypeError) as fault:
        if log_format == "text":
            fail(str(fault))
        log.error("%s", fault)
        raise typer.Exit(2) from fault
    app.run(host, port, workers, drain_seconds, logs_json=log_format == "json")
