"""Feeds valid events into the index's tables."""

from collections.abc import Callable

from ledger.events.codec import decode, upcast
from ledger.events.formats import LATEST
from ledger.index import attempts, boards, disputes, redactions, texts, undo_log, work_queue
from ledger.index.database import Database
from ledger.rules import rulebook
from ledger.rules.records import ONLY, Actor, Tip
from ledger.rules.state import require
from ledger.trust.chain import Step, next_seq

BULK_EVENTS = 10_000  # A long replay calls `finish` this often, which bounds its memory.


def add_step(database: Database, step: Step, pending: set[str] | None = None) -> None:
    """Add an event. With `pending`, records and the queue of work are left for `finish` to write once."""
    event = upcast(step.event)
    data = event.data.model_dump()
    database.add_event(event, data)  # The undo log needs this to come first.
    database.save(step.changes, later=pending is not None)
    texts.update(database, event.seq, LATEST.types[event.type], data)
    touched = work_queue.touched(database, step.changes, event.type)
    if pending is None:
        work_queue.update(database, touched)
    else:
        pending |= touched
    disputes.update(database, step.changes)
    boards.update(database, event)
    attempts.update(database, event, step.changes)
    redactions.update(database, event)
    undo_log.prune(database, event.seq)


def finish(database: Database, pending: set[str]) -> None:
    """Write all that `add_step` has left for later."""
    database.flush()
    work_queue.update(database, pending)
    pending.clear()
    texts.flush(database)


def stored_step(source: Database, database: Database, seq: int) -> Step:
    """Apply the rules to an event of `source`, which has checked its signature, as the next event of `database`."""
    event = decode(source.event_bytes(seq)[1], "", require(database, Tip, ONLY).format if seq else None)
    event = event._replace(key=require(database, Actor, event.actor).key if seq else event.data.key)
    return Step(event, rulebook.apply(database, event))


def replay_stored(
    source: Database, database: Database, last_seq: int, progress: Callable[[int, int], None] | None
) -> None:
    """Add the events of `source` up to `last_seq` to a temporary index that holds fewer of them."""
    with database.transaction(write=True):
        pending = set[str]()
        for seq in range(next_seq(database), last_seq + 1):
            add_step(database, stored_step(source, database, seq), pending)
            if seq % BULK_EVENTS == 0:
                finish(database, pending)
            if progress:
                progress(seq + 1, last_seq + 1)
        finish(database, pending)
        redactions.carry_back(source, database, last_seq)
        database.position = source.position
