import json

import pytest
from typer.testing import CliRunner

from streamkit.cli import build
from tests.support import REQUEST

APP = build(["survey", "replay", "fuzz"])


@pytest.fixture
def streamkit(tmp_path, monkeypatch):
    """Runs a command in a folder that holds request.json and the given files."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "request.json").write_text(json.dumps(REQUEST))

    def run(*words, files=None, stdin=None):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner(env={"COLUMNS": "300"}).invoke(APP, words, input=stdin, catch_exceptions=False)

    return run
