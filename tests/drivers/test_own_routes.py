"""Which Responses and Messages requests are translated, and which go to the server's own route."""

import json

import pytest

from streamkit.drivers.guard import Guard
from streamkit.testing import Reply, ScriptedServer
from tests.support import CALL

WEATHER, SEARCH = {"type": "function", "name": "get_weather"}, {"type": "web_search"}
IN_FRONT = pytest.mark.parametrize("ask", ["Middleware", "proxy"], indirect=True)
TRANSPORTS = pytest.mark.parametrize("ask", ["Transport", "AsyncTransport"], indirect=True)


class Server(ScriptedServer):
    """It also answers on routes of its own, with `status`, and lists its model under `owner`."""

    def __init__(self, owner, status, chat=CALL):
        super().__init__(chat)
        self.status, self.own_requests = status, []
        self._models = Reply(body=json.dumps({"data": [{"id": "some-model", "owned_by": owner}]}).encode())

    def _answer(self, path, headers, content):
        if not path.endswith(("/responses", "/messages")):
            return super()._answer(path, headers, content)
        self.own_requests.append(json.loads(content))
        return Reply(status=self.status, body=b'{"own": true}'), {}


def respond(ask, server, fields, **options):
    body = {"input": "Go.", "tools": [WEATHER], "stream": False} | fields
    response = ask(server, path="/v1/responses", body=body, **options)
    if "own" in response.json():
        assert (server.own_requests[-1].items() >= body.items(), response.status_code) == (True, server.status)
        return "unchanged"
    if response.status_code == 200:
        assert [item["name"] for item in response.json()["output"]] == ["get_weather"]
        return "translated"
    assert (response.status_code, server.requests) == (400, [])
    return "names the tool" if "web_search" in response.text else "refused"


BOTH_TOOLS, ONLY_SEARCH = {"tools": [WEATHER, SEARCH]}, {"tools": [SEARCH]}
IN_FRONT_RULES = {
    # rule: the server's owner, its own route's status, the request, and what becomes of it
    "a plain request is translated": ("gateway", 200, {}, "translated"),
    "a server may have the built-in tool": ("gateway", 200, BOTH_TOOLS, "unchanged"),
    "also where it is the only one": ("gateway", 200, ONLY_SEARCH, "unchanged"),
    "vLLM would drop it too": ("vllm", 200, BOTH_TOOLS, "translated"),
    "and would answer with no tool at all": ("vllm", 200, ONLY_SEARCH, "names the tool"),
    "with no such route the tool is left out": ("gateway", 404, BOTH_TOOLS, "translated"),
    "so it is if the server refuses it": ("gateway", 400, BOTH_TOOLS, "translated"),
    "unless it was the only one": ("gateway", 404, ONLY_SEARCH, "names the tool"),
    "a busy server has not refused it": ("gateway", 429, BOTH_TOOLS, "unchanged"),
    "state that only the server has": ("gateway", 200, {"conversation": "conv_1"}, "unchanged"),
    "its own complaint is handed on": ("gateway", 400, {"conversation": "conv_1"}, "unchanged"),
    "but not that of a bare server": ("llamacpp", 400, {"conversation": "conv_1"}, "refused"),
    "only its own route has logprobs": ("vllm", 200, {"top_logprobs": 2}, "unchanged"),
}
TRANSPORT_RULES = {
    "an unknown server keeps its route": ("gateway", 200, {"store": False}, "unchanged"),
    "a bare one is guarded": ("vllm", 200, {"store": False}, "translated"),
    "unless it is asked to store": ("vllm", 200, {}, "unchanged"),
    "with no such route nothing is lost": ("gateway", 404, {}, "translated"),
}


@IN_FRONT
@pytest.mark.parametrize(("owner", "status", "fields", "outcome"), IN_FRONT_RULES.values(), ids=list(IN_FRONT_RULES))
def test_in_front_of_a_server(ask, owner, status, fields, outcome):
    assert respond(ask, Server(owner, status), fields) == outcome


@TRANSPORTS
@pytest.mark.parametrize(("owner", "status", "fields", "outcome"), TRANSPORT_RULES.values(), ids=list(TRANSPORT_RULES))
def test_a_transport_translates_where_nothing_is_lost(ask, owner, status, fields, outcome):
    assert respond(ask, Server(owner, status), fields) == outcome


@pytest.mark.parametrize(("translate", "outcome"), [(True, "translated"), (False, "unchanged")])
def test_the_option_decides(ask, translate, outcome):
    assert respond(ask, Server("gateway", 200), {}, translate=translate) == outcome


def test_a_server_with_no_chat_route_gets_the_request_unchanged(ask):
    assert respond(ask, Server("gateway", 200, Reply(status=404, body=b"Not Found")), {}, translate=True) == "unchanged"
    server = Server("gateway", 200, Reply(status=404, body=b"The model does not exist."))
    response = ask(server, path="/v1/messages", body={"tools": []}, translate=True)
    assert ("does not exist" in response.text, server.own_requests) == (True, [])


@IN_FRONT
def test_vllm_gets_a_prompt_that_does_not_fit_if_it_is_asked_to_truncate(ask):
    overflow = Reply(status=400, body=b"The prompt is too long.")
    assert respond(ask, Server("vllm", 200, overflow), {"truncation": "auto"}) == "unchanged"
    assert respond(ask, Server("vllm", 200), {"truncation": "auto"}) == "translated"


def test_a_missing_route_is_asked_once():
    guard = Guard(translate=True)
    guard._server_at("").listed({})
    content = json.dumps({"input": "Go."} | BOTH_TOOLS).encode()
    assert not next(guard.ways("responses", content, [])).stands(404)
    assert next(guard.ways("responses", content, [])).guarded


@pytest.mark.parametrize(
    ("host", "route"), [("api.openai.com", None), ("x.openai.azure.com", None), ("notapi.openai.com", "responses")]
)
def test_a_vendors_own_api_is_never_translated(host, route):
    assert Guard(translate=True).route_of("POST", "/v1/responses", host) == route


def test_a_prefill_is_asked_for_as_a_stream_because_a_whole_answer_may_repeat_it(ask):
    def llama_cpp(request):
        return Reply("[1], [2]]" if request["stream"] else "[[1], [2]]")

    history = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "["}]
    body = {"tools": [], "messages": history, "stream": False}
    response = ask(llama_cpp, path="/v1/messages", body=body, translate=True)
    assert response.json()["content"] == [{"type": "text", "text": "[1], [2]]"}]
