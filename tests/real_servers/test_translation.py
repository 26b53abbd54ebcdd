"""vLLM's real server, with the middleware inside, takes the requests that its own routes refuse."""

import anthropic
import openai
import pytest

GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": "start: /.+/s"}
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


def writing(script):
    return {"model": "gemma", "extra_body": {"vllm_xargs": {"script": script}, **NO_THINKING}}


@pytest.fixture(scope="module")
def url(vllm):
    flags = ["--served-model-name", "gemma", "--api-key", "sk-the-right-key", "--enable-auto-tool-choice"]
    flags += ["--tool-call-parser", "hermes", "--middleware", "streamkit.asgi.Middleware"]
    with vllm("gemma", *flags) as (url, _):
        yield url


def test_a_grammar_tool_is_called_and_its_history_is_taken_back(url):
    tools = [{"type": "custom", "name": "apply_patch", "format": GRAMMAR}, {"type": "web_search"}]
    items = [{"role": "user", "content": "Go."}]
    leak = writing('<|tool_call>call:apply_patch{input:<|"|>*** Begin\n+a<|"|>}<tool_call|>')
    with openai.OpenAI(base_url=url, api_key="sk-the-right-key", max_retries=0) as client:
        with client.responses.stream(input=items, tools=tools, **leak) as stream:
            [call] = stream.get_final_response().output
        assert (call.type, call.input) == ("custom_tool_call", "*** Begin\n+a")
        thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}], "encrypted_content": "x"}
        items += [thought, call, {"type": "custom_tool_call_output", "call_id": call.call_id, "output": "ok"}]
        items.append({"role": "developer", "content": "Be brief."})
        response = client.responses.create(input=items, tools=tools, **writing("Done."))
        assert (response.output_text, response.usage.input_tokens > 20) == ("Done.", True)
        with pytest.raises(openai.BadRequestError) as raised:
            client.responses.create(input="word " * 200_000, **writing("Hi."))
        assert raised.value.code == "context_length_exceeded"


def test_a_stored_response_is_continued_and_vllm_adds_nothing_to_what_is_refused(url):
    with openai.OpenAI(base_url=url, api_key="sk-the-right-key", max_retries=0) as client:
        first = client.responses.create(input="Go. " * 50, **writing("Gone."))
        second = client.responses.create(input="Again.", previous_response_id=first.id, **writing("Again gone."))
        assert second.usage.input_tokens > first.usage.input_tokens
        assert client.responses.retrieve(second.id).output_text == "Again gone."
        with pytest.raises(openai.BadRequestError, match="'resp_0123' not found"):
            client.responses.create(input="Again.", previous_response_id="resp_0123", **writing("Hi."))
        with pytest.raises(openai.BadRequestError, match="web_search"):
            client.responses.create(input="Go.", tools=[{"type": "web_search"}], **writing("Hi."))
        cut = client.responses.create(input="word " * 200_000, truncation="auto", max_output_tokens=9, **writing("Hi."))
        assert cut.output_text.startswith("Hi")


def test_messages_with_the_sdks_own_key_header(url):
    tools = [{"name": "get_weather", "input_schema": {"type": "object"}}]
    asked = {"messages": [{"role": "user", "content": "Go."}], "tools": tools}
    leak = writing('<|tool_call>call:get_weather{city:<|"|>Lyon<|"|>}<tool_call|>')
    with anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key="sk-the-right-key", max_retries=0) as client:
        with client.messages.stream(max_tokens=99, **asked, **leak) as stream:
            message = stream.get_final_message()
        assert [(block.name, block.input) for block in message.content] == [("get_weather", {"city": "Lyon"})]
        counted = client.messages.count_tokens(model="gemma", **asked).input_tokens  # by vLLM's own translation
        assert counted == pytest.approx(message.usage.input_tokens, abs=2)
        begun = [*asked["messages"], {"role": "assistant", "content": "It is"}]
        assert client.messages.create(max_tokens=9, messages=begun, **writing(" mild.")).content[0].text == " mild."
