"""Each database keeps whole histories, shares their beginnings, and forgets what it should."""

import os
import sqlite3
import time
import zlib
from contextlib import closing

import pytest

from gpu_ci.processes import free_port
from streamkit import StreamError
from streamkit.limits import MIB
from streamkit.storing.opening import open_records
from streamkit.storing.records import Change
from streamkit.storing.responses import StoredResponses
from tests.valkey import VALKEY, valkey

NEEDS_VALKEY = pytest.mark.skipif(not VALKEY, reason="tests/frameworks/install.sh installs Valkey")


class Watched:
    """Records that remember what was written to them."""

    def __init__(self, records):
        self.read, self.release, self._write = records.read, records.release, records.write
        self.written = {}

    def write(self, change):
        self._write(change)
        self.written |= change.written

    def left(self):
        return self.read(list(self.written))


@pytest.fixture(scope="module")
def valkey_url():
    with valkey() as url:
        yield url


@pytest.fixture(params=["embedded", "file", pytest.param("valkey", marks=NEEDS_VALKEY)])
def place(request, tmp_path):
    if request.param == "valkey":
        return request.getfixturevalue("valkey_url")
    return str(tmp_path / "store") if request.param == "file" else ""


@pytest.fixture
def records(place):
    return Watched(open_records({"store": place}))


@pytest.fixture
def responses(records):
    return StoredResponses(records, os.urandom(8))


def turn(size=8):
    return {"role": "user", "content": os.urandom(size).hex()}


def save(responses, name, items):
    responses.save({"id": name, "output": []}, items)


def input_of(responses, name):
    stored = responses.get([name]).get(name)
    return stored and responses.input_of(stored)


def test_a_client_that_sends_its_whole_history_takes_linear_space(records, responses):
    history = [turn(1000) for _ in range(40)]
    for length in range(1, 41):
        save(responses, f"r{length}", history[:length])
    assert [input_of(responses, name) for name in ("r1", "r7", "r40")] == [history[:1], history[:7], history]
    assert sum(map(len, records.left().values())) < 40 * 3000  # stored whole each time, they would take 820 * 1000


def test_a_passing_note_at_the_end_of_each_request_does_not_stop_the_sharing(records, responses):
    history = [turn(1000) for _ in range(80)]
    requests = {f"r{length}": [*history[:length], turn()] for length in range(2, 81, 2)}
    for name, items in requests.items():
        save(responses, name, items)
    assert {name: input_of(responses, name) for name in requests} == requests
    assert sum(map(len, records.left().values())) < 80 * 5000  # stored whole each time, they would take 1640 * 1000
    assert all(map(responses.delete, requests))
    assert records.left() == {}


def test_a_long_history_that_comes_at_once_is_read_back_whole(responses):
    history = [turn() for _ in range(600)]
    save(responses, "a", history)
    assert input_of(responses, "a") == history


def test_deleting_leaves_what_others_need_and_then_nothing(records, responses):
    first, second, other = turn(), turn(), turn()
    histories = {"root": [first], "twin": [first], "child": [first, second], "branch": [first, other], "empty": []}
    for name, history in histories.items():
        save(responses, name, history)
    for name in list(histories):
        assert (responses.delete(name), responses.delete(name)) == (True, False)
        del histories[name]
        assert {other: input_of(responses, other) for other in histories} == histories
    assert records.left() == {}


def test_a_history_with_a_hole_is_missing_until_it_is_sent_again(records, responses):
    history = [turn(), turn(), turn()]
    save(responses, "a", history[:1])
    first_segment, holder_a = records.written
    save(responses, "b", history[:2])
    for holder in (holder_a, list(records.written)[2]):
        records.release(first_segment, holder)
    assert input_of(responses, "b") is None
    save(responses, "c", history)
    assert input_of(responses, "c") == history


