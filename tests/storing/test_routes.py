"""Stored responses as a client of the middleware meets them. The proxy runs the same code."""

import json
import threading

import anyio
import httpx
import openai
import pytest

from gpu_ci.processes import free_port
from streamkit.asgi import Middleware, stored
from streamkit.storing import references
from streamkit.storing.sqlite import SqliteRecords
from streamkit.testing import Reply, ScriptedServer
from tests.drivers.test_own_routes import Server
from tests.support import CALL, payloads

pytestmark = pytest.mark.anyio

TOOLS = [{"type": "function", "name": "get_weather"}]
QUESTION = {"role": "user", "content": "Rain?"}
EITHER_FORM = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Client:
    def __init__(self, server=None, **options):
        self.server = server or ScriptedServer(Reply(f"Wait.\n{CALL}", reasoning="Hm."), "Mild.")
        transport = httpx.ASGITransport(Middleware(self.server, metrics=False, **options))
        self.http = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1/v1")
        self.http.headers["authorization"] = "Bearer key"

    async def post(self, **fields):
        return await self.http.post("/responses", json={"model": "m", "input": [QUESTION], "tools": TOOLS} | fields)

    async def create(self, **fields):
        answer = await self.post(**fields)
        assert answer.status_code == 200, answer.text
        return payloads(answer.content)[-1]["response"] if fields.get("stream") else answer.json()

    async def messages_for(self, **fields):
        await self.create(**fields)
        return self.server.requests[-1]["messages"]

    async def assert_absent(self, response):
        asked = len(self.server.requests)
        path = f"/responses/{response['id']}"
        for method, target in (("GET", path), ("GET", f"{path}/input_items"), ("DELETE", path)):
            answer = await self.http.request(method, target)
            assert (answer.status_code, answer.json()["error"]["type"]) == (404, "invalid_request_error")
        child = await self.post(previous_response_id=response["id"])
        assert (child.status_code, child.json()["error"]["code"]) == (400, "previous_response_not_found")
        assert (await self.post(input=[{"id": response["output"][0]["id"]}])).status_code == 404
        assert len(self.server.requests) == asked


def result_for(response):
    return {"type": "function_call_output", "call_id": response["output"][-1]["call_id"], "output": "12"}


@EITHER_FORM
async def test_a_reference_gives_the_model_what_the_whole_history_would(stream):
    client = Client()
    first = await client.create(instructions="Not inherited.", stream=stream)
    result = result_for(first)
    whole = await client.messages_for(input=[QUESTION, *first["output"], result])
    assert whole[1]["tool_calls"][0]["function"]["name"] == "get_weather"
    assert await client.messages_for(previous_response_id=first["id"], input=[result]) == whole
    referred = [{"type": "item_reference", "id": item["id"]} for item in first["output"]]
    assert await client.messages_for(input=[QUESTION, *referred, result], store=False) == whole

    second = await client.create(previous_response_id=first["id"], input=[result], stream=stream)
    assert (second["previous_response_id"], second["store"]) == (first["id"], True)
    ending = [{"role": "assistant", "content": "Mild."}, {"role": "user", "content": "Thanks."}]
    assert await client.messages_for(previous_response_id=second["id"], input="Thanks.") == whole + ending


async def test_output_that_comes_beside_its_responses_id_is_seen_once():
    client = Client()
    first = await client.create()
    result = result_for(first)

    async def messages_with(items):
        return await client.messages_for(previous_response_id=first["id"], input=[*items, result])

    once = await messages_with([])
    assert await messages_with({"id": item["id"]} for item in first["output"]) == once
    assert await messages_with(item | {"status": None, "phase": None} for item in first["output"]) == once
    edited = first["output"][-1] | {"arguments": '{"city": "Oslo"}'}
    assert "Oslo" in str(await messages_with([edited]))


