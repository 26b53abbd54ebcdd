"""Each framework, set up by its line in the docs, runs a tool that Gemma's call leaked for, and sees a failure."""

import asyncio
import gc
import json
import re

import agents
import langchain.agents
import openai
import pydantic_ai
import pytest

from streamkit.testing import Reply, ScriptedServer
from tests.support import ROOT, TOOLS

# The frameworks warn of their own matters, and leave their clients open.
pytestmark = pytest.mark.filterwarnings("ignore")

LEAK = 'One moment.<|tool_call>call:get_weather{city:<|"|>Lyon<|"|>}<tool_call|>'
PAGE = (ROOT / "docs" / "frameworks.md").read_text("utf-8")
QUESTION = [{"role": "user", "content": "Weather?"}]

agents.set_tracing_disabled(True)


@pytest.fixture(autouse=True)
def collect_open_clients():
    """Left to the end of the run, they would be collected where warnings are errors."""
    yield
    gc.collect()


def from_docs(heading, url):
    [code] = re.findall(rf"^## {heading}\n.*?^```python\n(.*?)^```", PAGE, re.M | re.S)
    exec(code.replace("http://localhost:8000/v1", url), names := {})
    return names


def loop(get_weather):
    """The tool loop of the openai SDK's users. It is sent each message, and yields each request."""
    messages = list(QUESTION)
    while True:
        message = yield {"model": "m", "messages": messages, "tools": [TOOLS["get_weather"]]}
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls or ():
            result = get_weather(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


async def drive(ask, get_weather):
    steps = loop(get_weather)
    request = next(steps)
    while (message := (await ask(request)).choices[0].message).tool_calls:
        request = steps.send(message)
    return message.content


async def openai_sync(url, get_weather, streamed):
    completions = from_docs("openai", url)["client"].chat.completions

    async def ask(request):
        if not streamed:
            return completions.create(**request)
        with completions.stream(**request) as stream:
            return stream.get_final_completion()

    return await drive(ask, get_weather)


async def openai_async(url, get_weather, streamed):
    completions = from_docs("openai", url)["async_client"].chat.completions

    async def ask(request):
        if not streamed:
            return await completions.create(**request)
        async with completions.stream(**request) as stream:
            return await stream.get_final_completion()

    return await drive(ask, get_weather)


async def with_pydantic_ai(url, get_weather, streamed):
    async def handler(_, events):
        async for _ in events:
            pass

    agent = pydantic_ai.Agent(from_docs("pydantic-ai", url)["model"], tools=[get_weather])
    return (await agent.run("Weather?", event_stream_handler=handler if streamed else None)).output


async def with_langchain(url, get_weather, streamed):
    agent = langchain.agents.create_agent(from_docs("LangChain", url)["model"], [get_weather])
    if not streamed:
        return agent.invoke({"messages": QUESTION})["messages"][-1].content
    parts = [part async for part in agent.astream({"messages": QUESTION}, stream_mode=["messages", "values"])]
    return parts[-1][1]["messages"][-1].content


async def with_openai_agents(url, get_weather, streamed):
    agent = agents.Agent("a", model=from_docs("openai-agents", url)["model"], tools=[agents.function_tool(get_weather)])
    if not streamed:
        return (await agents.Runner.run(agent, "Weather?")).final_output
    result = agents.Runner.run_streamed(agent, "Weather?")
    async for _ in result.stream_events():
        pass
    return result.final_output


@pytest.fixture(params=[openai_sync, openai_async, with_pydantic_ai, with_langchain, with_openai_agents])
def framework(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def run(framework, request):
    def run(*replies):
        def get_weather(city: str) -> str:
            """Forecast for a city."""
            run.cities.append(city)
            return "18 degrees"

        run.cities, run.server = [], ScriptedServer(*replies)
        with run.server.listen() as url:
            answer = asyncio.run(framework(url, get_weather, request.param))
        assert all(bool(sent.get("stream")) == request.param for sent in run.server.requests)
        return answer

    return run


def test_a_two_step_run_with_a_leaked_call(run):
    assert (run(LEAK, "It is 18."), run.cities) == ("It is 18.", ["Lyon"])
    *_, step, result = run.server.requests[1]["messages"]
    assert step["tool_calls"][0]["id"] == result["tool_call_id"]
    assert "tool_call>" not in json.dumps(step)


def test_a_failure_in_mid_stream_is_raised_and_no_tool_runs(run):
    failing = Reply(LEAK, finish_reason="abort", headers=[("retry-after-ms", "1")])
    with pytest.raises((openai.APIError, pydantic_ai.ModelAPIError), match=r"finish reason .{1,2}abort"):
        run(failing)
    assert run.cities == []


def test_a_client_of_ones_own():
    with ScriptedServer(LEAK).listen() as url, from_docs("Your own client", url)["client"] as client:
        request = {"messages": QUESTION, "tools": [TOOLS["get_weather"]]}
        response = client.post(f"{url}/chat/completions", json=request)
    assert response.json()["choices"][0]["finish_reason"] == "tool_calls"
