"""Vouches for a ledger without replaying it, since each event was verified once as it reached this copy's index.

That holds only while git still has what was verified. On any doubt there is no answer, and the caller runs `verify`.
"""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple, Self

from ledger.audit.verification import Audit, Enrolment, Repair, SelfDecision, enrolments_in, self_decisions_in
from ledger.engine.purges import last_seq
from ledger.errors import LedgerError
from ledger.queries.snapshot import Snapshot, events_of_type
from ledger.queries.status import Fault
from ledger.rules.records import Experiment, Revision, Tip
from ledger.storage.damage import broken_files, is_whole
from ledger.storage.repository import Repository
from ledger.trust.checkpoint import Checkpoint
from ledger.trust.layout import event_stem


class Verified(NamedTuple):
    """What a page says of a ledger's validity."""

    events: int  # This many are valid.
    earlier: int  # The first so many of them were verified before, and not again.
    fault: Fault | None
    enrolments: list[Enrolment]
    self_decisions: list[SelfDecision]  # It may be left empty if the founder is the only actor.
    repairs: list[Repair]

    @classmethod
    def of(cls, audit: Audit) -> Self:
        return cls(audit.events, 0, audit.fault, audit.enrolments, audit.self_decisions, audit.repairs)


def from_index(repository: Repository, shown: Checkpoint, known: Tip | None, snapshot: Snapshot) -> Verified | None:
    """Vouch for the events up to `shown`. `known` is the tip that the index had before it caught up to `snapshot`."""
    database, tip = snapshot.database, snapshot.tip
    # 1. Catching up met no bad event, no reset branch and no lost pack.
    if snapshot.fault is not None:
        return None
    # 2. The events that are shown are the index's.
    if (tip.ledger, database.event_id(shown.seq)) != (shown.ledger, shown.event):
        return None
    # 3. The index ends as its commit does, and git still holds that commit's whole history.
    if not _is_intact(repository, database.position.head or "", tip):
        return None
    # If the history was replaced by one that lacks the known tip, the index was built again from the start.
    earlier = known.seq + 1 if known and database.event_id(known.seq) == known.event else 0
    decisions = [] if snapshot.is_solo else self_decisions_in(database.every(Experiment), database.every(Revision))
    repairs = [
        Repair(event.seq, event.actor, event.data["commits"], event.data["reason"])
        for event in events_of_type(snapshot, "ledger.repaired")
    ]
    return Verified(tip.seq + 1, earlier, None, enrolments_in(database), decisions, repairs)


def _is_intact(repository: Repository, head: str, tip: Tip) -> bool:
    # A checkout or a borrower of objects may keep some of them in another folder, whose files would go unchecked.
    if not repository.is_bare or (repository.path / "objects/info/alternates").exists() or repository.git.is_shallow:
        return False
    with suppress(LedgerError, OSError), ThreadPoolExecutor(1) as pool:
        walk = pool.submit(is_whole, repository, head)  # It only waits for git, which can run while files are hashed.
        return (
            not broken_files(repository.path)
            and walk.result()
            and last_seq(repository, head) == tip.seq
            and hashlib.sha256(repository.file(head, f"{event_stem(tip.seq)}.json")).hexdigest() == tip.event
        )
    return False
