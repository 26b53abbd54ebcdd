"""A message advises only options that its reader's way in has, and spells them as that way does."""

import ast
import inspect
import re
from dataclasses import fields
from pathlib import Path

import httpx
import typer
from typer.testing import CliRunner

import streamkit
from streamkit import Limits
from streamkit.advice import AS_VARIABLES, IN_PYTHON, IN_THE_PROXY, advice, spelling
from streamkit.asgi import Middleware
from streamkit.asgi.front import ServerOptions, server_options
from streamkit.cli import build
from streamkit.cli.serve import serve
from streamkit.testing import ScriptedServer
from streamkit.testing.server import listening
from tests.support import REQUEST, native, sse

PACKAGE = Path(streamkit.__file__).parent
SERVE_FLAGS = {flag for each in typer.main.get_command(build(["serve"])).commands["serve"].params for flag in each.opts}
TWO_CALLS = sse(native("get_time", "{}"), native("get_weather", '{"city": "Lyon"}', 1), finish="tool_calls")


def test_the_first_wording_whose_options_exist_is_chosen():
    with spelling({"depth": "--depth"}):
        assert advice("Raise {calls} or {depth}.", "Raise {depth}.", "Wait.") == "Raise --depth."
        assert advice("Raise {calls}.") == ""
    assert advice("Raise {calls}.") == "Raise Limits(calls=...)."


def test_a_limit_is_an_argument_in_python_and_a_variable_in_the_proxy(ask, request):
    wanted = "STREAMKIT_CALLS" if request.node.callspec.params["ask"] == "proxy" else "Limits(calls=...)"
    assert f"raise {wanted}." in ask(TWO_CALLS, limits=Limits(calls=1)).text


def test_only_python_is_told_of_a_stages_argument(ask, request, caplog):
    ask("Hm.</think>Yes.")
    assert "reasoning parser" in caplog.text
    assert ("SplitReasoning" in caplog.text) == (request.node.callspec.params["ask"] not in ("proxy", "Middleware"))


def test_a_middleware_without_keywords_names_variables(monkeypatch):
    monkeypatch.setenv("STREAMKIT_EVENT_SIZE", "10")
    with listening(Middleware(ScriptedServer("Hello."))) as url:
        assert "raise STREAMKIT_EVENT_SIZE." in httpx.post(f"{url}/v1/chat/completions", json=REQUEST).text


def test_a_command_names_no_option_that_it_lacks(tmp_path):
    recording = tmp_path / "closer.sse"
    recording.write_bytes(b"".join(sse("Hm.</think>Yes.")))
    shown = CliRunner().invoke(build(["replay"]), ["replay", str(recording), "--json"]).stdout
    assert "Turn on the server's reasoning parser." in shown


def test_every_option_that_advice_can_name_exists(monkeypatch):
    limits = {field.name for field in fields(Limits)}
    assert limits <= IN_PYTHON.keys() & AS_VARIABLES.keys()
    assert {spelt for spelt in IN_THE_PROXY.values() if spelt.startswith("--")} <= SERVE_FLAGS
    assert all(IN_THE_PROXY[name].startswith("--") for name in limits & inspect.signature(serve).parameters.keys())
    assert {spelt.strip("`") for spelt in IN_PYTHON.values() if "`" in spelt} <= ServerOptions.__annotations__.keys()
    for name in limits:
        monkeypatch.setenv(AS_VARIABLES[name], "7")
    assert server_options()["limits"] == Limits(**dict.fromkeys(limits, 7))


def strings_in(path):
    """All but the docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return (value for value in constants if isinstance(value, str))


def test_code_that_several_ways_in_share_spells_no_option_itself():
    has_one_way_in = {"cli", "proxy", "survey", "live", "testing", "advice.py"}
    shared = [path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] not in has_one_way_in]
    flags = "|".join(SERVE_FLAGS)
    pattern = re.compile(rf"({flags})(?![\w-])|STREAMKIT_[A-Z]|\b(Limits|Budget)\(")
    found = [(path.name, text) for path in shared for text in strings_in(path) if pattern.search(text)]
    assert found == []
