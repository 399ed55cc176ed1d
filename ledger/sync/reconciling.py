"""Brings a copy and its remote to one head, mending a branch that was rewound on either side."""

from shlex import quote

from ledger.engine.core import Engine
from ledger.errors import DivergedError, InputError, RuleError
from ledger.queries.snapshot import View
from ledger.rules.records import ONLY, Tip
from ledger.rules.state import require
from ledger.storage import store
from ledger.storage.history import commits_since
from ledger.storage.urls import checked_url
from ledger.sync.delivery import Delivery
from ledger.sync.errors import PushRaceError
from ledger.sync.outbox import Outbox
from ledger.sync.remote_writer import tracker_of
from ledger.sync.restoring import restore
from ledger.sync.tracker import FORKED, REWOUND, SUBSTITUTED, RemoteTracker
from ledger.sync.unconfirmed import Recovered
from ledger.sync.writer import writer_of

CREDENTIALS_DROPPED = "The login in the URL was used once and not kept. Give it to a git credential helper."


class Synced(View, frozen=True):
    remote: str | None
    events: int
    head: str
    fetched: int  # This and `pushed` count events.
    pushed: int
    restored: bool  # The local branch had been reset or the copy was damaged, and it was put back.
    abandoned: str | None  # The ref that keeps what `follow` left behind.
    delivered: list[Delivery]
    recovered: list[Recovered]
    outbox: int  # The writes that still wait, for other keys.


def set_remote(engine: Engine, url: str) -> Synced:
    """The address is kept only once it has answered, with this ledger or with none."""
    url = checked_url(url)
    tracker = RemoteTracker(engine.reader, url)
    with engine.locked():
        restored = restore(engine, url, accept_loss=False)
        before = _tip(engine).seq
        try:
            pushed, _ = _reconcile(engine, tracker, follow=False, warn=False)
        except DivergedError as error:
            if error.code == FORKED:  # Without the address, `sync --follow` would have nothing to follow.
                engine.reader.local.set_remote(tracker.remote.url)
            if error.code == SUBSTITUTED:  # This copy has never known that address, so it has nothing to put back.
                hint = "Give the address of an empty repository. To use that ledger: ledger clone URL --ledger DIR"
                raise DivergedError(error.seq, error.code, error.message, hint) from None
            raise
        finally:
            engine.reader.remote_fault = None
        engine.reader.local.set_remote(tracker.remote.url)
    if tracker.remote.url != url:
        engine.notices.append(CREDENTIALS_DROPPED)
    return _report(engine, tracker, _tip(engine).seq - before, pushed, restored, None, [])


def remove_remote(engine: Engine) -> None:
    with engine.locked():
        if Outbox(engine.repository.path).paths():
            hint = "Deliver them first: ledger sync. If the remote is gone, name a new one: ledger remote URL"
            raise RuleError("outbox_waiting", "Results are waiting in the outbox.", hint)
        engine.reader.local.set_remote(None)


def sync(engine: Engine, follow: bool, set_aside: bool = False) -> Synced:
    writer, tracker = writer_of(engine), tracker_of(engine)
    fetched = pushed = 0
    with engine.locked():
        was_damaged = restore(engine, engine.reader.local.remote(), accept_loss=follow)
        restored, abandoned = _mend_branch(engine, follow and tracker is None)
        restored = restored or was_damaged
        if tracker is not None:
            before = _tip(engine).seq
            pushed, left = writer.patiently(lambda: _reconcile(engine, tracker, follow=follow, warn=True))
            fetched, abandoned = max(0, _tip(engine).seq - before), left or abandoned
            if engine.reader.fault is not None:
                raise engine.reader.fault
        elif not (restored or abandoned or writer.outbox.paths()):
            raise InputError("no_remote", "This ledger has no remote.", "Set one: ledger remote URL")
    delivered = writer.deliver() if engine.key_path.exists() else []
    if set_aside:
        delivered += writer.set_aside_blocked()
    elif refusal := next(iter(writer.blocked.values()), None):
        hint = "Try again when the host is well. If it will never take this result: ledger sync --set-aside"
        raise RuleError(refusal.code, refusal.message, hint)
    return _report(engine, tracker, fetched, pushed, restored, abandoned, delivered)


def _mend_branch(engine: Engine, follow: bool) -> tuple[bool, str | None]:
    """Undo a reset of the local branch or, to follow it, forget what it lost. What is left behind gets a ref."""
    reader, repository = engine.reader, engine.repository
    reader.remote_fault = None
    valid = reader.current().position.head or ""
    if not isinstance(reader.fault, DivergedError):
        return False, None
    head, verified = repository.head() or "", reader.local.verified() or ""
    is_stored = verified in repository.git
    if follow or (not is_stored and engine.has_remote):
        kept = store.keep_abandoned(repository, verified) if is_stored else None
        reader.local.set_verified(valid)
        return kept is None, kept
    if not is_stored:
        hint = "Restore the folder from a backup, or accept the branch as it is: ledger sync --follow"
        raise DivergedError(reader.fault.seq, reader.fault.code, f"The verified commit {verified} is gone.", hint)
    kept = None if commits_since(repository, verified, head)[1] else store.keep_abandoned(repository, head)
    with store.writing(repository.path):
        store.move_branch(repository, head, verified)
    return True, kept


def _reconcile(engine: Engine, tracker: RemoteTracker, *, follow: bool, warn: bool) -> tuple[int, str | None]:
    """Return how many events were pushed, and the ref of any that were abandoned."""
    while True:
        try:
            tracker.pull()
        except DivergedError as error:
            if follow and error.code in (FORKED, REWOUND) and tracker.head is not None:
                return 0, tracker.follow()
            if error.code != REWOUND:
                raise
            try:
                _push_back(engine, tracker, error)
            except PushRaceError:
                continue  # The remote has moved, so look again.
            if warn:
                engine.notices.append(f"{error.message} The missing events were pushed back. Find out who reset it.")
            tracker.pull()
            return _tip(engine).seq + 1 - error.seq, None
        return 0, None


def _push_back(engine: Engine, tracker: RemoteTracker, rewound: DivergedError) -> None:
    try:
        tracker.push(engine.reader.current().position.head or "")
    except RuleError as refusal:
        if tracker.head is None:
            raise
        hint = (
            "A guarded host takes no old events by push. Bring this copy's folder to the host, and run there:\n"
            f"git fetch {quote(str(engine.repository.path))} ledger:ledger"
        )
        raise RuleError(refusal.code, f"{rewound.message} {refusal.message}", hint) from None


def _tip(engine: Engine) -> Tip:
    database = engine.reader.current()
    with database.transaction():
        return require(database, Tip, ONLY)


def _report(
    engine: Engine,
    tracker: RemoteTracker | None,
    fetched: int,
    pushed: int,
    restored: bool,
    abandoned: str | None,
    delivered: list[Delivery],
) -> Synced:
    with engine.locked():
        tip, recovered = _tip(engine), writer_of(engine).unconfirmed.recovered()
    url, waiting = tracker.remote.url if tracker else None, len(Outbox(engine.repository.path).paths())
    return Synced(url, tip.seq + 1, tip.event, fetched, pushed, restored, abandoned, delivered, recovered, waiting)
