"""Tool loops go back and forth between two proxies that share a Valkey server, and then one proxy is killed."""

import asyncio
import gc
import json
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

import agents
import httpx
import httpx2
import pytest
from pydantic_ai.models.openai import OpenAIResponsesModel

from gpu_ci.processes import free_port, running
from streamkit.asgi.messages import read_body, send_whole
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.server import listening
from tests.frameworks.agent_clients import CLIENTS, with_langchain, with_openai, with_openai_agents, with_pydantic_ai
from tests.valkey import valkey

# The frameworks warn of their own matters, and leave their clients open.
pytestmark = pytest.mark.filterwarnings("ignore")

TEXTS = ["a", "b", "c"]
WHOLE_HISTORY = {name: client for (name, api), client in CLIENTS.items() if api == "responses"}
BY_ID = {
    "openai-by-id": partial(with_openai, by_id=True),
    "openai-agents-by-id": partial(with_openai_agents, agents.OpenAIResponsesModel, auto_previous_response_id=True),
    "pydantic-ai-by-id": partial(with_pydantic_ai, OpenAIResponsesModel, openai_previous_response_id="auto"),
    "LangChain-by-id": partial(with_langchain, True, use_previous_response_id=True),
}
NAMES = [*WHOLE_HISTORY, *BY_ID, "AI-SDK"]


def model(request):
    """It saves each text in turn, by a call that leaks, and then says what the history holds."""
    steps = [message for message in request["messages"] if message["role"] == "assistant"]
    if len(steps) < len(TEXTS):
        call = json.dumps({"name": "save", "arguments": {"text": TEXTS[len(steps)]}})
        return Reply(f"Step {len(steps)}.\n<tool_call>{call}</tool_call>", reasoning="I should save.")
    saved = [json.loads(step["tool_calls"][0]["function"]["arguments"])["text"] for step in steps]
    return Reply(" ".join([request["messages"][0]["content"], *(step["content"].strip() for step in steps), *saved]))


class Balancer:
    """Sends each client's steps to the replicas in turn, and kills the first replica before anyone's last step."""

    def __init__(self, urls, first_replica):
        self._urls, self._first_replica = urls, first_replica
        self._before_last_step = asyncio.Barrier(len(NAMES))
        self._http = httpx.AsyncClient(verify=False, trust_env=False, timeout=60)
        self.bodies = defaultdict(list)

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        _, name, path = scope["path"].split("/", 2)
        step = len(self.bodies[name])
        self.bodies[name].append(body := await read_body(scope, receive, send))
        if step == len(TEXTS):
            await asyncio.wait_for(self._before_last_step.wait(), 60)
            self._first_replica.kill()
            self._first_replica.wait()
        answer = await self._http.post(f"{self._urls[step % 2]}/{path}", content=body, headers=scope["headers"])
        await send_whole(
            send, answer.status_code, [(b"content-type", answer.headers["content-type"].encode())], answer.content
        )


async def run_in_python(client, url):
    async def save(text: str) -> str:
        """Saves a text."""
        ran.append(text)
        return "Done."

    ran = []
    async with httpx2.AsyncClient(verify=False, timeout=100) as http:
        return await client(url, http, "Go.", save, True), ran


@pytest.fixture(scope="module")
def runs(tmp_path_factory, ai_sdk):
    logs, urls, replicas = tmp_path_factory.mktemp("replicas"), [], []
    with ExitStack() as stack:
        store, upstream = stack.enter_context(valkey()), stack.enter_context(ScriptedServer(model).listen())
        for port in (free_port(), free_port()):
            serve = [sys.executable, "-m", "streamkit", "serve", "--upstream", upstream, "--store", store]
            urls.append(f"http://127.0.0.1:{port}")
            replica = running([*serve, "--port", str(port)], f"{urls[-1]}/healthz", logs / str(port))
            replicas.append(stack.enter_context(replica))
        balancer = Balancer(urls, replicas[0])
        front = stack.enter_context(listening(balancer))

        def run_on_node():
            [(_, _, run)] = json.loads(
                subprocess.check_output(["node", "run.js", f"{front}/AI-SDK/v1", "responses", "Go."], cwd=ai_sdk)
            )
            return run["answer"] or run["error"], run["ran"]

        async def run_all():
            in_python = [
                run_in_python(client, f"{front}/{name}/v1") for name, client in (WHOLE_HISTORY | BY_ID).items()
            ]
            return await asyncio.gather(*in_python, asyncio.to_thread(run_on_node), return_exceptions=True)

        outcomes = dict(zip(NAMES, asyncio.run(run_all()), strict=True))
        assert replicas[0].poll() is not None
    yield outcomes, balancer.bodies
    gc.collect()  # later, the frameworks' open clients would be collected where warnings are errors


@pytest.mark.parametrize("name", NAMES)
def test_the_loop_ends_with_its_whole_history(runs, name):
    outcomes, bodies = runs
    assert outcomes[name] == ("Go. Step 0. Step 1. Step 2. a b c", TEXTS)
    needed_the_store = b'"previous_response_id":"resp_' in bodies[name][-1] or b"item_reference" in bodies[name][-1]
    assert needed_the_store == (name not in WHOLE_HISTORY)
