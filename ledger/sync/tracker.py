"""Follows the remote's branch. Only what the remote has accepted, and this copy has verified, reaches the local one."""

import shlex
import time

from ledger.engine.clock import clock
from ledger.engine.reader import Reader
from ledger.errors import DivergedError, UnavailableError, VerificationError
from ledger.events.times import seconds_between
from ledger.index.database import Database
from ledger.queries.redactions.files import RedactedFile
from ledger.queries.status import RemoteState
from ledger.rules.records import ONLY, Purgeable, Tip
from ledger.rules.state import require
from ledger.storage import store
from ledger.storage.opening import DamagedCopyError
from ledger.storage.remote import REPLACED_BRANCH, Remote, ThrottledError, UnreachableError
from ledger.sync.backoff import Backoff
from ledger.sync.errors import HostRefusedError, PushRaceError, UnconfirmedPushError
from ledger.sync.outbox import Outbox

REWOUND = "remote_rewound"
FORKED = "remote_forked"
SUBSTITUTED = "remote_substituted"
UNPURGED = "remote_unpurged"
_REWOUND_HINT = (
    "Ask who did it, since a host is sometimes rewound to remove a secret. To accept it: ledger sync --follow\n"
    "Only if it was an accident, leave out --follow. That publishes the missing events again."
)
_LOCK_SECONDS = 3.0  # A read waits this long for a writer, and then settles for the local copy.
_QUIET_SECONDS = 60.0  # Reads leave a remote that did not answer alone for this long.
_SENDS = 3


