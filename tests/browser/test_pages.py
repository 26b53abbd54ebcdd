"""The pages that the commands write, and the docs' pictures, in a real Chromium. CHROMIUM may name the browser."""

import json
import os
import re
import shutil
from contextlib import chdir

import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from streamkit.cli import build
from streamkit.testing import ScriptedServer
from tests.live.test_evaluation import AGENT, EXAMPLE, model
from tests.support import CALL, REQUEST, ROOT

PHONE, DESK = 360, 1280
HOSTILE = '</dd><script>document.title = "ran"</script><img src="x.png"><b>bold</b>'
LONG_NAME = "an-organisation-with-a-long-name/Qwen3-30B-A3B-Instruct-2507-FP8-dynamic"
BROKEN = {"function": {"name": "get_weather", "arguments": "{'city': 'Lyon',}"}}
LOG = [
    *[{"model": LONG_NAME, "text": "It is noon."}] * 12,
    *[{"model": LONG_NAME, "text": f"One moment.\n{CALL}"}] * 5,
    {"model": LONG_NAME, "content": None, "tool_calls": [BROKEN], "finish_reason": "tool_calls"},
    {"model": LONG_NAME, "text": CALL[:-16], "finish_reason": "length"},
    {"model": "gemma-3-27b-it", "text": f"<think>Hm.</think>{HOSTILE} {'x' * 500}"},
    {"model": "gemma-3-27b-it", "text": "I will look. <|run|>get_weather(Lyon)"},
    {"model": "gemma-3-27b-it", "error": {"message": "Overloaded."}},
    {"model": HOSTILE, "text": "Hello."},
]


def streamkit(*words):
    return CliRunner().invoke(build(words[:1]), map(str, words), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    (folder / "request.json").write_text(json.dumps(REQUEST))
    (folder / "log.jsonl").write_text("\n".join(map(json.dumps, LOG)))
    server = ScriptedServer(model, models={LONG_NAME: "", "eager": ""})
    with chdir(folder), server.listen() as url:
        survey = streamkit("survey", "log.jsonl", "--request", "request.json", "--html")
        (folder / "survey.html").write_text(survey, "utf-8")
        streamkit("bench", "--requests", 1, "--concurrency", 1, "--max-tokens", 8, "--html", "bench.html")
        variants = ["--model", LONG_NAME, "--model", "eager", "--prompt", EXAMPLE / "together.txt", "--runs", 1]
        streamkit("eval", EXAMPLE / "travel.csv", "--agent", AGENT, "--url", url, *variants, "--html", "eval.html")
    return folder


@pytest.fixture(scope="module")
def tab(folder):
    """It comes after the pages, since no command can start an event loop beside playwright's."""
    names = (os.environ.get("CHROMIUM", ""), "chromium", "google-chrome", "chromium-browser")
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "run tests/browser/install.sh"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        # A page must not need its content security policy to keep text from running.
        yield browser.new_page(bypass_csp=True, offline=True)
        browser.close()


def show(tab, path, width=DESK, scheme="light"):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.emulate_media(color_scheme=scheme)
    tab.goto(path.as_uri())


def luminance(colour):
    channels = [((int(value) / 255 + 0.055) / 1.055) ** 2.4 for value in re.findall(r"\d+", colour)[:3]]
    return sum(weight * channel for weight, channel in zip((0.2126, 0.7152, 0.0722), channels, strict=True))


def contrast(colours):
    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


COLOURS_OF_TEXT = """() => [...document.querySelectorAll("body *")].filter(each => each.textContent).map(each => {
    let behind = each;
    while (getComputedStyle(behind).backgroundColor == "rgba(0, 0, 0, 0)") behind = behind.parentElement;
    const style = getComputedStyle(each);
    return [each instanceof SVGElement ? style.fill : style.color, getComputedStyle(behind).backgroundColor];
})"""
TEXT_OUTSIDE_ITS_PLOT = """() => [...document.querySelectorAll("svg text")].filter(text => {
    const own = text.getBoundingClientRect(), plot = text.closest("svg").getBoundingClientRect();
    return text.textContent.trim() && (own.left < plot.left || own.right > plot.right || own.bottom > plot.bottom);
}).map(text => text.textContent)"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("name", ["survey", "bench", "eval"])
def test_a_page_can_be_read_on_a_phone(tab, folder, name, scheme):
    show(tab, folder / f"{name}.html", PHONE, scheme)
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE
    assert tab.evaluate(TEXT_OUTSIDE_ITS_PLOT) == []
    is_dark = luminance(tab.evaluate("getComputedStyle(document.body).backgroundColor")) < 0.1
    assert is_dark == (scheme == "dark")
    assert min(map(contrast, tab.evaluate(COLOURS_OF_TEXT))) >= 4.5


def test_the_survey_opens_with_each_models_shares(tab, folder):
    show(tab, folder / "survey.html")
    assert tab.locator(".model").last.bounding_box()["y"] < 800
    clean, mended = (tab.locator(f".shares .{fate}").first.bounding_box()["width"] for fate in ("clean", "mended"))
    assert clean / mended == pytest.approx(12 / 6, rel=0.02)


def test_an_example_has_its_difference_marked_side_by_side_or_on_a_phone_one_above_the_other(tab, folder):
    for width, axis in ((DESK, "x"), (PHONE, "y")):
        show(tab, folder / "survey.html", width)
        card = tab.locator("details", has_text="text_call")
        removed, added = card.locator("del").first, card.locator("ins").first
        assert (removed.inner_text().strip(), added.inner_text()) == (CALL, 'get_weather {"city": "Lyon"}')
        assert removed.bounding_box()[axis] < added.bounding_box()[axis]


def test_a_models_text_stays_text(tab, folder):
    show(tab, folder / "survey.html")
    assert tab.title().startswith("A survey of")
    assert tab.locator("script, img, dd b").count() == 0
    assert HOSTILE in tab.locator("details", has_text="reasoning_in_text").inner_text()


@pytest.mark.parametrize("picture", sorted((ROOT / "docs").glob("*.svg")), ids=lambda path: path.name)
def test_a_picture_holds_all_of_its_text(tab, picture):
    show(tab, picture)
    assert tab.locator("text").count() > 5
    assert tab.evaluate(TEXT_OUTSIDE_ITS_PLOT) == []
