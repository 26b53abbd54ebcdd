import subprocess
import sys

import pytest

import streamkit
from examples.redact import pipeline as redacting
from streamkit.testing import ScriptedServer
from streamkit.testing.replies import chunk, event
from tests.support import CALL, REQUEST, ROOT, calls_of, failure, native, run, said, sse

ADDRESS = "ana@example.org"


def output(example, *arguments):
    return subprocess.check_output([sys.executable, ROOT / "examples" / example, *arguments], text=True)


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("redact.py", "Write to [redacted] today.\n"),
        ("first_token.py", " s\nHello!\n"),
        ("nudge.py", "Let me check the tide. [('tide', {'port': 'Brest'})]\n"),
        ("dialect.py", "[('tide', {'port': 'Brest'})]\n"),
    ],
)
def test_examples_that_need_no_server(example, expected):
    assert output(example).endswith(expected)


def test_the_live_example():
    with ScriptedServer(CALL).listen() as url:
        assert output("live_stream.py", url, "scripted").endswith("ToolCall get_weather: {'city': 'Lyon'}\n")


def test_redaction_holds_wherever_the_address_is_cut():
    written = f"<think>For {ADDRESS}</think>To {ADDRESS}, or {ADDRESS}"
    assert said(written, pipeline=redacting) == ("To [redacted], or [redacted]", "For [redacted]", [])


def test_redaction_covers_logprobs_previews_notices_and_errors():
    logprobs = event(chunk({"content": "x "}, logprobs={"content": [{"token": ADDRESS}]}))
    parts = [logprobs, *sse(CALL.replace("Lyon", ADDRESS), native("read_file", f"{{'path': '{ADDRESS}'}}"))]
    assert "ana@" not in repr(list(streamkit.wrap_sync(parts, REQUEST, pipeline=redacting)))
    assert b"ana@" not in b"".join(streamkit.wrap_sync(parts, REQUEST, pipeline=redacting).sse())
    assert calls_of(run(parts, pipeline=redacting))[1] == ("read_file", {"path": "[redacted]"})
    error = failure(sse(native("read_file", f'{{"path": "{ADDRESS}'), finish="length"), pipeline=redacting)
    assert "ana@" not in error.original + repr(error.partial)
