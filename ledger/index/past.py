"""Gives the index as it was after an earlier event: by undoing the later ones if they are few, or else by a replay."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ledger.index import undo_log
from ledger.index.database import Database
from ledger.rules.records import ONLY, Tip


class _EndedError(Exception):
    """Unwinds a transaction that was only made to be looked at."""


@contextmanager
def undone(database: Database, last_seq: int) -> Iterator[bool]:
    """Undo the later events in place for the length of the block, if that is possible, and say whether it was.

    Nobody else sees the change, but nobody can write meanwhile. So the caller holds the ledger's lock, and is brief.
    """
    database.enlarge_cache()
    with suppress(_EndedError), database.transaction(write=True):
        if is_reached := undo_log.reaches(database, last_seq):
            undo_log.undo(database, last_seq)
            database.forget_cached()
        yield is_reached
        raise _EndedError


def rewound(
    source: Database, last_seq: int, earlier: Database | None = None, progress: Callable[[int, int], None] | None = None
) -> Database:
    """Build a temporary index of the events up to `last_seq`, whose signatures `source` has already checked.

    An `earlier` result of this function is extended if that is the least work, and closed if not.
    """
    tip = earlier.get(Tip, ONLY) if earlier else None
    can_undo = undo_log.reaches(source, last_seq) and not source.is_writing
    most = undo_log.KEPT_EVENTS if can_undo else last_seq
    if earlier and tip and 0 <= last_seq - tip.seq <= most and source.event_bytes(tip.seq)[0] == tip.event:
        database = earlier
    else:
        if earlier:
            earlier.close()
        database = Database("")
        database.enlarge_cache()
        if can_undo:
            source.copy_to(database)
        database.prepare()
        with database.transaction(write=True):
            if can_undo:
                undo_log.undo(database, last_seq)
            undo_log.stop(database)
        if can_undo:
            return database
    from ledger.index.indexing import replay_stored  # Only a replay needs the models and the rules.

    replay_stored(source, database, last_seq, progress)
    return database
