"""Turns a command's events into a queued write, and a queued write back into events."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

from ledger.errors import InputError, RuleError
from ledger.events.formats import LATEST
from ledger.events.times import later
from ledger.queries.snapshot import Snapshot, View
from ledger.rules.records import Experiment, Hypothesis, Lease
from ledger.rules.state import next_id, setting
from ledger.rules.studies.runs import claim_of, design_of
from ledger.storage.tokens import new_token, token_hash
from ledger.sync.outbox import Opening, QueuedEvent, QueuedWrite, queueing_of

if TYPE_CHECKING:
    from ledger.engine.transaction import Transaction

KeepToken = Callable[[str], None]

_GROUP_WRITES = 200
_GROUP_BYTES = 16 << 20  # With these limits, the outbox of a long outage still goes in pushes of a modest size.


class Delivery(View, frozen=True):
    """What became of one write from the outbox."""

    subject: str  # An experiment, a study, a trace's lease or a baseline's objective.
    outcome: Literal["recorded", "salvaged", "refused"]
    seq: int | None
    note: str = ""
    code: str | None = None  # The code of the rule that refused it, or of the lease's end if it was salvaged.


def queued_write(transaction: Transaction, start: int, request: str, after: int) -> QueuedWrite | None:
    """Pack the transaction's events from the `start`th on. None if any has a type that cannot be queued."""
    events = [(event.type, event.envelope.data, files) for event, files in transaction.added(start)]
    if not events or any(LATEST.types[event_type].queueing is None for event_type, _, _ in events):
        return None
    lease = _lease(transaction.snapshot, events[0])
    return QueuedWrite(request, transaction.signer.key, after, lease.token_sha256 if lease else None, events)


def groups_of(queue: Sequence[QueuedWrite]) -> list[list[QueuedWrite]]:
    """Divide the writes, in order, into those that share a commit."""
    groups: list[list[QueuedWrite]] = []
    total = 0
    for queued in queue:
        size = sum(len(content) for _, _, files in queued.events for content in files.values())
        if not groups or len(groups[-1]) == _GROUP_WRITES or total + size > _GROUP_BYTES:
            groups.append([])
            total = 0
        groups[-1].append(queued)
        total += size
    return groups


@contextmanager
def for_request(transaction: Transaction, request: str) -> Iterator[None]:
    """Sign the block's events with their own request, by which they are found again whatever commit holds them."""
    before, transaction.request = transaction.request, request
    try:
        yield
    finally:
        transaction.request = before


def append_group(
    transaction: Transaction, group: Sequence[QueuedWrite], refused: Mapping[str, str], keep_token: KeepToken
) -> list[Delivery]:
    """Append each write that the rules allow. `refused` has the code for each subject that has lost a write already."""
    deliveries, refused = [], dict(refused)
    for queued in group:
        try:
            if queued.subject in refused and queued.events[-1][1].get("automatic"):
                raise RuleError(refused[queued.subject], "The verdict rests on a run that was refused.", "")
            with for_request(transaction, queued.request), transaction.undoable():
                deliveries.append(append_queued(transaction, queued, keep_token))
        except (RuleError, InputError) as error:
            if error.code == "signing_failed":
                raise
            refused[queued.subject] = error.code
            deliveries.append(Delivery(queued.subject, "refused", None, error.message, error.code))
    return deliveries


def append_queued(transaction: Transaction, queued: QueuedWrite, keep_token: KeepToken) -> Delivery:
    """Append the queued events, unless an earlier attempt got them there."""
    with transaction.delivering():
        return _append_once(transaction, queued, keep_token)


def _append_once(transaction: Transaction, queued: QueuedWrite, keep_token: KeepToken) -> Delivery:
    if found := transaction.database.last_of_request(queued.request, queued.after):
        outcome: Literal["recorded", "salvaged"] = "salvaged" if found.type == "measurement.salvaged" else "recorded"
        return Delivery(found.data.get("experiment") or queued.subject, outcome, found.seq)
    if queued.opening is not None:
        return _append_to_try(transaction, queued, queued.opening, keep_token)
    lease = _lease(transaction.snapshot, queued.events[0])
    if lease is not None and queued.lease not in (None, lease.token_sha256):
        raise RuleError("wrong_lease", f"{queued.subject} is another experiment in this history.", "Measure it again.")
    return _append_under(transaction, lease, queued.subject, queued.events)


def _lease(snapshot: Snapshot, event: QueuedEvent) -> Lease | None:
    event_type, data, _ = event
    if (field := queueing_of(event_type).lease) is None:
        return None
    return snapshot.require(
        Lease, snapshot.require(Experiment, data[field]).lease if field == "experiment" else data[field]
    )


