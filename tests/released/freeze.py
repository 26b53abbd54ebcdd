"""Writes down what a release promises: python tests/released/freeze.py COMMIT

The programs come from that commit's docs. The files are stored by the streamkit that is installed, through its public
API alone, so install that commit first.
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

import streamkit
from streamkit.testing import Reply, ScriptedServer

ROOT = Path(__file__).resolve().parents[2]
WEATHER = {"type": "function", "function": {"name": "get_weather", "parameters": {"type": "object"}}}
REQUEST = {"model": "m", "messages": [{"role": "user", "content": "Rain?"}], "tools": [WEATHER], "stream": True}
EXAMPLES_THAT_NEED_A_SERVER = ("agent.py", "live_stream.py")


def _git(*words):
    return subprocess.check_output(["git", *words], cwd=ROOT, encoding="utf-8")


def _blocks(language, page):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)


def store_the_programs(folder, commit):
    """They end in .txt, so that no formatter or linter changes them."""
    programs, commands = {}, []
    for path in map(Path, _git("ls-tree", "--name-only", commit, "README.md", "docs/", "examples/").splitlines()):
        if path.suffix == ".md":
            page = _git("show", f"{commit}:{path.as_posix()}")
            for number, code in enumerate(_blocks("python", page), 1):
                programs[f"{path.stem}-{number}"] = code
            for block in _blocks("sh", page):
                commands += re.findall(r"^streamkit .*", block.replace("\\\n", ""), re.M)
        elif path.match("examples/*.py") and path.name not in EXAMPLES_THAT_NEED_A_SERVER:
            programs[f"example-{path.stem}"] = _git("show", f"{commit}:{path.as_posix()}")
    (folder / "programs").mkdir()
    for name, code in programs.items():
        (folder / "programs" / f"{name}.txt").write_text(code, "utf-8")
    (folder / "commands.txt").write_text("\n".join(commands) + "\n", "utf-8")


def picnic_agent(client, reasons):
    @streamkit.tool(needs_approval=True)
    def cancel(reason: str) -> str:
        """Cancel the picnic."""
        reasons.append(reason)
        return "Cancelled."

    @streamkit.tool(read_only=True)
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
    with tempfile.TemporaryDirectory() as saved:
        with httpx.Client(transport=streamkit.Transport(server, save_to=saved)) as client:
            client.post("http://scripted/v1/chat/completions", json=REQUEST)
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


def _store_a_survey(folder):
    words = [sys.executable, "-m", "streamkit", "survey", "recording.sse", "--json"]
    (folder / "survey.json").write_bytes(subprocess.check_output(words, cwd=folder))


def freeze(commit):
    folder = Path(__file__).resolve().with_name(commit)
    folder.mkdir()  # A release is frozen once.
    store_the_programs(folder, commit)
    asyncio.run(_store_a_run_and_its_ledger(folder))
    _store_a_recording(folder)
    _store_reports_and_a_config(folder)
    _store_a_survey(folder)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    freeze(sys.argv[1])
