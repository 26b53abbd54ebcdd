"""Each folder here holds a file of each format as a release stored it, and today's code must open it whole."""

import json
import shlex
from pathlib import Path

import msgspec
import pytest
from typer.testing import CliRunner

from streamkit import Client, default_pipeline
from streamkit.cli import build
from streamkit.drivers.replay import replay
from streamkit.live.stored import report_in
from streamkit.providers.settings import load_settings
from streamkit.spending.ledger import Entry
from streamkit.survey.report import SurveyReport
from streamkit.testing import ScriptedServer
from streamkit.wire.recording import Recording
from tests.released.freeze import picnic_agent

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/run.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def lost(stored, opened, path=""):
    """The places of what was stored and did not come back. A later version may add fields."""
    if isinstance(stored, dict) and isinstance(opened, dict):
        for key in sorted(stored.keys() - {"version"}):
            yield from lost(stored[key], opened.get(key, ...), f"{path}/{key}")
    elif isinstance(stored, list) and isinstance(opened, list | tuple) and len(stored) == len(opened):
        for place, pair in enumerate(zip(stored, opened, strict=True)):
            yield from lost(*pair, f"{path}/{place}")
    elif stored != opened:
        yield path


def streamkit(*words):
    app = build(["compare", "replay", "usage"])
    return CliRunner(env={"COLUMNS": "200"}).invoke(app, map(str, words), catch_exceptions=False)


def test_the_releases_are_found():
    assert {"d51d66c", "149d80b"} <= {folder.name for folder in RELEASES}


def test_a_lost_or_changed_field_is_noticed():
    assert list(lost({"a": [{"b": 1}], "c": None, "d": 1}, {"a": [{"b": 2}], "d": 1, "e": 1})) == ["/a/0/b", "/c"]


def test_the_recording_replays_with_its_further_answer(release):
    data = (release / "recording.sse").read_bytes()
    header, _, body = data.partition(b"\n\n")
    recording = Recording.from_bytes(data)
    assert (recording.request, recording.body) == (json.loads(header[header.index(b"{") :])["request"], body)
    outcome = replay(recording, default_pipeline())
    assert (outcome.error, outcome.steps[0].text) == (None, "One moment.")
    assert [(call.name, call.arguments) for call in outcome.steps[0].calls] == [("get_weather", {"city": "Lyon"})]


@pytest.mark.parametrize("name", ["check.json", "eval.json", "bench.json"])
def test_the_reports_open_whole(release, name):
    text = (release / name).read_text("utf-8")
    assert list(lost(json.loads(text), msgspec.to_builtins(report_in(text)))) == []
    assert streamkit("compare", release / name, release / name).exit_code == 0


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*/survey.json")), ids=lambda path: path.parent.name)
def test_the_survey_keeps_its_fields_and_its_examples_replay(path, monkeypatch):
    stored = json.loads(path.read_bytes())
    assert list(lost(stored, msgspec.to_builtins(msgspec.convert(stored, SurveyReport)))) == []
    monkeypatch.chdir(path.parent)
    [command] = {tally["replay"] for model in stored["models"] for tally in model["notices"]}
    assert "Lyon" in streamkit(*shlex.split(command)[1:]).stdout


def test_the_ledger_opens_whole(release):
    entries = [json.loads(line) for line in (release / "ledger.jsonl").read_bytes().splitlines()]
    assert list(lost(entries, msgspec.to_builtins(msgspec.convert(entries, list[Entry])))) == []
    shown = streamkit("usage", release / "ledger.jsonl")
    assert (shown.exit_code, f" {sum(entry['input_tokens'] for entry in entries):,} " in shown.stdout) == (0, True)


def test_the_config_opens_whole(release, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(release))
    stored = json.loads((release / "streamkit/config.json").read_bytes())
    assert list(lost(stored, msgspec.to_builtins(load_settings()))) == []


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_the_saved_run_opens_whole_and_goes_on(release):
    saved, reasons = (release / "run.json").read_text("utf-8"), []
    async with Client("vllm:scripted", transport=ScriptedServer("It is off.")) as client:
        run = picnic_agent(client, reasons).resume(saved)
        # `reads` was a cache of what `results` holds too.
        assert set(lost(json.loads(saved), json.loads(run.save()))) <= {"/reads"}
        run.approve(run.pending[0])
        await run
    assert (reasons, run.text) == (["rain"], "I will look.\n\nIt is off.")
