"""`connect`. tests/frameworks runs real agents with what it writes."""

import json
import re
import tomllib

import pytest
from typer.testing import CliRunner

from streamkit.cli import build
from streamkit.testing import Reply, ScriptedServer

NAME = 'org/mödel "1"'
EVERY_AGENT = pytest.mark.parametrize("agent", ["codex", "opencode", "pi", "claude"])


@pytest.fixture(scope="module")
def server():
    server = ScriptedServer("Hi.")
    with server.listen() as server.url:
        yield server


@pytest.fixture
def connect(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("CODEX_HOME", "PI_CODING_AGENT_DIR", "CLAUDE_CONFIG_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "settings"))

    def connect(*words, listed=None):
        entry = {"id": NAME} | ({"max_model_len": 40960} if listed is None else listed)
        server._models = Reply(body=json.dumps({"data": [entry]}).encode())
        return CliRunner().invoke(build(["connect"]), ["connect", "--url", server.url, *words])

    return connect


def files_in(folder):
    return {path: path.read_text("utf-8") for path in folder.rglob("*") if path.is_file()}


@EVERY_AGENT
def test_it_prints_a_valid_file_with_the_servers_facts_and_no_key(agent, connect, server, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMKIT_API_KEY", "sk-secret")
    result = connect(agent)
    settings = json.dumps((tomllib if agent == "codex" else json).loads(result.stdout))
    for fact in (json.dumps(NAME), "40960", server.url.removesuffix("/v1"), "STREAMKIT_API_KEY"):
        assert fact in settings
    assert ("sk-secret" in result.output, files_in(tmp_path)) == (False, {})


@pytest.mark.parametrize(("context", "warns"), [(8192, True), (40960, False)])
def test_pi_is_told_when_its_reserve_would_fill_the_context(connect, context, warns):
    assert ("reserveTokens" in connect("pi", listed={"max_model_len": context}).stderr) == warns


def test_codex_gets_the_catalog_that_its_settings_name(connect, tmp_path):
    printed = json.loads(connect("codex").stdout.splitlines()[-1].removeprefix("# "))
    assert connect("codex", "--write").exit_code == 0
    settings = tomllib.loads((tmp_path / "settings/streamkit.config.toml").read_text("utf-8"))
    assert json.loads((tmp_path / settings["model_catalog_json"]).read_bytes()) == printed
    assert printed["models"][0].items() >= {"slug": NAME, "apply_patch_tool_type": "freeform"}.items()


@EVERY_AGENT
def test_it_never_writes_over_other_settings(agent, connect, tmp_path):
    assert [connect(agent, "--write").exit_code for _ in range(2)] == [0, 0]
    before = files_in(tmp_path)
    result = connect(agent, "--write", "--context", "8192")
    assert (result.exit_code, "left alone" in result.stderr, files_in(tmp_path)) == (2, True, before)


def test_the_context_is_the_one_that_llama_cpp_gives_and_is_never_made_up(connect):
    listed = {"owned_by": "llamacpp", "meta": {"n_ctx": 4096, "n_ctx_train": 8192}}
    [model] = json.loads(connect("pi", listed=listed).stdout)["providers"]["streamkit"]["models"]
    assert model == {"id": NAME, "contextWindow": 4096, "maxTokens": 1024}
    result = connect("pi", listed={})
    assert ("contextWindow" in result.stdout, "--context" in result.stderr) == (False, True)


def test_opencode_finds_nothing_to_expand_in_a_models_name(connect, monkeypatch):
    monkeypatch.setenv("STREAMKIT_API_KEY", "sk-secret")
    name = '{file:notes.txt} "apiKey": "{env:HOME}'
    text = connect("opencode", listed={"id": name, "max_model_len": 4096}).stdout
    assert re.findall(r"\{(?:env|file):[^}]+\}", text) == ["{env:STREAMKIT_API_KEY}"]
    assert list(json.loads(text)["provider"]["streamkit"]["models"]) == [name]


def test_a_url_with_a_password_is_refused(connect):
    result = connect("pi", "--url", "http://me:secret@127.0.0.1/v1")
    assert (result.exit_code, "secret" in result.output) == (2, False)
