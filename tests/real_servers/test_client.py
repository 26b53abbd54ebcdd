"""`Client` and `Agent` against vLLM's real server, started as by the launcher. The tokens are scripted."""

import json
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal

import pytest

import streamkit
from tests.support import LYON, ROOT, TOOLS, calls_of

pytestmark = pytest.mark.timeout(300)


@pytest.fixture(scope="module", params=["gemma", "qwen", "mistral"])
def server(request, well_set_up):
    return well_set_up(request.param)


@pytest.fixture
def client(server):
    with streamkit.SyncClient("vllm:", base_url=server.url) as client:
        yield client


def trips(server):
    return server.log.read_text().count("POST /v1/chat/completions")


def test_the_same_program(server):
    program = [sys.executable, ROOT / "examples/agent.py", "vllm:", server.url]
    result = subprocess.run(program, capture_output=True, text=True)
    # An empty log says that the server's own parser read the call, and that nothing needed mending.
    assert result.stderr == ""
    assert result.stdout == "get_weather({'city': 'Lyon'}): Rain in Lyon, 12 degrees.\nIt will rain in Lyon.\n"


PARAMETERS = {
    # a parameter's schema, and the families whose grammar for strict tools cannot hold it
    "a plain string": ({"type": "string"}, []),
    "a set": ({"type": "array", "items": {"type": "string"}, "uniqueItems": True}, ["mistral"]),
    "a decimal": ({"type": "string", "format": "decimal"}, ["mistral"]),
    "a look-ahead": ({"type": "string", "pattern": "^(?!a).*$"}, ["mistral", "qwen"]),
}


@pytest.mark.parametrize(("schema", "refusing"), PARAMETERS.values(), ids=list(PARAMETERS))
def test_a_tool_that_the_grammar_refuses_costs_one_request_once(server, client, schema, refusing):
    other = {"name": "tag", "parameters": {"type": "object", "properties": {"value": schema}, "required": ["value"]}}
    tools = [TOOLS["get_weather"], {"type": "function", "function": other}]
    before = trips(server)
    for _ in range(2):
        assert calls_of(client.complete("Will it rain in Lyon?", tools=tools)) == [LYON]
    assert trips(server) - before == (3 if server.family in refusing else 2)


@dataclass
class Trip:
    destination: str


@dataclass
class Bill:
    towns: set[str]
    total: Decimal


def writing(value):
    return {"vllm_xargs": {"script": json.dumps(value)}}


def test_extract_holds_the_model_to_the_schema(server, client):
    assert client.extract("Plan.", Trip, **writing({"destination": "Lyon"})) == Trip("Lyon")
    assert "destination" in server.log.read_text().rpartition("ignores the grammar")[2]


def test_extract_does_without_a_schema_that_the_grammar_refuses(server, client):
    before = trips(server)
    bill = client.extract("Add up.", Bill, **writing({"towns": ["Lyon"], "total": "1.10"}))
    assert (bill, trips(server) - before) == (Bill({"Lyon"}, Decimal("1.10")), 2)


def test_bench_has_samples_though_the_model_would_think_past_its_limit(server):
    command = [sys.executable, "-m", "streamkit", "bench", "--url", server.url, "--requests", "2", "--concurrency", "1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "not observed" in done.stdout) == (0, False), done.stdout + done.stderr


def test_check_finds_no_fault_with_the_right_parsers(server, tmp_path):
    report = tmp_path / "check.json"
    command = [sys.executable, "-m", "streamkit", "check", "--url", server.url, "--runs", "1", "--json", report]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, json.loads(report.read_bytes())["diagnosis"]) == (0, []), done.stdout
