"""Writes down what a release promises: python tests/released/freeze.py COMMIT

It uses only the public API of the streamkit that is installed, so that it can also be run on an earlier release.
"""

import asyncio
import importlib
import inspect
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import typer.main

import streamkit
from streamkit.cli import build
from streamkit.testing import Reply, ScriptedServer

PUBLIC = ("", ".asgi", ".dialects", ".pipeline", ".profiles", ".providers", ".stages", ".testing")
# Users are handed these, so how they are built is no promise.
HANDED_OUT = {"AsyncStream", "Stream", "Run", "Markup", "Answer", "Context"}
WEATHER = {"type": "function", "function": {"name": "get_weather", "parameters": {"type": "object"}}}


def surface():
    """Each public name and command, with what it takes by position, by name, and without fail."""
    found = dict(_commands("streamkit", typer.main.get_command(build())))
    for module in (importlib.import_module(f"streamkit{suffix}") for suffix in PUBLIC):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = {} if name in HANDED_OUT else _parameters(value)
            for member in _members(value):
                found[f"{path}.{member}"] = _parameters(getattr(value, member, None))
    return found


def _members(value):
    """With the keys of a TypedDict and the fields of a dataclass, and without what Python's own classes bring."""
    own = [kind for kind in getattr(value, "__mro__", ()) if kind.__module__.startswith("streamkit")]
    names = {name for kind in own for name in (*vars(kind), *inspect.get_annotations(kind))}
    return sorted(name for name in names if not name.startswith("_"))


def _parameters(value):
    try:
        public = [p for p in inspect.signature(value).parameters.values() if not p.name.startswith("_")]
    except (TypeError, ValueError):
        return {}
    single = [p for p in public if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    rest = ["*" if p.kind is p.VAR_POSITIONAL else "**" for p in public if p not in single]
    return _taking(
        positional=[p.name for p in single if p.kind is not p.KEYWORD_ONLY],
        named=[p.name for p in single if p.kind is p.KEYWORD_ONLY] + rest,
        required=[p.name for p in single if p.default is p.empty],
    )


def _commands(path, command):
    options = [p for p in command.params if p.param_type_name == "option"]
    taken = _taking(
        positional=[p.name for p in command.params if p not in options],
        named=[word for p in options for word in (*p.opts, *p.secondary_opts, p.envvar) if word],
        required=[p.opts[0] for p in command.params if p.required],
    )
    yield path, taken
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{path} {name}", inner)


def _taking(**lists):
    return {kind: names for kind, names in lists.items() if names}


def picnic_agent(client, reasons):
    @streamkit.tool(needs_approval=True)
    def cancel(reason: str) -> str:
        """Cancel the picnic."""
        reasons.append(reason)
        return "Cancelled."

    def get_weather(city: str) -> str:
        """Get the weather in a city."""
        return "Rain."

    return streamkit.Agent(client, [get_weather, cancel])


async def _store_a_run_and_its_ledger(folder):
    steps = (
        Reply("I will look.", calls=[("get_weather", {"city": "Orléans"})]),
        Reply(calls=[("cancel", "{'reason': 'rain'}")]),
    )
    ledger, server = streamkit.Ledger(folder / "ledger.jsonl"), ScriptedServer(*steps)
    async with streamkit.Client("vllm:scripted", transport=server, ledger=ledger) as client:
        run = await picnic_agent(client, []).run("Is the picnic on?", budget=streamkit.Budget(tokens=9000), seed=7)
    (folder / "run.json").write_text(run.save(), "utf-8")


def _store_a_recording(folder):
    """Its call is past repair, so that it also holds the answer to a further request."""
    server = ScriptedServer(Reply("One moment.", calls=[("get_weather", '{"city": "Lyon')]), '{"city": "Lyon"}')
    request = {"model": "m", "messages": [{"role": "user", "content": "Rain?"}], "tools": [WEATHER], "stream": True}
    with tempfile.TemporaryDirectory() as saved:
        with httpx.Client(transport=streamkit.Transport(server, save_to=saved)) as client:
            client.post("http://scripted/v1/chat/completions", json=request)
        [recording] = Path(saved).glob("*.sse")
        (folder / "recording.sse").write_bytes(recording.read_bytes())


def _store_reports_and_a_config(folder):
    with tempfile.TemporaryDirectory() as scratch, ScriptedServer("<think>Hm.</think>I am Maud.").listen() as url:
        Path(scratch, "set.csv").write_text("user,says\nWho are you?,Maud\nWhere?,Lyon\n")
        environment = os.environ | {"XDG_CONFIG_HOME": str(folder)}
        for words in (
            ["check", "--url", url, "--runs", "1", "--json", folder / "check.json"],
            ["eval", "set.csv", "--agent", "streamkit:Agent", "--url", url, "--json", folder / "eval.json"],
            ["bench", "--requests", "2", "--concurrency", "1", "--max-tokens", "8", "--json", folder / "bench.json"],
            ["use", "vllm:large", "--fast", "vllm:small", "--url", "http://localhost:8000/v1"],
        ):
            done = subprocess.run([sys.executable, "-m", "streamkit", *words], cwd=scratch, env=environment)
            if done.returncode > (words[0] == "check"):  # this model fails contracts, so that the report has failures
                sys.exit(f"streamkit {words[0]} failed.")


def freeze(folder):
    folder.mkdir()  # a release is frozen once
    lines = (f"{json.dumps(name)}: {json.dumps(taken)}" for name, taken in sorted(surface().items()))
    (folder / "surface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    asyncio.run(_store_a_run_and_its_ledger(folder))
    _store_a_recording(folder)
    _store_reports_and_a_config(folder)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    freeze(Path(__file__).resolve().with_name(sys.argv[1]))