def _append_under(transaction: Transaction, lease: Lease | None, subject: str, events: list[QueuedEvent]) -> Delivery:
    note, code = "", None
    for event_type, data, files in events:
        if lease is None or lease.status == "active":
            transaction.append(event_type, data, files)
        elif late := queueing_of(event_type).late:
            late_type, late_data = late(data)
            transaction.append(late_type, dict(late_data), files)
            note = f"{lease.id} has ended ({lease.status}), so this is kept as salvaged and gives no standing."
            code = "lease_expired" if lease.status == "expired" else "lease_ended"
        elif event_type == "study.measured" and lease.status == "expired":
            transaction.append(event_type, {**data, "lease": _lease_configuration_again(transaction, lease)}, files)
        else:
            transaction.append(event_type, data, files)
    return Delivery(subject, "salvaged" if note else "recorded", transaction.seqs[-1], note, code)


def _longest_lease(transaction: Transaction) -> tuple[dict[str, str], str]:
    """The terms of the next lease, and its token."""
    snapshot = transaction.snapshot
    token = new_token(name := next_id(snapshot.state, "L"))
    expires = later(snapshot.now, int(setting(snapshot.state, "work.max_lease")))
    return {"lease": name, "token_sha256": token_hash(token), "expires": expires}, token


def _lease_configuration_again(transaction: Transaction, ended: Lease) -> str:
    """A study has no salvaged runs. The rules refuse this if its budget has gone to others meanwhile."""
    claim = claim_of(transaction.snapshot.state, ended.id)
    configuration = design_of(transaction.snapshot.state, claim.study).configuration(claim.point)
    terms, _ = _longest_lease(transaction)
    transaction.append("study.leased", {"study": claim.study, "configuration": configuration, **terms})
    return terms["lease"]


def _append_to_try(transaction: Transaction, queued: QueuedWrite, opening: Opening, keep_token: KeepToken) -> Delivery:
    if queued.request == opening.request:
        return _open_try(transaction, opening, queued.events[0], keep_token)
    opened = transaction.database.last_of_request(opening.request, opening.after)
    if opened is not None and opened.type == "lease.granted":
        name = opened.data["experiment"]
        events = [(event_type, {**data, "experiment": name}, files) for event_type, data, files in queued.events]
        return _append_under(transaction, transaction.snapshot.require(Lease, opened.data["lease"]), name, events)
    # With no experiment, runs are kept as baselines. Those need no lease, and a later try of this code reuses them.
    pinned = {"objective": opening.objective, "objective_revision": opening.objective_revision}
    for event_type, data, files in queued.events:
        is_run = event_type == "measurement.recorded"
        own = {**data, "note": opening.title} if is_run else {"note": _verdict_in_words(data)}
        transaction.append("baseline.recorded", {**own, **pinned}, files)
    note = "It has no experiment, so this is kept as a baseline and gives no standing."
    return Delivery(queued.subject, "salvaged", transaction.seqs[-1], note)


def _verdict_in_words(attestation: dict[str, Any]) -> str:
    return f"Attested as {attestation['verdict']}, with no experiment to attest: {attestation['reason']:.10000}"


def _open_try(transaction: Transaction, opening: Opening, proposal: QueuedEvent, keep_token: KeepToken) -> Delivery:
    """Propose the change and lease it. A hold, a review gate or a changed objective leaves it merely proposed."""
    name = next_id(transaction.snapshot.state, "H")
    event_type, data, files = proposal
    transaction.append(event_type, {**data, "hypothesis": name}, files)
    cause = "The objective has changed."
    if transaction.snapshot.objective(opening.objective).revision == opening.objective_revision:
        terms, token = _longest_lease(transaction)
        experiment, revision = (
            next_id(transaction.snapshot.state, "X"),
            transaction.snapshot.require(Hypothesis, name).latest,
        )
        work = {"role": "experimenter", "subjects": [revision], "objective_revision": opening.objective_revision}
        try:
            transaction.append("lease.granted", {**terms, **work, "experiment": experiment})
        except RuleError as refusal:
            cause = refusal.message
        else:
            keep_token(token)
            return Delivery(
                experiment, "recorded", transaction.seqs[-1], f'"{opening.title:.80}" is now {experiment}, for {name}.'
            )
    note = f'"{opening.title:.80}" is now {name}, but has no experiment. {cause} To give it one: ledger run {name}'
    return Delivery(name, "recorded", transaction.seqs[-1], note)
