"""mypy and pyright, as a user runs them, on each Python block of the docs and on right and wrong uses of the API.

A block may `await` at its top level, and may use `model`, `messages` and `tools` without defining them.
This needs the `ci` and `frameworks` extras.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.docs import blocks
from tests.support import ROOT

pytestmark = pytest.mark.timeout(600)

GIVEN = {"model": "str", "messages": "list[Any]", "tools": "list[Any]"}
BLOCKS = {re.sub(r"\W", "_", name): code for name, code in blocks("python").items()}

SETTING = """
import httpx, httpx2, openai
from typing import assert_type
from streamkit import Agent, AsyncTransport, Client, Run, Step, SyncClient, Tool, Transport
from streamkit import async_http_client, http_client, tool
from streamkit.testing import ScriptedServer

@tool(read_only=True)
def marked(city: str) -> int: return 1
@tool
async def bare(city: str) -> int: return 1
def plain(city: str) -> int: return 1

client, sync = Client(), SyncClient()
agent = Agent(client, [marked, bare, plain])
further: dict[str, Any] = {"a_servers_own": 1}
"""
RIGHT = [
    "assert_type(http_client(), httpx2.Client)",
    "assert_type(async_http_client(), httpx2.AsyncClient)",
    "assert_type(http_client(httpx.HTTPTransport()), httpx.Client)",
    "assert_type(async_http_client(httpx.AsyncHTTPTransport()), httpx.AsyncClient)",
    "openai.OpenAI(http_client=http_client(ScriptedServer('Hi.'), observe_only=True))",
    "openai.AsyncOpenAI(http_client=async_http_client(httpx2.AsyncHTTPTransport()))",
    "httpx.Client(transport=Transport()), httpx2.Client(transport=Transport())",
    "httpx.AsyncClient(transport=AsyncTransport()), httpx2.AsyncClient(transport=AsyncTransport())",
    "assert_type(marked(city='Lyon'), int)",
    "assert_type(await bare('Lyon'), int)",
    "assert_type(tool(plain, name='other')('Lyon'), int)",
    "listed: list[Tool] = [marked, bare, Tool(plain)]",
    "Agent(sync, pick_tools=lambda messages: [marked, 'bare'])",
    "assert_type(sync.complete('Hi.', max_tokens=5, reasoning='low'), Step)",
    "assert_type(sync.extract('Hi.', list[int]), list[int])",
    "assert_type(agent.run_sync('Hi.', answer_type=int).answer, int)",
    "assert_type((await agent.run('Hi.', answer_type=int)).answer, int)",
    "any_run: Run = agent.run('Hi.', answer_type=int)",
    "SyncClient(retries=0, transport=httpx.AsyncHTTPTransport(), **further).complete('Hi.', **further)",
]
WRONG = [
    "http_client(observe_onyl=True)",
    "async_http_client(observe_onyl=True)",
    "http_client(httpx.AsyncHTTPTransport())",
    "openai.OpenAI(http_client=async_http_client())",
    "Client(base_ulr='')",
    "SyncClient(base_ulr='')",
    "SyncClient(retries='2')",
    "SyncClient(transport='')",
    "client.stream('Hi.', max_token=5)",
    "await client.complete('Hi.', reasoning='lwo')",
    "await client.extract('Hi.', int, temprature=0)",
    "sync.stream('Hi.', max_token=5)",
    "sync.complete('Hi.', max_token=5)",
    "sync.extract('Hi.', int, max_token=5)",
    "tool(readonly=True)",
    "marked(town='Lyon')",
    "marked(7)",
    "Agent(client, max_step=3)",
    "agent.run('Hi.', contxt='')",
    "agent.run_sync('Hi.', contxt='')",
]
USES = [*SETTING.splitlines(), *RIGHT, *WRONG]


def as_module(code):
    """Inside an async function, which is where a reader would put it."""
    given = ", ".join(f"{name}: {kind}" for name, kind in GIVEN.items() if not re.search(rf"^\s*{name} =", code, re.M))
    body = "".join(f"    {line}\n" for line in code.splitlines())
    return f"from typing import Any\nasync def _block({given}) -> None:\n{body}"


def mypy(folder):
    options = ["--output=json", "--check-untyped-defs", "--follow-imports=silent"]
    for line in check(["mypy", *options, f"--cache-dir={ROOT / '.mypy_cache/docs'}", "."], folder).splitlines():
        if line and (found := json.loads(line))["severity"] == "error":
            yield found["file"], found["line"], found["message"]


def pyright(folder):
    # With --outputjson, its launcher does not look for a newer release.
    report = json.loads(check(["pyright", "--outputjson", "--pythonpath", sys.executable], folder))
    assert report["summary"]["filesAnalyzed"] >= len(BLOCKS) + 1
    for found in report["generalDiagnostics"]:
        if found["severity"] == "error":
            yield found["file"], found["range"]["start"]["line"] + 1, found["message"]


CHECKERS = [mypy, pyright]


def check(command, folder):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "MYPYPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-m", *command], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr  # the wrong uses, and no crash
    return done.stdout


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """For each checker: the name of an error's block, the text of its line, and its message."""
    folder, sources = tmp_path_factory.mktemp("types"), BLOCKS | {"uses": "\n".join(USES)}
    for name, code in sources.items():
        (folder / f"{name}.py").write_text(as_module(code), "utf-8")

    def of(checker):
        return [
            (Path(file).stem, (folder / file).read_text("utf-8").splitlines()[line - 1].strip(), message)
            for file, line, message in checker(folder)
        ]

    with ThreadPoolExecutor() as pool:
        return dict(zip(CHECKERS, pool.map(of, CHECKERS), strict=True))


@pytest.mark.parametrize("checker", CHECKERS)
def test_the_docs_blocks_pass(errors, checker):
    found = [" | ".join(error) for error in errors[checker] if error[0] != "uses"]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("checker", CHECKERS)
def test_right_uses_pass_and_wrong_ones_fail(errors, checker):
    refused = {line: message for name, line, message in errors[checker] if name == "uses"}
    assert refused.keys() == set(WRONG), "\n".join(f"{x} | {refused.get(x, 'passed')}" for x in refused.keys() ^ WRONG)
