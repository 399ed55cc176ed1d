"""Writes a command's events, after whatever waits in the outbox. A result that cannot be written joins the outbox."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace

from ledger.engine.core import Engine
from ledger.engine.publisher import Call
from ledger.engine.reader import T
from ledger.errors import InputError, LedgerError, RuleError, UnavailableError
from ledger.storage import store
from ledger.sync.delivery import Delivery, append_group, append_queued, for_request, groups_of, queued_write
from ledger.sync.errors import PASSING_FAULTS, HostRefusedError, UnconfirmedPushError
from ledger.sync.outbox import Outbox, QueuedWrite, new_request
from ledger.sync.unconfirmed import UnconfirmedWrites, would_double

if TYPE_CHECKING:
    from ledger.engine.transaction import Transaction


_REUSE = " Repeat its `ledger try` or `ledger run`, which reuses it."


class _DryRunEndedError(Exception):
    """Unwinds a commit that was only made to see what it would hold."""


class Writer:
    """The engine's publisher for a ledger with no remote, and the base of the one for a ledger that has one."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.outbox = Outbox(engine.repository.path)
        self.unconfirmed = UnconfirmedWrites(engine)
        self.blocked: dict[str, HostRefusedError] = {}  # The host refused these subjects at the last delivery.
        self._waits = True
        self._why_waiting: set[str] = set()  # These notices stop being true once nothing waits.

    @property
    def url(self) -> str | None:
        return None

    @property
    def head(self) -> str | None:
        return self._engine.repository.head()

    def refresh(self) -> None:
        """There is nothing to fetch without a remote."""

    @contextmanager
    def fetching_once(self) -> Iterator[None]:
        """Of this thread's reads in the block, let only the first fetch. Writes always do."""
        yield

    def patiently(self, action: Callable[[], T]) -> T:
        """Run `action` again after each pause that a throttling host is given, within the remote's timeout."""
        return action()

    def write(self, action: Callable[[], T], call: Call | None, repairing: bool) -> T:
        request = new_request()
        try:
            if not repairing:
                self.deliver()
            if call and call.as_queued and self.blocked:
                self._check_not_blocked(action, request)
            return self._commit(action, request, call, repairing)
        except PASSING_FAULTS as fault:
            if call is None or call.as_queued is None:
                raise
            receipt = self._engine.reader.recovering(partial(self._enqueue, action, request, call, call.as_queued))
            if receipt is None:
                raise
            self._tell_why_queued(fault)
            return cast(T, receipt)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """The caller's block cannot be run again, so losing a push race is an error."""
        self.deliver()
        with self._engine.locked():
            self.patiently(partial(self._engine.reader.recovering, self._pull))
            with self._engine.commit(partial(self._publish, None, [None])):
                yield
            self.unconfirmed.acknowledge()

    def acknowledge(self) -> None:
        self.unconfirmed.acknowledge()

    def deliver_own(
        self, own: Sequence[QueuedWrite], along: Callable[[], None], unsaved: OSError | None, *, waits: bool
    ) -> dict[str, Delivery]:
        """Deliver the outbox, and return the outcomes by request. Any of `own` that has none still waits.

        `along` writes in the commit of the last one. `unsaved` is why one of them could not be put in the outbox.
        """
        engine, deliveries = self._engine, dict[str, Delivery]()
        if engine.is_in_batch:
            for queued in own:
                self.outbox.discard(queued.request)
                append = partial(append_queued, engine.transaction, queued, engine.tokens.keep)
                deliveries[queued.request] = engine.write(append)
            along()
            return deliveries
        try:
            engine.exclusively(partial(self._deliver_all, deliveries, own, along, waits=waits))
            if left := next((one for one in own if one.request not in deliveries), None):
                raise self.blocked[left.subject]
        except (LedgerError, OSError, sqlite3.Error) as fault:
            if unsaved is not None:
                message = f"The result could be neither recorded ({fault}) nor saved for later ({unsaved})."
                raise UnavailableError("write_failed", message, "Note its value, and free some disk space.") from None
            self._tell_why_queued(fault)
        return deliveries

    def dry_run(self, action: Callable[[], T]) -> T:
        """Return what a command would return by this copy's events and the queued ones, and record nothing."""

        def run() -> T:
            self._engine.reader.remote_fault = None
            return cast(T, self._dry_run(action, "", backdated=False)[0])

        return self._engine.exclusively(run)

    def deliver(self, *, waits: bool = True) -> list[Delivery]:
        """Write this key's queued writes in order. One that the rules or the host refuse blocks no other subject."""
        deliveries: dict[str, Delivery] = {}
        self._deliver_all(deliveries, (), None, waits=waits)
        return list(deliveries.values())

    def set_aside_blocked(self) -> list[Delivery]:
        """Stop offering the host what it refused at the last delivery. The files are kept."""
        given_up = []
        for queued in self.outbox.of_key(self._engine.signer.key) if self.blocked else ():
            if refusal := self.blocked.get(queued.subject):
                note = f"{refusal.message.rstrip('.')}. It is kept in {self.outbox.set_aside(queued)}"
                given_up.append(Delivery(queued.subject, "refused", None, note, refusal.code))
        self._take_back_waiting()
        return given_up

    def _deliver_all(
        self, done: dict[str, Delivery], own: Sequence[QueuedWrite], along: Callable[[], None] | None, *, waits: bool
    ) -> None:
        """Fill in `done`. `own` go last, even if another process has taken their files, so that each has an outcome."""
        self.blocked, ours = {}, {one.request for one in own}
        waiting = self.outbox.of_key(self._engine.signer.key) if self.outbox.paths() else []
        queue = [one for one in (*(one for one in waiting if one.request not in ours), *own) if one.request not in done]
        groups, refused, self._waits = groups_of(queue), dict[str, str](), waits
        try:
            while groups:
                if not (group := [one for one in groups.pop(0) if one.subject not in self.blocked]):
                    continue
                try:
                    deliveries = self._deliver(group, refused, None if groups else along)
                except HostRefusedError as refusal:
                    if len(group) > 1:  # The host may object to only one of them.
                        groups[:0] = [[one] for one in group]
                    else:
                        self.blocked[group[0].subject] = refusal
                        self._tell_waiting(f"A result for {group[0].subject} waits in the outbox. {refusal.message}")
                    continue
                for queued, delivery in zip(group, deliveries, strict=True):
                    done[queued.request] = delivery
                    if delivery.note and queued.request not in ours:
                        again = _REUSE * _is_late_run(queued, delivery)
                        self._notify(f"From the outbox, for {delivery.subject}: {delivery.note}{again}")
        finally:
            self._waits = True
        if not self.blocked:
            self._take_back_waiting()

    def _deliver(
        self, group: list[QueuedWrite], refused: dict[str, str], along: Callable[[], None] | None
    ) -> list[Delivery]:
        """Write a group as one commit, and take it out of the outbox. `refused` gains the subjects that were."""
        engine = self._engine

        def append() -> list[Delivery]:
            transaction = engine.transaction
            with store.writing(engine.repository.path):
                deliveries = append_group(transaction, group, refused, engine.tokens.keep)
            if along is not None:
                with for_request(transaction, new_request()):
                    along()
            return deliveries

        deliveries = self._commit(append, group[-1].request, None, False)
        for at, (queued, delivery) in enumerate(zip(group, deliveries, strict=True)):
            if delivery.outcome == "refused":
                refused[queued.subject] = delivery.code or ""
                with store.writing(engine.repository.path):
                    kept = self.outbox.set_aside(queued)
                deliveries[at] = replace(delivery, note=f"{delivery.note} It is kept in {kept}")
            self.outbox.discard(queued.request)
            self.unconfirmed.forget(queued.request)
        return deliveries

    def _commit(self, action: Callable[[], T], request: str, call: Call | None, repairing: bool) -> T:
        def attempt() -> T:
            with self._engine.locked():
                self._pull()
                if (earlier := self.unconfirmed.claim(call)) is not None:
                    return cast(T, earlier)
                results: list[T] = []
                with (
                    self._engine.commit(partial(self._publish, call, results), repairing) as transaction,
                    transaction.command(may_go_back=repairing),
                ):
                    transaction.request = request
                    results.append(action())
                self.unconfirmed.confirm()
                return results[0]

        return self._engine.reader.recovering(attempt)

    def _pull(self) -> None:
        """Bring in what others have written. The caller holds the lock."""

    def _push(self, parent: str | None, commit: str) -> None:
        """Make the commit count. Without a remote, that is moving the local branch."""
        self._engine.advance(parent, commit)

    def _publish(
        self, call: Call | None, results: list[Any], transaction: Transaction, parent: str | None, commit: str
    ) -> None:
        # The note comes first, as this process may be killed between the write and its receipt.
        if self.url is not None:
            self.unconfirmed.note(transaction, call, results[0])
        elif (
            call is not None
            and self._engine.holds_receipts
            and would_double(one.type for one, _ in transaction.added())
        ):
            with suppress(OSError):  # In a folder that several users share, the notes may be another user's.
                self.unconfirmed.note(transaction, call, results[0])
        try:
            self._push(parent, commit)
        except UnconfirmedPushError:
            self.unconfirmed.let_go()
            raise
        except LedgerError:
            self.unconfirmed.forget(transaction.request)
            raise

    def _check_not_blocked(self, action: Callable[[], object], request: str) -> None:
        """A verdict must not overtake the measurements that it rests on."""
        _, queued = self._engine.reader.recovering(partial(self._dry_run, action, request, backdated=False))
        if queued is not None and queued.subject in self.blocked:
            raise self.blocked[queued.subject]

    def _enqueue(
        self, action: Callable[[], object], request: str, call: Call, as_queued: Callable[[Any], object]
    ) -> object | None:
        """Put a command's events in the outbox, if they may be queued and are valid as far as this copy knows."""
        with self._engine.locked():
            self._engine.reader.remote_fault = None
            if (earlier := self.unconfirmed.claim(call)) is not None:
                return earlier
            try:
                receipt, queued = self._dry_run(action, request, backdated=False)
            except RuleError as refusal:
                if refusal.code != "lease_expired":
                    raise
                receipt, queued = self._dry_run(action, request, backdated=True)  # Delivery will salvage it.
            if queued is None:
                return None
            with store.writing(self._engine.repository.path):
                self.outbox.put(queued)
                self.unconfirmed.forget(request)
        return as_queued(receipt)

    def _dry_run(
        self, action: Callable[[], object], request: str, *, backdated: bool
    ) -> tuple[object, QueuedWrite | None]:
        """Run a command on top of the queued writes, and record nothing."""
        with (
            suppress(_DryRunEndedError),
            self._engine.commit(_never_published) as transaction,
            transaction.dry_run(backdated=backdated),
        ):
            after = transaction.snapshot.tip.seq
            for waiting in self.outbox.of_key(transaction.signer.key):
                if waiting.opening is None:  # The ids that a queued try would get here may go to someone else.
                    with suppress(RuleError, InputError), transaction.undoable():
                        append_queued(transaction, waiting, lambda token: None)
            start = len(transaction.seqs)
            outcome = action(), queued_write(transaction, start, request, after)
            raise _DryRunEndedError
        return outcome

    def _tell_why_queued(self, fault: Exception) -> None:
        if not isinstance(fault, HostRefusedError) or fault not in self.blocked.values():
            hint = (
                f" {fault.hint}" if isinstance(fault, LedgerError) and not isinstance(fault, UnavailableError) else ""
            )
            self._tell_waiting(f"A result waits in the outbox. {fault}{hint}")

    def _tell_waiting(self, notice: str) -> None:
        self._why_waiting.add(notice)
        self._notify(notice)

    def _take_back_waiting(self) -> None:
        self._engine.notices[:] = [one for one in self._engine.notices if one not in self._why_waiting]
        self._why_waiting.clear()

    def _notify(self, notice: str) -> None:
        if notice not in self._engine.notices:
            self._engine.notices.append(notice)


def _is_late_run(queued: QueuedWrite, delivery: Delivery) -> bool:
    return delivery.outcome == "salvaged" and delivery.code is not None and bool(queued.events[0][1].get("fingerprint"))


def _never_published(transaction: Transaction, parent: str | None, commit: str) -> None:
    raise AssertionError("a dry run ends before its commit")


def writer_of(engine: Engine) -> Writer:
    """The engine's publisher, with the parts that only this package needs."""
    return cast(Writer, engine.publisher)
