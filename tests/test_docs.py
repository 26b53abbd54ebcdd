"""Runs every Python block of the docs against a scripted server, and follows their links."""

import ast
import re

import openai
import pytest

from docs import write_api
from streamkit.errors import KINDS
from streamkit.testing import ScriptedServer
from tests.docs import PAGES, answer, blocks, run_program
from tests.support import ROOT

# tests/frameworks runs the others.
BLOCKS = {name: code for name, code in blocks("python").items() if not name.startswith("frameworks.md")}


@pytest.fixture(scope="module")
def url():
    with ScriptedServer(answer).listen() as url:
        yield url


# The blocks leave their clients open, as short programs do.
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("code", BLOCKS.values(), ids=list(BLOCKS))
def test_each_block_runs(code, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("streamkit.profiles.registry._registered", [])
    run_program(code, "docs", url)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_profile_in_the_docs_is_the_tested_one():
    source = (ROOT / "examples/new_model.py").read_text("utf-8")
    assert source.partition('"""\n\n')[2] in BLOCKS.values()


def test_every_public_name_and_member_has_a_docstring():
    assert write_api.undocumented() == []


def test_the_api_reference_is_current():
    assert write_api.PAGE.read_text("utf-8") == write_api.write(), "run python docs/write_api.py"


def test_the_quickstart_does_what_it_says(capsys, caplog):
    program = BLOCKS["quickstart.md-1"]
    exec(program, {})
    assert capsys.readouterr().out == blocks("text")["quickstart.md-1"]
    assert any(message.startswith("text_call") for message in caplog.messages)
    with pytest.raises(openai.APIStatusError, match="stop before they are complete"):
        exec(program.replace("'Lyon',}}</tool_call>", "'Ly").replace('"none"', '"none", max_retries=0'), {})


def test_troubleshooting_has_an_entry_for_each_kind_of_error():
    sources = (path.read_text("utf-8") for path in (ROOT / "streamkit").rglob("*.py"))
    calls = (node for source in sources if 'kind="' in source for node in ast.walk(ast.parse(source)))
    errors = (call for call in calls if isinstance(call, ast.Call) and ast.unparse(call.func) != "Fault")
    kinds = (keyword.value for call in errors for keyword in call.keywords if keyword.arg == "kind")
    entries = re.findall(r"^### `(\w+)`$", (ROOT / "docs/troubleshooting.md").read_text("utf-8"), re.M)
    assert set(entries) == {*KINDS, *(kind.value for kind in kinds if isinstance(kind, ast.Constant))}


def test_the_readmes_scores_are_the_measured_ones():
    readme, measured = ((ROOT / page).read_text("utf-8") for page in ("README.md", "docs/performance.md"))
    table = re.search(r"^\| Questions .*?\n\n", readme, re.M | re.S)[0]
    assert set(table.splitlines()) <= set(measured.splitlines())
