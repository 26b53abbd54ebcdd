"""`auth`, `use`, `usage` and `chat`."""

import dataclasses
import json

import keyring
import pytest
from keyring.backend import KeyringBackend
from keyring.backends import fail
from typer.testing import CliRunner

import streamkit
from streamkit.cli import build
from streamkit.providers import PROVIDERS
from streamkit.providers.keys import find_key
from streamkit.testing import Reply, ScriptedServer

KEY = "sk-made-up-0123456789abcdef"


class InMemory(KeyringBackend):
    priority = 1

    def __init__(self):
        self.keys = {}

    def get_password(self, service, name):
        return self.keys.get(name)

    def set_password(self, service, name, key):
        self.keys[name] = key

    def delete_password(self, service, name):
        del self.keys[name]


def run(*words, typed=None):
    app = build(["auth", "use", "usage", "chat"])
    result = CliRunner(env={"COLUMNS": "200"}).invoke(app, map(str, words), input=typed, catch_exceptions=False)
    assert KEY not in result.output
    return result


@pytest.fixture
def ring():
    keyring.set_keyring(InMemory())
    yield
    keyring.set_keyring(fail.Keyring())


def test_a_key_is_stored_used_and_removed_and_the_environment_wins(ring, monkeypatch):
    assert "…cdef" in run("auth", "set", "openai", typed=f"{KEY}\n").stdout
    with (server := ScriptedServer("Hi.", Reply(status=401))).listen() as url:
        assert run("auth", "test", "openai:gpt-5", "--url", url).exit_code == 0
        monkeypatch.setenv("OPENAI_API_KEY", "sk-from-the-environment")
        assert run("auth", "test", "openai:gpt-5", "--url", url).exit_code == 1
    assert [headers["authorization"] for headers in server.headers] == [
        f"Bearer {KEY}",
        "Bearer sk-from-the-environment",
    ]
    assert find_key(dataclasses.replace(PROVIDERS["openai"], key_variables=("GATEWAY_KEY",))) is None
    assert "…ment" in run("auth", "list").stdout
    assert [run("auth", "remove", "openai").exit_code for _ in range(2)] == [0, 2]


def test_with_no_keyring_the_variable_is_named():
    keyring.set_keyring(fail.Keyring())
    result = run("auth", "set", "xai", typed=KEY)
    assert (result.exit_code, "no keyring" in result.stderr, "XAI_API_KEY" in result.stderr) == (2, True, True)
    assert run("auth", "set", KEY).exit_code == 2


def test_the_active_model_serves_the_client_and_the_chat():
    leak = '<think>Hm.</think><tool_call>{"name": "get_time"}</tool_call>'
    with (server := ScriptedServer("A title", leak, "Noon.\x1b[2J", Reply(status=400))).listen() as url:
        assert run("use", "ollama:big", "--fast", "ollama:small", "--url", url).exit_code == 0
        with streamkit.SyncClient() as client:
            assert (client.model(), client.title("Hello."), server.requests[0]["model"]) == ("big", "A title", "small")
        shown = run("chat", typed="Time?\nAgain?\n").stdout
    for words in (
        "Hm.",
        "text_call: A tool call",
        "call get_time {}",
        "result 20",
        r"Noon.\x1b[2J",
        "http: The server",
    ):
        assert words in shown
    assert len(server.requests[-1]["messages"]) == 5
    assert run("use", "opnai:gpt-5").exit_code == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_usage_sums_a_ledger_and_never_calls_an_unknown_price_zero(tmp_path, encoding):
    entry = {
        "version": 1,
        "time": "2026-01-01T00:00:00Z",
        "model": "openai:gpt-5",
        "input_tokens": 1500,
        "dollars": 0.25,
    }
    lines = [
        json.dumps(entry),
        "",
        json.dumps(entry),
        json.dumps(entry | {"model": "vllm:m", "dollars": None}),
        '{"ver',
    ]
    (path := tmp_path / "ledger.jsonl").write_text("\r\n".join(lines), encoding)
    result = run("usage", path)
    cells = [[cell.strip() for cell in line.split("│")[1:-1]] for line in result.stdout.splitlines()]
    totals = {row[0]: (row[3], row[-1]) for row in cells if len(row) == 8}
    assert (totals["openai:gpt-5"], totals["vllm:m"]) == (("3,000", "$0.5000"), ("1,500", "unknown"))
    assert (totals["all"][1], result.exit_code, "line 5" in result.stderr) == ("$0.5000 + unknown", 1, True)
