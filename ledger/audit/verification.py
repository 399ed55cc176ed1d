"""Replays a whole ledger from git. It needs no key, reads no index and writes nothing."""

import math
import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

from msgspec import field
from msgspec.structs import replace

from ledger.engine.purges import was_purged
from ledger.engine.reader import Progress, reset_branch_error
from ledger.errors import VerificationError
from ledger.events.event import Event
from ledger.events.keys import key_fingerprint
from ledger.events.terms import HIDDEN, ActorKind, Role
from ledger.queries.snapshot import View
from ledger.queries.status import Fault
from ledger.rules.actors import all_actors
from ledger.rules.records import ONLY, Experiment, Revision, Tip
from ledger.rules.state import CompactState, State
from ledger.rules.suspicion import suspect_enroller
from ledger.storage.bundles import is_bundle, unbundled
from ledger.storage.history import commits_since, estimated_events
from ledger.storage.local_state import LocalState
from ledger.storage.places import StrPath
from ledger.storage.read_ceiling import ReadCeiling
from ledger.storage.repository import Repository
from ledger.storage.urls import is_url
from ledger.storage.workers import Workers
from ledger.trust.checkpoint import Checkpoint
from ledger.trust.commits import Commit
from ledger.trust.layout import attachment_path


class Enrolment(View, frozen=True):
    """One key that was installed for an actor.

    Attributes:
        seq: The event that installed it.
        by: Who signed that event: an administrator, or the actor replacing their own key.
        roles: The actor's roles as they are now.
        key: The public key.
        compromised: Whether this key may have been misused.
        suspect: Whether the administrator who vouched for the actor did so with a compromised key.
    """

    seq: int
    actor: str
    by: str
    fingerprint: str
    kind: ActorKind
    roles: tuple[Role, ...]
    revoked: bool
    compromised_since: int | None
    key: str = ""
    compromised: bool = False
    suspect: bool = False


class SelfDecision(View, frozen=True):
    """A decision that an administrator made on their own hypothesis or result."""

    seq: int
    actor: str
    subject: str


class Repair(View, frozen=True):
    """A repair, with the bad commits that it set aside."""

    seq: int
    actor: str
    commits: list[str]
    reason: str


class WithdrawnFile(View, frozen=True):
    """A redacted file of the event `seq`. `erased` says whether a purge has taken it off the branch."""

    seq: int
    name: str
    erased: bool


class Redaction(View, frozen=True):
    """A redaction, with the files that it withdrew or the events whose text it hid."""

    seq: int
    actor: str
    files: list[WithdrawnFile]
    texts: list[int]
    reason: str


class _Exceptions:
    """Collects the repairs and redactions of a history, which an auditor has to see."""

    def __init__(self) -> None:
        self.repairs: list[Repair] = []
        self.redactions: list[Redaction] = []
        self.gaps: set[tuple[int, str | None]] = set()

    def add(self, event: Event) -> None:
        seq, actor, data = event.seq, event.actor, event.data
        if event.type == "ledger.repaired":
            self.repairs.append(Repair(seq, actor, data.commits, data.reason))
        elif event.type == "file.redacted":
            files = [WithdrawnFile(one.seq, one.name, (one.seq, one.name) in self.gaps) for one in data.attachments]
            self.redactions.append(Redaction(seq, actor, files, [], data.reason))
        else:
            hidden = set(data.events)
            self.repairs = [replace(one, reason=HIDDEN) if one.seq in hidden else one for one in self.repairs]
            self.redactions = [replace(one, reason=HIDDEN) if one.seq in hidden else one for one in self.redactions]
            self.redactions.append(Redaction(seq, actor, [], data.events, data.reason))


class Audit(View, frozen=True):
    """What `verify` found. If there is a fault, the other fields describe the valid commits before it.

    Attributes:
        ok: Whether the whole ledger is valid.
        fault: The first faulty event, and the rule that it breaks.
        ledger: The ledger's id.
        events: How many events are valid.
        head: The id of the last valid event.
        state: A hash of the replayed state, which can be compared between copies that run the same release.
        checkpoint_given: Whether the history was also checked against a checkpoint.
        checkpoint: A checkpoint of the last valid event, to keep for next time.
        format: The format in force after the last valid event.
    """

    ok: bool
    fault: Fault | None
    ledger: str | None
    events: int
    head: str | None
    state: str
    founder: str | None
    founder_fingerprint: str | None
    enrolments: list[Enrolment]
    self_decisions: list[SelfDecision]
    repairs: list[Repair]
    checkpoint_given: bool
    checkpoint: str | None
    format: int | None
    redactions: list[Redaction] = field(default_factory=list)


