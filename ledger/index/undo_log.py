"""Logs what the latest events changed in the index, so that a recent moment is reached without a replay.

Triggers copy each row as it was before a change. An event's first change is its own row in `events`, which therefore
marks where its changes begin. Without that mark an event cannot be undone, so emptying the log is always safe.
"""

from typing import NamedTuple

from ledger.index.connection import Connection
from ledger.index.schema import LOGGED_TABLES

KEPT_EVENTS = 5000
_PRUNE_EVERY = 500
_MARK = "SELECT id FROM undo WHERE name = 'events' AND c0 = ? ORDER BY id"


class _Table(NamedTuple):
    name: str
    key: list[str]
    columns: list[str]  # The key comes first.


def _tables(connection: Connection) -> list[_Table]:
    tables = []
    for name in LOGGED_TABLES:
        listed = connection.execute("SELECT name, pk FROM pragma_table_info(?)", (name,)).fetchall()
        key = [column for column, place in listed if place] or ["rowid"]
        tables.append(_Table(name, key, key + [column for column, place in listed if not place]))
    return tables


def _slots(columns: list[str]) -> str:
    return ", ".join(f"c{number}" for number in range(len(columns)))


def start(connection: Connection) -> None:
    """Log every change from now on."""
    if connection.one("SELECT 1 FROM sqlite_master WHERE name = 'undo_events_insert'"):
        return
    for name, key, columns in _tables(connection):
        for change, row, kept in (("insert", "new", key), ("update", "old", columns), ("delete", "old", columns)):
            values = ", ".join(f"{row}.{column}" for column in kept)
            connection.execute(
                f"CREATE TRIGGER undo_{name}_{change} AFTER {change} ON {name} BEGIN INSERT INTO undo"
                f" (name, existed, {_slots(kept)}) VALUES ('{name}', {int(row == 'old')}, {values}); END"
            )


def stop(connection: Connection) -> None:
    """Empty the log and keep none, as for a long replay or a temporary index."""
    for name in connection.column("SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'undo_*'"):
        connection.execute(f'DROP TRIGGER "{name}"')
    clear(connection)


def clear(connection: Connection) -> None:
    connection.execute("DELETE FROM undo")


def prune(connection: Connection, seq: int) -> None:
    """Now and then, forget the events that are more than `KEPT_EVENTS` before the event `seq`."""
    if seq % _PRUNE_EVERY == 0 and seq > KEPT_EVENTS:
        connection.execute(f"DELETE FROM undo WHERE id < ({_MARK})", (seq - KEPT_EVENTS,))


def reaches(connection: Connection, seq: int) -> bool:
    """Say whether all the events after `seq` can be undone."""
    oldest: int | None = connection.one("SELECT c0 FROM undo WHERE name = 'events' ORDER BY id")
    return oldest is not None and oldest <= seq + 1


def undo(connection: Connection, seq: int) -> None:
    """Put the tables back as they were after the event `seq`, which the log must reach. The log is then of no use."""
    span = connection.one(f"{_MARK} DESC", seq + 1), connection.one("SELECT max(id) FROM undo")
    connection.execute(
        """INSERT INTO search (search, rowid, text) SELECT 'delete', id, text FROM texts
           WHERE seq > ? AND id <= (SELECT max(id) FROM search_docsize)""",
        (seq,),
    )
    for name, key, columns in _tables(connection):
        changes = f"FROM undo WHERE id BETWEEN ? AND ? AND name = '{name}'"
        connection.execute(f"DELETE FROM {name} WHERE ({', '.join(key)}) IN (SELECT {_slots(key)} {changes})", span)
        # Beside min(), SQLite takes the other columns from that same row, which is each key's earliest.
        connection.execute(
            f"INSERT INTO {name} ({', '.join(columns)}) SELECT {_slots(columns)}"
            f" FROM (SELECT min(id), * {changes} GROUP BY {_slots(key)}) WHERE existed",
            span,
        )