class RemoteTracker:
    def __init__(self, reader: Reader, url: str) -> None:
        self.remote = Remote(reader.repository, url)
        self.head: str | None = None  # The remote's last commit, valid or not, as of the last fetch.
        self._reader = reader
        self._repository = reader.repository
        self._backoff = Backoff(reader.repository.path, self.remote.url)
        self._problem: str | None = None
        self._quiet_until = 0.0
        self._has_diverged = False

    def state(self) -> RemoteState:
        synced = self._reader.local.synced()
        age = None if synced is None else max(0, round(seconds_between(synced, clock())))
        waiting = len(Outbox(self._repository.path).paths())
        is_stale = self._problem is not None
        return RemoteState(self.remote.url, is_stale, self._problem, synced, age, waiting, self._has_diverged)

    def refresh(self) -> None:
        """Fetch before a read, which goes ahead whatever happens here."""
        if time.monotonic() < self._quiet_until:
            return
        try:
            with store.writing(self._repository.path), self._reader.lock(_LOCK_SECONDS):
                self.pull(for_reading=True)
        except (UnavailableError, VerificationError) as error:
            self._problem = error.message

    def pull(self, *, for_reading: bool = False) -> None:
        """Fetch and verify, under the lock. A diverged remote raises; a bad commit on it becomes the reader's fault."""
        reader = self._reader
        reader.remote_fault = None
        database = reader.current()
        if isinstance(reader.fault, DivergedError | DamagedCopyError):
            raise reader.fault
        self._fetch(for_reading)
        valid = database.position.head
        if self.head != valid and (divergence := self._divergence(database)) and not self._follow_purge(database):
            reader.remote_fault, self._problem, self._has_diverged = divergence, divergence.message, True
            raise divergence
        self._adopt(database)

    def follow(self) -> str:
        """Take the fetched history in place of this copy's. Return the ref that keeps the latter."""
        database = self._reader.current()
        kept = store.keep_abandoned(self._repository, database.position.head or "")
        self._reader.remote_fault = self._problem = None
        self._adopt(database)
        return kept

    def put_back(self, database: Database) -> list[RedactedFile]:
        """Return the files that this copy has erased, and that the remote holds among the same events."""
        from ledger.engine.purges import erased_files, last_seq, path_of, share_event

        repository, theirs = self._repository, self.head or ""
        held = [one for one in erased_files(repository, database) if repository.blob_id(theirs, path_of(one))]
        last = min(require(database, Tip, ONLY).seq, last_seq(repository, theirs))
        return held if share_event(repository, database.position.head or "", theirs, last) else []

    def take_later_events(self) -> None:
        """If the remote was written to after purged files were put back there, take its history to purge that."""
        from ledger.engine.catch_up import catch_up
        from ledger.engine.purges import share_event
        from ledger.sync.following import replace_branch

        database, theirs = self._reader.current(), self.head or ""
        if share_event(self._repository, database.position.head or "", theirs, require(database, Tip, ONLY).seq):
            with database.transaction(write=True):
                if fault := catch_up(database, self._repository, theirs, self._reader.progress):
                    raise fault
                replace_branch(self._reader, theirs)

    def push(self, commit: str, *, replacing: bool = False) -> None:
        """Return once the remote has the commit. Only an UnconfirmedPushError leaves in doubt whether it has.

        With `replacing`, the commit takes the place of the history that was last fetched.
        """
        from ledger.storage.history import commits_since

        before, in_doubt = self.head, False
        for _ in range(_SENDS):  # Sending the same commit again cannot double it.
            pushed = self.remote.push(commit, before if replacing else None)
            if pushed.outcome == "accepted":
                self.head = commit
                self._backoff.clear()
                return
            if pushed.outcome == "throttled":
                throttled = self._backoff.throttled(pushed.detail)
                raise UnconfirmedPushError(self.remote.url, throttled.message) if in_doubt else throttled
            if pushed.outcome == "lost_race" and not in_doubt:
                raise PushRaceError
            in_doubt = in_doubt or pushed.outcome == "unclear"
            try:
                self._fetch()
            except UnreachableError as error:
                if in_doubt:
                    raise UnconfirmedPushError(self.remote.url, error.message) from None
                raise
            if self.head != before:
                if self.head and any(one.id == commit for one in commits_since(self._repository, self.head, before)[0]):
                    return
                raise PushRaceError
            if not in_doubt and "declined" in pushed.detail:
                break
        if in_doubt:
            raise UnconfirmedPushError(self.remote.url, pushed.detail)
        if pushed.outcome == "unsent":
            raise UnreachableError(self.remote.url, f"it can be read, but not pushed to: {pushed.detail}")
        raise HostRefusedError(self.remote.url, pushed.detail)

    def _fetch(self, for_reading: bool = False) -> None:
        try:
            self._backoff.check()  # Every push follows a fetch, so this holds pushes back too.
            try:
                self.head = self.remote.fetch(for_reading=for_reading)
            except ThrottledError as error:
                raise self._backoff.throttled(error.detail) from None
        except UnreachableError as error:
            self._problem = error.message
            self._quiet_until = time.monotonic() + _QUIET_SECONDS if error.silent else 0.0
            raise
        self._problem, self._quiet_until = None, 0.0

    def _follow_purge(self, database: Database) -> bool:
        from ledger.engine.purges import may_be_purge
        from ledger.storage.history import commits_since
        from ledger.sync.following import adopt_purge

        if self.head is None:
            return False
        theirs, _ = commits_since(self._repository, self.head, None)
        return may_be_purge(self._repository, database, theirs) and adopt_purge(self._reader, database, self.head)

    def _adopt(self, database: Database) -> None:
        reader, repository = self._reader, self._repository
        fault, self._has_diverged = None, False
        if self.head is not None and self.head != database.position.head:
            from ledger.engine.catch_up import catch_up

            fault = catch_up(database, repository, self.head, reader.progress)
        valid, local = database.position.head, repository.head()
        if valid is not None and valid != local:
            with store.writing(repository.path):
                store.move_branch(repository, local, valid)
            reader.local.set_verified(valid)
            store.consolidate(repository)
        if fault is not None:
            message = f"{fault.message} It was pushed to {self.remote.url}, and this copy has not taken it."
            reader.remote_fault = VerificationError(fault.seq, fault.code, message, fault.hint)
        reader.local.set_synced(clock())
        if database.get(Purgeable, ONLY):
            from ledger.sync.scrubbing import scrub_if_due

            try:
                scrub_if_due(reader, database)
            except UnavailableError as error:  # The next fetch tries again, and this one may carry a result.
                reader.notices.append(f"This copy may still store purged files. {error.message}")

    def _divergence(self, database: Database) -> DivergedError | None:
        from ledger.storage.history import commits_since, estimated_events

        repository, url, valid = self._repository, self.remote.url, database.position.head or ""
        if self.head is None:
            hint = "Find out why before you sync, since that pushes everything back, and it may have held a secret."
            return DivergedError(0, REWOUND, f"The remote {url} has no ledger branch.", hint)
        theirs, continues = commits_since(repository, self.head, valid)
        if continues:
            return None
        ours, _ = commits_since(repository, valid, None)
        shared = [mine for mine, other in zip(ours, theirs, strict=False) if mine.id == other.id]
        if not shared:
            return DivergedError(
                0,
                SUBSTITUTED,
                f"The remote {url} holds another ledger: it shares no history with this copy.",
                "If the address is wrong: ledger remote URL. To use that ledger, clone it into another folder. "
                "Only if it was replaced, put this one back, keeping the other as a branch:\n"
                f"{self.reset_command(valid)}",
            )
        seq = estimated_events(repository, shared[-1].tree)
        if put_back := self.put_back(database):
            self._reader.local.set_scrubbed(0)  # The fetch has brought those files here too.
            example = f"{put_back[0].name} of event {put_back[0].seq}"
            message = f"The remote {url} holds files again that were purged, such as {example}."
            return DivergedError(seq, UNPURGED, message, "An administrator erases them again: ledger purge")
        if len(shared) == len(theirs):
            message = f"The remote {url} was rewound: it lacks event {seq} and later, which this copy has verified."
            return DivergedError(seq, REWOUND, message, _REWOUND_HINT)
        return DivergedError(
            seq,
            FORKED,
            f"The remote {url} has forked: from event {seq} on, it differs from what this copy has verified.",
            "Agree with your team which history stands. To take the remote's, keeping this one under a ref: "
            "ledger sync --follow\nOnly if nothing was removed on purpose, such as a secret, put this one back on the "
            "host, keeping the other as a branch:\n"
            f"{self.reset_command(valid)}",
        )

    def reset_command(self, commit: str) -> str:
        """Return a forced push for a person to run. It keeps what it replaces as a branch."""
        folder, ref = self._repository.path, self._repository.ref
        lease = f"--force-with-lease={ref}:{self.head}"
        moves = [f"{self.head}:refs/heads/{REPLACED_BRANCH}{self.head or '':.12}", f"{commit}:{ref}"]
        return shlex.join(["git", f"--git-dir={folder}", "push", "--atomic", lease, self.remote.url, *moves])
