"""The whole index as one object, which also serves the rules as their state."""

from __future__ import annotations

import zlib
from typing import NamedTuple

import msgspec

from ledger.index import schema, undo_log
from ledger.index.connection import DamagedIndexError
from ledger.index.stored_events import EventStore
from ledger.rules.records import Record
from ledger.rules.state import Changes, R

_MAX_CACHED = 50_000
_SAVE = """INSERT INTO records VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (kind, id) DO UPDATE SET status = excluded.status, body = excluded.body, crc = excluded.crc"""


class Position(NamedTuple):
    """The last valid commit that the index holds."""

    head: str | None
    tree: str | None


class Database(EventStore):
    """The stored events, the rules' records, and the commit that they were read up to.

    Unless `is_ready`, call `prepare` under the ledger's lock before any other use.
    """

    def is_ready(self) -> bool:
        """Return whether the tables exist. Raise DamagedIndexError if another release made them."""
        version = self.one("PRAGMA user_version")
        if version not in (0, schema.VERSION):
            raise DamagedIndexError("The index was made by another release.")
        return bool(version)

    def prepare(self) -> None:
        if self.is_ready():
            return
        self.execute("PRAGMA journal_mode = WAL")
        with self.transaction(write=True):
            schema.create(self)
            undo_log.start(self)

    def clear(self) -> None:
        undo_log.stop(self)
        schema.delete_rows(self)
        undo_log.start(self)
        self.forget_cached()

    @property
    def position(self) -> Position:
        return Position(*(self.execute("SELECT head, tree FROM position").fetchone() or (None, None)))

    @position.setter
    def position(self, position: Position) -> None:
        self.execute("INSERT OR REPLACE INTO position (rowid, head, tree) VALUES (1, ?, ?)", position)

    def get(self, kind: type[R], record_id: str) -> R | None:
        if (kind, record_id) not in self._cache:
            query = "SELECT body, crc FROM records WHERE kind = ? AND id = ?"
            row = self.execute(query, (kind.__name__, record_id)).fetchone()
            self._cache[kind, record_id] = row and _decode(kind, *row)
        record: R | None = self._cache[kind, record_id]
        return record

    def every(self, kind: type[R]) -> list[R]:
        rows = self.execute("SELECT body, crc FROM records WHERE kind = ?", (kind.__name__,))
        return [_decode(kind, *row) for row in rows]

    def load(self, kind: type[Record]) -> list[str]:
        """Read every record of a kind at once, so that `get` needs no query for each. Return their ids."""
        ids = self.column("SELECT id FROM records WHERE kind = ?", kind.__name__)
        if sum((kind, name) not in self._cache for name in ids) * 2 > len(ids):
            self._cache.update(((kind, one.id), one) for one in self.every(kind))
        return ids

    def with_status(self, kind: type[Record], status: str) -> list[str]:
        return self.column("SELECT id FROM records WHERE kind = ? AND status = ?", kind.__name__, status)

    def save(self, changes: Changes, *, later: bool = False) -> None:
        """Store records. With `later`, only `get` sees them until `flush`."""
        self._cache.update(changes)
        self._unsaved.update(changes)
        if not later:
            self.flush()

    def flush(self) -> None:
        changes, self._unsaved = self._unsaved, {}
        if len(self._cache) > _MAX_CACHED:
            self._cache.clear()
        rows = [
            (
                kind.__name__,
                name,
                getattr(record, "status", None),
                body := msgspec.json.encode(record),
                zlib.crc32(body),
            )
            for (kind, name), record in changes.items()
        ]
        self.executemany(_SAVE, rows)


def _decode(kind: type[R], body: object, crc: int) -> R:
    # Writers decide by these records, so one flipped bit must not become a signed mistake.
    if not isinstance(body, bytes) or zlib.crc32(body) != crc:
        raise DamagedIndexError("A record in the index fails its checksum.")
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.DecodeError as error:
        raise DamagedIndexError(str(error)) from None
