from typer.testing import CliRunner

from docs.draw_demo import PICTURE, draw
from streamkit.cli import build


def test_the_demo_shows_each_fault_on_the_left_and_its_mending_on_the_right():
    lines = CliRunner(env={"COLUMNS": "112"}).invoke(build(), ["demo"], catch_exceptions=False).stdout.splitlines()
    left, right = (" ".join(line.split("│")[side] for line in lines if line.startswith("│")) for side in (1, 2))
    for fault in ("raises nothing", "<tool_call>", "not a JSON object", "Sure! First"):
        assert (fault in left, fault in right) == (True, False)
    for mending in ("StreamError(incomplete)", 'get_weather {"city": "Lima"', r'"\\d+\\.\\w+"', "dropped"):
        assert (mending in left, mending in right) == (False, True)


def test_the_readmes_picture_is_current():
    assert PICTURE.read_text("utf-8") == draw(), "run python docs/draw_demo.py"
