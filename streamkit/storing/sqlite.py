"""Records in SQLite, which the processes of one machine can share."""

import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from streamkit.advice import advice
from streamkit.privacy import owner_only
from streamkit.storing.records import Change, store_failed

_APPLICATION_ID = 0x534B5253  # "SKRS"
_VERSION = 1
_SCHEMA = (
    "CREATE TABLE records (name TEXT PRIMARY KEY, expires REAL NOT NULL, data BLOB NOT NULL)",
    "CREATE INDEX records_by_age ON records (expires)",
    """CREATE TABLE holders (
        name TEXT REFERENCES records ON DELETE CASCADE, holder TEXT, PRIMARY KEY (name, holder)
    ) WITHOUT ROWID""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {_VERSION}",
)
_SECONDS_TO_WAIT = 4


class SqliteRecords:
    def __init__(self, path: Path | None, seconds: float, limit: int) -> None:
        """With no path it is SQLite's temporary database: a file with no name, which even a kill leaves no trace of."""
        self._seconds, self._limit = seconds, limit
        self._lock = threading.Lock()
        if path:
            try:
                open(path, "ab", opener=owner_only).close()
            except OSError as fault:
                raise store_failed(f"{path}: {fault.strerror}", "Give a file in a folder that exists.") from fault
        self._db = sqlite3.connect(path or "", _SECONDS_TO_WAIT, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute("PRAGMA secure_delete = ON")
        with self._transaction("IMMEDIATE"):
            self._create_or_check()
            self._drop_expired()

    def read(self, names: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        now = time.time()
        with self._transaction("DEFERRED"):
            for name in names:
                found.update(
                    self._db.execute("SELECT name, data FROM records WHERE name = ? AND expires > ?", (name, now))
                )
        return found

    def write(self, change: Change) -> None:
        with self._transaction("IMMEDIATE"):
            expires = time.time() + self._seconds
            self._db.executemany(
                "INSERT INTO records VALUES (?1, ?2, ?3) ON CONFLICT (name) DO UPDATE SET expires = ?2, data = ?3",
                [(name, expires, data) for name, data in change.written.items()],
            )
            self._db.executemany(
                "UPDATE records SET expires = ? WHERE name = ?", [(expires, name) for name in change.renewed]
            )
            self._db.executemany(
                "INSERT OR IGNORE INTO holders SELECT name, ? FROM records WHERE name = ?",
                [(holder, name) for name, holder in change.holds],
            )
            self._drop_expired()
            self._make_room(older_than=expires)

    def release(self, name: str, holder: str) -> bool:
        with self._transaction("IMMEDIATE"):
            self._db.execute("DELETE FROM holders WHERE name = ? AND holder = ?", (name, holder))
            if self._db.execute("SELECT 1 FROM holders WHERE name = ?", (name,)).fetchone():
                return False
            return self._db.execute("DELETE FROM records WHERE name = ?", (name,)).rowcount > 0

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[None]:
        try:
            with self._lock, self._db:
                self._db.execute(f"BEGIN {mode}")
                yield
        except sqlite3.Error as fault:
            raise store_failed(f"SQLite says {str(fault)!r}") from fault

    def _create_or_check(self) -> None:
        if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
            for statement in _SCHEMA:
                self._db.execute(statement)
        elif self._pragma("application_id") != _APPLICATION_ID:
            raise store_failed("the file is another program's database", "Give a new file.")
        elif self._pragma("user_version") > _VERSION:
            raise store_failed("a later streamkit has written it", "Upgrade streamkit, or give a new file.")

    def _drop_expired(self) -> None:
        self._db.execute("DELETE FROM records WHERE expires <= ?", (time.time(),))

    def _make_room(self, older_than: float) -> None:
        """Drops what was used longest ago. If that is not enough, the error takes the whole change back."""
        oldest = "SELECT name FROM records WHERE expires < ? ORDER BY expires LIMIT 1"
        while (self._pragma("page_count") - self._pragma("freelist_count")) * self._pragma("page_size") > self._limit:
            if not self._db.execute(f"DELETE FROM records WHERE name = ({oldest})", (older_than,)).rowcount:
                cause = f"the conversation needs more than {self._limit:,} bytes"
                raise store_failed(cause, advice("Raise {store_limit}."))

    def _pragma(self, name: str) -> int:
        return int(self._db.execute(f"PRAGMA {name}").fetchone()[0])
