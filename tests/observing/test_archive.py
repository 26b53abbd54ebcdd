"""The folder of saved exchanges, when it or its disk is full."""

import errno
import os
from pathlib import Path

import streamkit
from streamkit.testing import ScriptedServer
from streamkit.wire.recording import Recording
from tests.support import CALL, REQUEST


def save(folder, *numbers, **options):
    with streamkit.http_client(ScriptedServer(CALL), save_to=folder, **options) as client:
        for number in numbers:
            headers = {"x-request-id": str(number)}
            assert client.post("http://model.test/v1/chat/completions", json=REQUEST, headers=headers).is_success
            for path in folder.glob(f"*-text_call-{number}-*"):
                os.utime(path, (number, number))  # a file system's clock may be coarser than this loop


def saved(folder):
    return sorted(int(Recording.from_bytes(path.read_bytes()).request_id) for path in folder.glob("*-text_call-*"))


def test_rotation_drops_the_oldest_of_its_own_files_only(tmp_path):
    (mine := tmp_path / "keep-this.sse").write_text("data: [DONE]\n\n")
    os.utime(mine, (0, 0))
    save(tmp_path, 1)
    limit = int(3.5 * sum(path.stat().st_size for path in tmp_path.iterdir()))
    save(tmp_path, 2, 3, 4, 5, 6, save_limit=limit, save_rotate=True)
    assert (saved(tmp_path), mine.exists()) == ([4, 5, 6], True)


def test_nothing_is_dropped_where_that_would_not_make_room(tmp_path, caplog):
    save(tmp_path, 1)
    (tmp_path / "large.sse").write_bytes(b" " * 50_000)
    save(tmp_path, 2, save_limit=50_000, save_rotate=True)
    assert (saved(tmp_path), caplog.records[-1].request_id) == ([1], "2")
    assert "past its limit" in caplog.text


def test_a_failed_write_leaves_no_file(tmp_path, monkeypatch, caplog):
    def fill_the_disk(path, data):
        path.write_text(data[:10].decode())
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    save(tmp_path, 1)
    assert (list(tmp_path.iterdir()), "No space left" in caplog.text) == ([], True)
