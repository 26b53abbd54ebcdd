"""`streamkit serve`."""

import logging.config
import os
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from streamkit.advice import PREFIX
from streamkit.cli.exits import fail
from streamkit.drivers.environment import announce, log
from streamkit.extras import needs_extra


def _option(panel: str, name: str, help: str, **settings: Any) -> Any:
    flag = f"--{name.replace('_', '-')}"
    variable = PREFIX + name.upper()
    return typer.Option(flag, envvar=variable, show_envvar=False, help=help, rich_help_panel=panel, **settings)


def _on_by_default(name: str, help: str) -> Any:
    """Typer makes both `--name` and `--no-name`."""
    return typer.Option(envvar=PREFIX + name.upper(), show_envvar=False, help=help, rich_help_panel=_MENDING)


_MENDING = "What is mended"
_server = partial(_option, "The server behind the proxy")
_listening = partial(_option, "The proxy itself")
_mending = partial(_option, _MENDING)
_saving = partial(_option, "Saving faulty exchanges")
_storing = partial(_option, "Stored responses, for the Responses API")
_own_code = partial(_option, "Your own code", metavar="MODULE:NAME")


def serve(
    upstream: Annotated[
        list[str], _server("upstream", "Its base URL, such as http://localhost:8000/v1.", metavar="URL")
    ],
    ca_file: Annotated[Path | None, _server("ca_file", "A private CA's certificate, as PEM.", metavar="FILE")] = None,
    idle_timeout: Annotated[float | None, _server("idle_timeout", "Seconds that it may stay silent (300).")] = None,
    restart_wait: Annotated[
        float | None, _server("restart_wait", "Seconds to wait while it restarts (120).", min=0)
    ] = None,
    host: Annotated[str, _listening("host", "The address to listen on.", metavar="HOST")] = "127.0.0.1",
    port: Annotated[int, _listening("port", "The port to listen on.", min=0, max=65535)] = 8100,
    workers: Annotated[int, _listening("workers", "How many processes serve.", min=1)] = 1,
    log_format: Annotated[
        Literal["text", "json"], _listening("log_format", "The form of the log's lines.", metavar="text|json")
    ] = "text",
    drain_seconds: Annotated[int, _listening("drain_seconds", "Time for open streams after SIGTERM.", min=0)] = 120,
    observe_only: Annotated[bool, _mending("observe_only", "Report faults, and change nothing.")] = False,
    second_tries: Annotated[
        int | None, _mending("second_tries", "How often a failed step is asked for again (1).", min=0)
    ] = None,
    for_agents: Annotated[bool, _mending("for_agents", "--stream-calls, and cut an answer that loops.")] = False,
    stream_calls: Annotated[bool, _mending("stream_calls", "Let a long call show its progress.")] = False,
    profiles: Annotated[bool, _mending("profiles", "Apply each model's own sampling settings.")] = False,
    alias: Annotated[
        list[str] | None, _mending("alias", "The model behind a name, for its profile.", metavar="NAME=MODEL")
    ] = None,
    raw_tokens: Annotated[bool, _on_by_default("raw_tokens", "On vLLM, check calls against the raw tokens.")] = True,
    translate: Annotated[bool, _on_by_default("translate", "Guard the Responses and Messages APIs too.")] = True,
    save_to: Annotated[
        Path | None, _saving("save_to", "Save each one here, for `replay` and `survey`.", metavar="FOLDER")
    ] = None,
    save_limit: Annotated[int | None, _saving("save_limit", "Bytes that saved files may take (64 MiB).", min=1)] = None,
    save_rotate: Annotated[bool, _saving("save_rotate", "At that limit, drop the oldest files.")] = False,
    store: Annotated[
        str | None, _storing("store", "Keep them in a SQLite file, Redis or Valkey.", metavar="FILE|URL|none")
    ] = None,
    store_days: Annotated[float | None, _storing("store_days", "Days that an unused response is kept (30).")] = None,
    store_limit: Annotated[int | None, _storing("store_limit", "Bytes that a SQLite store may hold (128 MiB).")] = None,
    stage: Annotated[list[str] | None, _own_code("stage", "A stage to run after the others. Repeatable.")] = None,
    pipeline: Annotated[str | None, _own_code("pipeline", "A Pipeline, in place of the default one.")] = None,
    remedy: Annotated[list[str] | None, _own_code("remedy", "A remedy for a refused request. Repeatable.")] = None,
    on_notice: Annotated[str | None, _own_code("on_notice", "A function that is given each notice.")] = None,
) -> None:
    """Run streamkit as a proxy in front of a server. Only --upstream is needed.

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