async def test_a_response_is_its_keys_alone_until_it_is_deleted():
    client = Client()
    made = await client.create()
    await client.assert_absent(await client.create(store=False))
    await client.assert_absent({"id": "resp_0123", "output": [{"id": "msg_0123"}]})
    client.http.headers["authorization"] = "Bearer other"
    await client.assert_absent(made)
    del client.http.headers["authorization"]
    await client.assert_absent(made)
    client.http.headers["x-api-key"] = "key"
    assert (await client.http.get(f"/responses/{made['id']}")).json() == made
    assert (await client.http.delete(f"/responses/{made['id']}")).json()["deleted"]
    await client.assert_absent(made)


async def test_input_items_come_in_pages_and_can_be_referred_to():
    client = Client(ScriptedServer("Mild."))
    first = await client.create()
    second = await client.create(previous_response_id=first["id"], input="Thanks.")
    path, items, query = f"/responses/{second['id']}/input_items", [], {"limit": 2, "order": "asc"}
    for has_more in (True, False):
        page = openai.types.responses.ResponseItemList.model_validate(
            (await client.http.get(path, params=query)).json()
        )
        assert page.has_more == has_more
        items, query = items + page.data, query | {"after": page.last_id}
    assert [item.content[0].text for item in items] == ["Rain?", "Mild.", "Thanks."]
    assert (await client.http.get(path)).json()["first_id"] == items[-1].id
    assert await client.messages_for(input=[{"id": items[0].id}]) == [QUESTION]
    assert (await client.http.get(path, params={"limit": 0})).status_code == 400


async def test_what_the_server_has_stored_itself_is_the_servers_to_serve():
    client = Client(Server("gateway", 200))
    assert (await client.post(previous_response_id="resp_0123")).json() == {"own": True}
    made = await client.create()
    assert "own" not in await client.create(previous_response_id=made["id"], tools=[*TOOLS, {"type": "web_search"}])


@EITHER_FORM
async def test_with_the_store_down_only_a_request_that_needs_it_fails(stream, caplog):
    client = Client(store=f"redis://:secret@127.0.0.1:{free_port()}")
    made = await client.create(stream=stream, metadata={"store": True})
    assert (made["store"], made["metadata"], "not stored" in caplog.text) == (False, {"store": True}, True)
    answer = await client.post(previous_response_id=made["id"])
    assert (answer.status_code, answer.json()["error"]["kind"]) == (503, "store")
    assert "secret" not in answer.text + caplog.text


async def test_a_store_that_hangs_holds_up_no_other_request(monkeypatch):
    client, is_reading, may_go_on = Client(), threading.Event(), threading.Event()
    made = await client.create()
    monkeypatch.setattr(SqliteRecords, "read", lambda *_: is_reading.set() or may_go_on.wait(10))
    monkeypatch.setattr(stored, "_SECONDS_TO_WAIT", 0.2)
    statuses = []

    async def fetch():
        statuses.append((await client.http.get(f"/responses/{made['id']}")).status_code)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(fetch)
        await anyio.to_thread.run_sync(is_reading.wait)
        statuses.append((await client.post(store=False)).status_code)
    may_go_on.set()
    assert sorted(statuses) == [200, 503]


async def test_a_failed_response_is_not_stored():
    client = Client(ScriptedServer(Reply("It is " * 20, finish_reason="abort")))
    failed = await client.create(stream=True)
    assert (failed["status"], failed["store"]) == ("failed", False)
    await client.assert_absent(failed)


async def test_storing_can_be_turned_off():
    client = Client(store="none")
    made = await client.create()
    assert (made["store"], (await client.post(previous_response_id=made["id"])).status_code) == (False, 400)


async def test_references_cannot_multiply_an_item_without_end(monkeypatch):
    client = Client()
    item = (await client.create())["output"][1]
    monkeypatch.setattr(references, "_LARGEST_REFERRED", 10 * len(json.dumps(item)))
    assert (await client.post(input=[{"id": item["id"]}] * 20)).json()["error"]["kind"] == "limit"
