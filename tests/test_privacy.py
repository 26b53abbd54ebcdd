import json
import os
import sys

import pytest
from typer.testing import CliRunner

from streamkit import Agent, Ledger, SyncClient
from streamkit.cli import build
from streamkit.cli.outputs import write_json
from streamkit.privacy import without_secrets
from streamkit.providers.settings import load_settings, settings_path
from streamkit.testing import ScriptedServer

SECRETS = {
    "a query, whatever its names": ("for url 'https://a.test/now?q=Lyon&appid=k3y'", "for url 'https://a.test/now?…'"),
    "a query that is only a key": ("See https://a.test/now?k3y.", "See https://a.test/now?…."),
    "a bare path's query": ("with url: /now?key=k3y (Caused by", "with url: /now?… (Caused by"),
    "a fragment with a value": ("https://a.test/#access=k3y", "https://a.test/?…"),
    "a password": ("postgresql://app:k3y@db.test/orders", "postgresql://…@db.test/orders"),
    "one that is not escaped": ("redis://:k/3@y@db.test:6379/0", "redis://…@db.test:6379/0"),
    "a token in the user's place": ("https://k3y@git.test/repo", "https://…@git.test/repo"),
    "a key in the path": ("https://a.test/bot12:AAH-wk7Qp2Lx9TzV4nRb/send", "https://a.test/…/send"),
    "a connection string": ("host=db password=k3y user=app", "host=db password=… user=app"),
    "a printed dict": ("{'x-api-key': 'k3y', 'a': 1}", "{'x-api-key': …, 'a': 1}"),
    "a header": ("Authorization: Bearer sk-a1b2c3d4e5f6", "Authorization: Bearer …"),
    "a header with no scheme": ("x-api-key: k3yk3y was refused", "x-api-key: … was refused"),
    "another scheme": ("Authorization: Token k3yk3y", "Authorization: Token …"),
    "a vendor's refusal": ("Incorrect API key provided: sk-k3yk3y", "Incorrect API key provided: …"),
    "variables": ("GITHUB_TOKEN=k3y AWS_SECRET_ACCESS_KEY=k3y", "GITHUB_TOKEN=… AWS_SECRET_ACCESS_KEY=…"),
    "a line of a config": ("password = k3y", "password = …"),
    "a command": ("['mysql', '--password', 'k3y', 'db']", "['mysql', '--password', …, 'db']"),
}
HARMLESS = [
    "Invalid token: expected a name, and max_tokens=5.",
    "The missing fields are ['password', 'city'].",
    "There is no city named Atlantis. Did you mean Atlanta?",
    "404 for url 'https://a.test:8443/users/@ada'",
    "https://a.test/Meta-Llama-3-8B-Instruct/internationalisation/12345678901234567",
    "See https://a.test/docs#errors, or write to ada@a.test.",
    "Basic authentication failed: the password is wrong.",
    "KeyError: 'api_key'",
]


@pytest.mark.parametrize(("text", "shown"), SECRETS.values(), ids=list(SECRETS))
def test_what_is_taken_out(text, shown):
    assert without_secrets(text) == shown


@pytest.mark.parametrize("text", HARMLESS)
def test_what_stays(text):
    assert without_secrets(text) == text


@pytest.mark.parametrize("name", ["api_key", "extra_headers", "extra_query", "aws_session_token", "extra_body"])
def test_a_credential_is_no_field_of_a_request(name):
    fields = {name: {"api_key": "k3y"}}
    with SyncClient("m", transport=(server := ScriptedServer("Hi."))) as client:
        for send in (client.complete, Agent(client).run):
            with pytest.raises(TypeError, match=f"`{name}` would be sent"):
                send("Go.", **fields)
    assert server.requests == []


def test_nor_a_default_of_a_client():
    with pytest.raises(TypeError, match="`default_headers` would be sent"):
        SyncClient("m", default_headers={"authorization": "k3y"})


def test_fields_that_only_sound_like_one_are_sent():
    fields = {"prompt_cache_key": "a", "eos_token": "b", "min_tokens": 1, "author": "c", "extra_body": {"google": {}}}
    with SyncClient("m", transport=(server := ScriptedServer("Hi."))) as client:
        client.complete("Go.", **fields)
    assert fields.items() <= server.requests[0].items()


def test_a_run_that_was_saved_with_a_credential_goes_on_without_it():
    with SyncClient("m", transport=(server := ScriptedServer("Hi."))) as client:
        saved = json.loads(Agent(client).run("Go.").save()) | {"fields": {"api_key": "k3y", "seed": 7}}
        run = Agent(client).resume(json.dumps(saved)).wait()
    assert ("k3y" in run.save() + str(server.requests), server.requests[0]["seed"]) == (False, 7)


def streamkit(*words):
    return CliRunner(env={"COLUMNS": "200"}).invoke(build(["use", "survey"]), words, catch_exceptions=False)


def test_use_keeps_a_urls_secrets_and_does_not_show_them():
    url = "http://ada:k3y@gpu.test:8000/v1?key=k3y"
    for words in (["vllm:m", "--url", url], []):
        assert streamkit("use", *words).stdout == "Using vllm:m at http://…@gpu.test:8000/v1?….\n"
    assert load_settings().base_url == url


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes.")
def test_a_new_file_is_private_and_a_shared_one_stays_shared(tmp_path, monkeypatch, request):
    umask = os.umask(0o022)
    request.addfinalizer(lambda: os.umask(umask))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "outputs.txt").write_text("<think>Hm.</think>Yes.")
    (tmp_path / "examples").mkdir()
    (tmp_path / "shared.jsonl").touch(0o640)
    streamkit("use", "vllm:m")
    streamkit("survey", "outputs.txt", "--save-to", "examples")
    write_json(tmp_path / "report.json", {})
    Ledger("new.jsonl")
    Ledger("shared.jsonl")
    [example] = (tmp_path / "examples").iterdir()
    paths = [settings_path(), example, *(tmp_path / name for name in ("report.json", "new.jsonl", "shared.jsonl"))]
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o600] * 4 + [0o640]
