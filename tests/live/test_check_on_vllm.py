"""What `check` learns from token ids, against a stand-in whose tokens are characters."""

import asyncio
import json

import pytest

from streamkit import Notice, Step, ToolCall
from streamkit.asgi.messages import read_body
from streamkit.live.checking.check import Check
from streamkit.live.diagnosis import diagnose
from streamkit.live.trials import Trial
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.server import listening
from tests.live.test_check import good


def tagged(reply):
    return "".join(f"<tool_call>{json.dumps({'name': n, 'arguments': a})}</tool_call>" for n, a in reply.calls)


class StandIn:
    """Its parser swallows every call. `writes` is what the model makes of a reply's calls."""

    def __init__(self, writes=tagged, template=json.dumps, owner="vllm", missing_ids=0):
        self.writes, self.template, self.owner, self.missing_ids = writes, template, owner, missing_ids
        self.chat, self.paths = ScriptedServer(self.generate), set()

    def generate(self, request):
        reply = good(request)
        ids = list(map(ord, reply.text + self.writes(reply)))
        choice = {"index": 0, "delta": {"content": reply.text}, "finish_reason": "stop"}
        choice |= {"token_ids": ids} if request.get("return_token_ids") else {}
        usage = {"prompt_tokens": 1, "completion_tokens": len(ids) + self.missing_ids, "total_tokens": len(ids) + 1}
        chunk = {"choices": [choice], "usage": usage} | ({"prompt_token_ids": None} if self.owner == "vllm" else {})
        return Reply(body=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http" or scope["path"].endswith("/completions"):
            return await self.chat(scope, receive, send)
        self.paths.add(path := scope["path"])
        asked, status = json.loads(await read_body(scope, receive, send) or "{}"), 200
        if path == "/v1/models":
            answer = {"data": [{"id": "m", "owned_by": self.owner}]}
        elif not self.template:
            answer, status = {}, 404
        elif path == "/tokenize":
            answer = {"tokens": list(map(ord, self.template(asked)))}
        else:
            answer = {"prompt": "".join(map(chr, asked["tokens"]))}
        await send({"type": "http.response.start", "status": status})
        await send({"type": "http.response.body", "body": json.dumps(answer).encode()})


@pytest.fixture(scope="module")
def checked():
    servers = []

    async def app(scope, receive, send):
        if servers:
            await servers[-1](scope, receive, send)

    def checked(server):
        servers.append(server)
        check = Check("vllm:m", 1, base_url=f"{address}/v1", api_key="")
        asyncio.run(check.runner.run(6))
        return check.report()

    with listening(app) as address:
        yield checked


def without(field):
    return lambda asked: json.dumps(asked | {field: None, "messages": [m | {field: None} for m in asked["messages"]]})


def bare(reply):
    return "".join(json.dumps({"name": name, "arguments": arguments}) for name, arguments in reply.calls[:1])


SWALLOWS = "hermes calls that the tool parser swallows, in 3 of 3 steps with calls. Try --tool-call-parser hermes."
FINDINGS = {
    "a swallowed call names its parser": ({}, [SWALLOWS]),
    "a template that drops calls": ({"template": without("tool_calls")}, ["drops past calls", SWALLOWS]),
    "a template that drops tools": ({"template": without("tools")}, ["drops tools", SWALLOWS]),
    "a model that wrote nothing is no parser's fault": ({"writes": lambda reply: "<|im_end|>"}, []),
    "nor is a call that was only rehearsed": ({"writes": lambda reply: f"{tagged(reply)}</think>"}, []),
    "nor bare JSON, where the template teaches tags": (
        {"writes": bare, "template": lambda asked: f"<tool_call>{asked}"},
        ["no fault of the tool parser"],
    ),
    "ids that are short prove nothing": ({"missing_ids": 1}, ["Steps end with nothing"]),
    "closed routes are named": ({"template": None}, ["was not checked", "Steps end with nothing"]),
}


@pytest.mark.parametrize(("options", "findings"), FINDINGS.values(), ids=list(FINDINGS))
def test_the_diagnosis_follows_the_tokens(checked, options, findings):
    report = checked(StandIn(**options))
    assert len(report.diagnosis) == len(findings), report.diagnosis
    assert all(words in line for words, line in zip(findings, report.diagnosis, strict=True)), report.diagnosis
    assert sum(case.passed_without for case in report.cases) == 3


def test_no_other_server_is_asked_for_tokens(checked):
    checked(server := StandIn(owner="sglang"))
    assert ({"return_token_ids" in request for request in server.chat.requests}, server.paths) == (
        {False},
        {"/v1/models"},
    )


def test_an_evaluation_names_a_parser_whose_calls_all_had_to_be_recovered():
    calls, notices = (ToolCall(id="a", name="f", arguments={}),), (Notice("swallowed_call", ""),)
    step = Step(text="", reasoning="", calls=calls, notices=notices, finish_reason="tool_calls", usage=None, message={})
    [finding] = diagnose([Trial(answers=[step])])
    assert "calls that the tool parser swallows, in 1 of 1 steps" in finding
