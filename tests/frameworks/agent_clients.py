"""Each SDK and framework as an agent with one tool, on each API that it speaks."""

import json
from functools import partial

import agents
import anthropic
import langchain.agents
import langchain_openai
import openai
import pydantic_ai
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}

agents.set_tracing_disabled(True)


def openai_on(url, http):
    return openai.AsyncOpenAI(base_url=url, api_key="key", http_client=http, max_retries=0)


def anthropic_on(url, http):
    return anthropic.AsyncAnthropic(base_url=url.removesuffix("/v1"), api_key="key", http_client=http, max_retries=0)


async def with_openai(url, http, question, save, streamed, by_id=False):
    responses, items, earlier = openai_on(url, http).responses, [{"role": "user", "content": question}], {}
    while True:
        request = {"model": "m", "input": items, "tools": [{"type": "function", "name": "save", "parameters": SCHEMA}]}
        if streamed:
            async with responses.stream(**request, **earlier) as stream:
                response = await stream.get_final_response()
        else:
            response = await responses.create(**request, **earlier)
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return response.output_text
        if by_id:
            items, earlier = [], {"previous_response_id": response.id}
        else:
            items += response.output
        for call in calls:
            output = await save(**json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": output})


async def with_anthropic(url, http, question, save, streamed):
    messages, history = anthropic_on(url, http).messages, [{"role": "user", "content": question}]
    request = {
        "model": "m",
        "max_tokens": 999,
        "messages": history,
        "tools": [{"name": "save", "input_schema": SCHEMA}],
    }
    while True:
        if streamed:
            async with messages.stream(**request) as stream:
                message = await stream.get_final_message()
        else:
            message = await messages.create(**request)
        if not (calls := [block for block in message.content if block.type == "tool_use"]):
            return message.content[-1].text
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": await save(**c.input)} for c in calls]
        history += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]


async def with_openai_agents(model_class, url, http, question, save, streamed, **settings):
    tools = [agents.function_tool(save, strict_mode=False)]
    agent = agents.Agent("a", model=model_class("m", openai_on(url, http)), tools=tools)
    if not streamed:
        return (await agents.Runner.run(agent, question, **settings)).final_output
    result = agents.Runner.run_streamed(agent, question, **settings)
    async for _ in result.stream_events():
        pass
    return result.final_output


async def with_pydantic_ai(model_class, url, http, question, save, streamed, **settings):
    async def handler(_, events):
        async for _ in events:
            pass

    if model_class is AnthropicModel:
        provider = AnthropicProvider(anthropic_client=anthropic_on(url, http))
    else:
        provider = OpenAIProvider(openai_client=openai_on(url, http))
    agent = pydantic_ai.Agent(model_class("m", provider=provider), tools=[save], model_settings=settings)
    return (await agent.run(question, event_stream_handler=handler if streamed else None)).output


async def with_langchain(on_responses, url, http, question, save, streamed, **settings):
    # From a Responses stream it keeps reasoning only as a summary.
    api = {"use_responses_api": True, "reasoning": {"summary": "auto"}} if on_responses else {}
    model = langchain_openai.ChatOpenAI(
        model="m", base_url=url, api_key="key", http_async_client=http, max_retries=0, **api, **settings
    )
    agent, state = langchain.agents.create_agent(model, [save]), {"messages": [{"role": "user", "content": question}]}
    if not streamed:
        return (await agent.ainvoke(state))["messages"][-1].text
    parts = [part async for part in agent.astream(state, stream_mode=["messages", "values"])]
    return parts[-1][1]["messages"][-1].text


CLIENTS = {
    ("openai", "responses"): with_openai,
    ("anthropic", "messages"): with_anthropic,
    ("openai-agents", "chat"): partial(with_openai_agents, agents.OpenAIChatCompletionsModel),
    ("openai-agents", "responses"): partial(with_openai_agents, agents.OpenAIResponsesModel),
    ("pydantic-ai", "chat"): partial(with_pydantic_ai, OpenAIChatModel),
    ("pydantic-ai", "responses"): partial(with_pydantic_ai, OpenAIResponsesModel),
    ("pydantic-ai", "messages"): partial(with_pydantic_ai, AnthropicModel),
    ("LangChain", "chat"): partial(with_langchain, False),
    ("LangChain", "responses"): partial(with_langchain, True),
}
