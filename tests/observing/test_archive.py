"""The folder of saved exchanges, when it is gone, full or slow."""

import errno
import json
import os
import shutil
import threading

import streamkit
from streamkit.observing import folder as folders
from streamkit.testing import ScriptedServer
from streamkit.wire.recording import Recording
from tests.support import CALL, REQUEST


def ask(client, number, **fields):
    headers = {"x-request-id": str(number)}
    response = client.post("http://model.test/v1/chat/completions", json=REQUEST | fields, headers=headers)
    assert "get_weather" in response.text


def savers():
    return [thread for thread in threading.enumerate() if thread.name == "streamkit-save"]


def ask_and_wait(client, number, **fields):
    ask(client, number, **fields)
    for thread in savers():
        thread.join()


def saving_in(folder, **options):
    return streamkit.http_client(ScriptedServer(CALL), save_to=folder, **options)


def save(folder, *numbers, **options):
    with saving_in(folder, **options) as client:
        for number in numbers:
            ask_and_wait(client, number)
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

    monkeypatch.setattr(folders, "write_private", fill_the_disk)
    save(tmp_path, 1)
    assert (list(tmp_path.iterdir()), "No space left" in caplog.text) == ([], True)


def test_saving_goes_on_once_it_can(tmp_path, caplog):
    folder = tmp_path / "saved"
    with saving_in(folder) as client:
        shutil.rmtree(folder)
        folder.write_text("A file has the folder's name.")
        ask_and_wait(client, 1)
        folder.unlink()
        ask_and_wait(client, 2, metadata=json.loads('{"a":' * 600 + "1" + "}" * 600))
        ask_and_wait(client, 3)
    assert (saved(folder)[-1], "File exists" in caplog.text) == (3, True)


def test_a_disk_that_hangs_holds_up_no_response(tmp_path, monkeypatch):
    def hang(path, data):
        assert is_back.wait(20)
        path.write_bytes(data)

    is_back = threading.Event()
    monkeypatch.setattr(folders, "write_private", hang)
    monkeypatch.setattr("streamkit.observing.archive._SECONDS_TO_WAIT", 0.1)
    with saving_in(tmp_path) as client:
        ask(client, 1)
        ask(client, 2)
        assert saved(tmp_path) == []
        is_back.set()
        ask_and_wait(client, 3)
    assert saved(tmp_path) == [1, 2, 3]


def test_workers_share_the_limit_of_a_large_folder_and_seldom_count_it(tmp_path, monkeypatch):
    def add(folder, number):
        try:
            folder.add(f"{number}.sse", b"0123456789", lambda: long_counts.append(number))
        except folders.Full:
            return False
        return True

    monkeypatch.setattr(folders, "_FEW_FILES", 10)
    workers, long_counts = [folders.Folder(tmp_path, 6400, rotates=False) for _ in range(3)], []
    added = sum(add(workers[number % 3], number) for number in range(800))
    assert (640 <= added <= 660, 0 < len(long_counts) < 100) == (True, True)
    shutil.rmtree(tmp_path)
    assert add(workers[0], 0)