def verify(
    path: StrPath | None = None,
    *,
    checkpoint: str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Replay a whole ledger, and check every commit, signature and rule. It needs no key, and writes nothing.

    A copy that no longer holds a commit that it once verified fails too, with `branch_rewound`.

    Args:
        path: The ledger's folder, any clone of it, a bundle file or a git URL. By default, the ledger of the repository
            around the current folder.
        checkpoint: A line from `Ledger.checkpoint`. The history up to that event must then be the same.
        jobs: How many processes check signatures. By default, it depends on the ledger's size and the machine's cores.
        progress: Called with the events done and their total.

    Returns:
        What was found. A faulty ledger is reported here, with `ok` false, and does not raise.

    Raises:
        InputError: `no_repository` or `no_ledger` if there is no ledger there. `bad_checkpoint` if the line is
            malformed.
        UnavailableError: `remote_unreachable` for a URL.

    Example:
        audit = verify()
        print(audit.events if audit.ok else audit.fault)
    """
    pinned = None if checkpoint is None else Checkpoint.parse(checkpoint)
    state, exceptions = CompactState(), _Exceptions()
    try:
        with _open_for_reading(path) as repository:
            _replay(repository, state, exceptions, pinned, jobs, progress)
    except VerificationError as error:
        return _report(state, exceptions, pinned, Fault.of(error))
    return _report(state, exceptions, pinned, None)


def _open_for_reading(path: StrPath | None) -> AbstractContextManager[Repository]:
    if isinstance(path, str) and is_url(path):
        from ledger.sync.cloning import temporary_copy

        return temporary_copy(path)
    if path is not None and is_bundle(path):
        return unbundled(path)
    repository = Repository.find(path)
    if path is not None and threading.active_count() == 1:  # The ceiling would bind the caller's other threads too.
        repository.ceiling = ReadCeiling.if_possible()
    return nullcontext(repository)


def _replay(
    repository: Repository,
    state: CompactState,
    exceptions: _Exceptions,
    pinned: Checkpoint | None,
    jobs: int | None,
    progress: Progress | None,
) -> None:
    # Writers move the branch first and note it second, so the note must be read first.
    verified = LocalState(repository.path).verified() if repository.is_bare else None
    with Workers(repository, jobs) as workers:

        def start_workers(head: Commit) -> None:
            workers.start()
            if progress:
                progress(0, estimated_events(repository, head.tree))

        commits, _ = commits_since(repository, repository.head() or "", None, start_workers)
        total, done = estimated_events(repository, commits[-1].tree), 0
        history = workers.read(None, commits)
        from ledger.trust.replay import replay  # Imported here, so that pydantic loads while the workers start.

        for _, steps, changes, gaps in replay(state, repository, None, commits, history):
            exceptions.gaps.update(gaps)
            for event, _ in steps:
                if pinned is not None:
                    pinned.check_event(event.seq, event.id)
                if event.type in ("ledger.repaired", "file.redacted", "text.redacted"):
                    exceptions.add(event)
            state.save(changes)
            done += len(steps)
            if progress:
                progress(done, total)
    if pinned is not None:
        pinned.check_length(done)
    if verified is not None and not any(commits[-back].id == verified for back in range(1, len(commits) + 1)):
        erased = (attachment_path(seq, name) for seq, name in exceptions.gaps if name)
        if not was_purged(repository, verified, commits[-1].id, erased):
            raise reset_branch_error(done, verified)


def enrolments_in(state: State) -> list[Enrolment]:
    """List every key that was installed, oldest first."""
    enrolments = [
        Enrolment(
            seq=one.seq,
            actor=actor.id,
            by=one.by,
            fingerprint=key_fingerprint(one.key),
            kind=actor.kind,
            roles=actor.roles,
            revoked=actor.revoked is not None,
            compromised_since=actor.compromised_since,
            key=one.key,
            compromised=any(one.seq < last and first <= until for first, last in actor.suspect_spans),
            suspect=suspect_enroller(state, actor, one.seq) is not None,
        )
        for actor in all_actors(state)
        for one, until in zip(actor.enrolments, [*(each.seq for each in actor.enrolments[1:]), math.inf], strict=True)
    ]
    return sorted(enrolments, key=lambda one: one.seq)


def self_decisions_in(experiments: Iterable[Experiment], revisions: Iterable[Revision]) -> list[SelfDecision]:
    decisions = [
        SelfDecision(one.judged, one.experimenter, one.id)
        for one in experiments
        if one.judged is not None and one.judge == one.experimenter
    ]
    decisions += [SelfDecision(*one.self_decided, one.id) for one in revisions if one.self_decided]
    return sorted(decisions, key=lambda one: one.seq)


def _report(state: CompactState, exceptions: _Exceptions, pinned: Checkpoint | None, fault: Fault | None) -> Audit:
    tip, enrolments = state.get(Tip, ONLY), enrolments_in(state)
    return Audit(
        ok=fault is None,
        fault=fault,
        ledger=tip.ledger if tip else None,
        events=tip.seq + 1 if tip else 0,
        head=tip.event if tip else None,
        state=state.digest(),
        founder=enrolments[0].actor if enrolments else None,
        founder_fingerprint=enrolments[0].fingerprint if enrolments else None,
        enrolments=enrolments,
        self_decisions=self_decisions_in(state.every(Experiment), state.every(Revision)),
        repairs=exceptions.repairs,
        redactions=exceptions.redactions,
        checkpoint_given=pinned is not None,
        checkpoint=str(Checkpoint(tip.ledger, tip.seq, tip.event)) if tip else None,
        format=tip.format if tip else None,
    )
