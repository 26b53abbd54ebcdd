from msgspec.structs import replace
from typer.testing import CliRunner

from docs.draw_demo import PICTURE, draw
from streamkit.cli import build
from streamkit.drivers.replay import replay
from streamkit.stages import default_pipeline
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording
from tests.support import ROOT, calls_of, kinds_of


def test_the_demo_shows_each_fault_on_the_left_and_its_mending_on_the_right():
    lines = CliRunner(env={"COLUMNS": "112"}).invoke(build(), ["demo"], catch_exceptions=False).stdout.splitlines()
    left, right = (" ".join(line.split("│")[side] for line in lines if line.startswith("│")) for side in (1, 2))
    for fault in ("raises nothing", "<tool_call>", "not a JSON object", "HTTP 500"):
        assert (fault in left, fault in right) == (True, False)
    for mending in (
        "swallowed a call",
        "StreamError(incomplete)",
        'get_weather {"city": "Lima"',
        r'"\\d+\\.\\w+"',
        "no_jinja",
        "asked for again",
    ):
        assert (mending in left, mending in right) == (False, True)


def test_the_swallowed_call_reaches_only_streamkit():
    recording = Recording.from_bytes((ROOT / "streamkit/cli/recordings/swallowed-call.sse").read_bytes())
    plain, step = read_plainly(recording).choices[0], replay(recording, default_pipeline()).steps[0]
    assert (plain.text, plain.calls, plain.finish_reason) == ("", {}, "stop")
    assert calls_of(step) == [("get_weather", {"city": "Lyon"})]
    assert [notice.kind for notice in step.notices] == ["swallowed_call"]


def test_the_refused_request_is_fitted_only_if_the_recording_holds_the_answer_to_that():
    recording = Recording.from_bytes((ROOT / "streamkit/cli/recordings/refused-request.sse").read_bytes())
    step = replay(recording, default_pipeline()).steps[0]
    assert (calls_of(step), kinds_of(step)) == ([("get_weather", {"city": "Lyon"})], ["fitted_request", "text_call"])
    assert replay(replace(recording, regenerations=()), default_pipeline()).error.kind == "http"


def test_the_readmes_picture_is_current():
    assert PICTURE.read_text("utf-8") == draw(), "run python docs/draw_demo.py"