def test_another_key_finds_nothing_and_no_key_is_stored(records):
    owner, other = StoredResponses(records, b"sk-owner"), StoredResponses(records, b"sk-other")
    save(owner, "a", [turn()])
    assert (other.get(["a"]), other.delete("a"), list(owner.get(["a"]))) == ({}, False, ["a"])
    assert "sk-owner" not in str({name: zlib.decompress(data) for name, data in records.written.items()})


def test_a_later_format_is_an_error_and_not_a_guess(records, responses):
    save(responses, "a", [])
    [name] = records.written
    records.write(Change({name: zlib.compress(b'{"version": 2}')}))
    with pytest.raises(StreamError, match="a later streamkit"):
        responses.get(["a"])


def test_a_conversation_lives_as_long_as_it_is_used(monkeypatch):
    responses, history, start = StoredResponses(open_records({"store_days": 3}), b""), [turn(), turn()], time.time()
    save(responses, "a", history[:1])
    monkeypatch.setattr(time, "time", lambda: start + 2 * 86400)
    save(responses, "b", history)
    monkeypatch.setattr(time, "time", lambda: start + 4 * 86400)
    assert (input_of(responses, "a"), input_of(responses, "b")) == (None, history)
    monkeypatch.setattr(time, "time", lambda: start + 6 * 86400)
    assert input_of(responses, "b") is None


def test_a_full_file_drops_the_oldest_and_refuses_what_can_never_fit(tmp_path):
    responses = StoredResponses(open_records({"store": str(tmp_path / "store"), "store_limit": MIB}), b"")
    for number in range(20):
        save(responses, f"r{number}", [turn(100_000)])
    with pytest.raises(StreamError, match="`store_limit`"):
        save(responses, "huge", [turn(2 * MIB)])
    assert [bool(input_of(responses, name)) for name in ("r0", "r15", "r19", "huge")] == [False, True, True, False]
    assert (tmp_path / "store").stat().st_size < 1.2 * MIB


def test_a_file_is_private_and_lasts(tmp_path):
    path, history = tmp_path / "store", [turn()]
    save(StoredResponses(open_records({"store": str(path)}), b""), "a", history)
    assert input_of(StoredResponses(open_records({"store": str(path)}), b""), "a") == history
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


WRONG_OPTIONS = {
    "no such folder": ({"store": "missing/store"}, "No such file"),
    "not a database": ({"store": "notes.txt"}, "not a database"),
    "another program's database": ({"store": "other.db"}, "another program's"),
    "another kind of server": ({"store": "postgres://me:secret@127.0.0.1/db"}, "a URL that begins with redis"),
    "a broken URL": ({"store": "redis://me:secret/x@127.0.0.1"}, "URL is not valid"),
    "an unknown setting in it": ({"store": "redis://me:secret@127.0.0.1?colour=red"}, "URL is not valid"),
    "no time": ({"store_days": 0}, "`store_days`"),
    "megabytes for bytes": ({"store_limit": 500}, "counts bytes"),
}


@pytest.mark.parametrize(("options", "words"), WRONG_OPTIONS.values(), ids=list(WRONG_OPTIONS))
def test_a_wrong_option_is_named_and_no_file_is_harmed(options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("Buy milk.\n" * 100)
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE orders (id)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match=words) as caught:
        open_records(options)
    assert "secret" not in str(caught.value)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@NEEDS_VALKEY
def test_every_record_in_valkey_expires(valkey_url):
    records = open_records({"store": f"{valkey_url}/1", "store_days": 1})
    for length in (1, 2):
        save(StoredResponses(records, b""), f"r{length}", [{"role": "user", "content": "Hi."}] * length)
    assert [86000 < records._client.ttl(name) <= 86400 for name in records._client.scan_iter()] == [True] * 4


@NEEDS_VALKEY
def test_valkey_is_used_again_after_a_restart():
    with valkey(port := free_port()) as url:
        responses = StoredResponses(open_records({"store": url}), b"")
        save(responses, "a", [])
    with valkey(port):
        save(responses, "b", [])
        assert list(responses.get(["a", "b"])) == ["b"]
    with pytest.raises(StreamError, match="ConnectionError"):
        responses.get(["b"])
