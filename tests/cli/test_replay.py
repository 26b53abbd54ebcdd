import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from streamkit import Pipeline, Text
from streamkit.cli import build
from streamkit.wire.recording import Recording
from tests.support import CALL, REQUEST, payloads, sse

BODY = b"".join(sse("Très bien.", CALL))
LINES = b"\n".join(json.dumps(item).encode() for item in payloads(BODY))
RECORDING = Recording(body=BODY, request=REQUEST).to_bytes()

SAVED_AS = {
    "curl -N": BODY,
    "CRLF": BODY.replace(b"\n", b"\r\n"),
    "a BOM": b"\xef\xbb\xbf" + BODY,
    "UTF-16, as PowerShell writes it": BODY.decode().replace("\n", "\r\n").encode("utf-16"),
    "no last line end": BODY.rstrip(),
    "JSON lines": LINES,
    "a JSON array": json.dumps(payloads(BODY), indent=2).encode(),
    "curl -i": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200 \r\ncontent-type: text/event-stream\r\n\r\n" + BODY,
    "a recording": RECORDING,
    "a recording with a BOM and CRLF": b"\xef\xbb\xbf" + RECORDING.replace(b"\n", b"\r\n"),
}


@pytest.fixture
def replay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "request.json").write_text(json.dumps(REQUEST), encoding="utf-8-sig")

    def replay(data, *options):
        (tmp_path / "stream").write_bytes(data)
        return CliRunner(env={"COLUMNS": "200"}).invoke(build(), ["replay", "stream", *options], catch_exceptions=False)

    return replay


@pytest.mark.parametrize("data", SAVED_AS.values(), ids=list(SAVED_AS))
def test_a_file_reads_the_same_however_it_was_saved(replay, data):
    result = replay(data, "--request", "request.json", "--json")
    report = json.loads(result.stdout)
    [before], [after] = report["plain"]["choices"], report["streamkit"]["choices"]
    assert (result.exit_code, before["text"], after["text"]) == (0, f"Très bien.{CALL}", "Très bien.")
    assert after["calls"] == [{"name": "get_weather", "arguments": {"city": "Lyon"}}]


def test_standard_input_through_python_m():
    command = [sys.executable, "-m", "streamkit", "replay", "-"]
    result = subprocess.run(command, input=b"".join(sse("It is", finish=None)), capture_output=True)
    assert result.returncode == 1
    assert b"StreamError(incomplete)" in result.stdout
    assert b"Without --request" in result.stderr


def test_the_status_in_curls_headers_counts(replay):
    result = replay(b'HTTP/1.1 401 Unauthorized\r\n\r\n{"error": "Unauthorized"}', "--json")
    assert json.loads(result.stdout)["streamkit"]["error"]["status"] == 401


def shout(event):
    return event.replace(text=event.text.upper()) if isinstance(event, Text) else event


def whisper(event):
    return event.replace(text=event.text.replace("BIEN", "bien")) if isinstance(event, Text) else event


NO_STAGES = Pipeline()
ADDED = {
    "after the default stages": (["--stage", f"{__name__}:shout"], "TRÈS BIEN."),
    "in order": (["--stage", f"{__name__}:shout", "--stage", f"{__name__}:whisper"], "TRÈS bien."),
    "after another pipeline": (
        ["--stage", f"{__name__}:shout", "--pipeline", f"{__name__}:NO_STAGES"],
        f"TRÈS BIEN.{CALL.upper()}",
    ),
}


@pytest.mark.parametrize(("options", "text"), ADDED.values(), ids=list(ADDED))
def test_a_stage_is_added(replay, options, text):
    assert json.loads(replay(RECORDING, "--json", *options).stdout)["streamkit"]["choices"][0]["text"] == text


def test_the_models_text_stays_text(replay):
    result = replay(b"".join(sse("\x1b[2J [bold]x[/bold] :smile: \u202e")))
    assert r"\x1b[2J [bold]x[/bold] :smile: \u202e" in result.stdout


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b" \n", [], "stream is empty"),
        (BODY, ["--stage", "json:JSONDecoder"], "it is a class, so call it"),
        (BODY, ["--request", "missing"], "Cannot read missing"),
        (BODY, ["--request", "stream"], "stream is not JSON"),
        (b"[1]", ["--request", "stream"], "not the body of a chat request"),
        (b"PK\x03\x04\0\0", [], "stream is not text"),
        (BODY + BODY, [], "streamkit survey stream"),
        (RECORDING + RECORDING, [], "streamkit survey stream"),
        (b'{"text": "One."}\n{"text": "Two."}\n', [], "streamkit survey stream"),
        (b'{"choices": [{"message": {"content": "Hi."}}]}\n' * 2, [], "streamkit survey stream"),
        (b': streamkit-recording {"version": 99}\n\n', [], "needs a later streamkit"),
        (b': streamkit-recording {"vers\n\n', [], "not a recording's header"),
    ],
)
def test_unusable_input_names_its_cause(replay, data, options, message):
    result = replay(data, *options)
    assert result.exit_code == 2
    assert message in result.stderr
