"""The project at a glance."""

from collections import Counter

from msgspec import field

from ledger.errors import VerificationError
from ledger.events.terms import Direction, WorkRole, hypothesis_of
from ledger.index.states import AttemptState
from ledger.queries.alarms import alarms, sole_admin
from ledger.queries.direction import HoldView, holds
from ledger.queries.experiments.flags import Flag
from ledger.queries.integration.adoption import Unadopted, unadopted
from ledger.queries.leases import LeaseView, lease_view
from ledger.queries.results.leaderboard import Row, best_row
from ledger.queries.results.progress import TotalGain, progress
from ledger.queries.snapshot import Snapshot, View
from ledger.queries.waiting import Waiting, state_counts, waiting
from ledger.queries.work import open_counts, out_of_attempts
from ledger.rules.actors import all_actors
from ledger.rules.lease_ends import active_leases
from ledger.rules.records import Experiment, Hypothesis, Integration, ObjectiveRevision
from ledger.rules.state import R, require, setting


class Fault(View, frozen=True):
    seq: int
    code: str
    message: str
    hint: str

    @classmethod
    def of(cls, error: VerificationError) -> "Fault":
        return cls(error.seq, error.code, error.message, error.hint)


class ObjectiveStatus(View, frozen=True):
    name: str
    metric: str
    direction: Direction
    best: Row | None  # This is the best accepted result.
    best_kept: Row | None = None  # This is the best result that awaits a decision.
    total_gain: TotalGain | None = None  # This is for the better of the two.
    imported: dict[AttemptState, int] = field(default_factory=dict)  # With neither, this counts the imported rows.


class RemoteState(View, frozen=True):
    url: str
    stale: bool  # The remote may hold events that this copy lacks.
    problem: str | None  # why it is stale
    synced: str | None  # when this copy last caught up with it
    age_seconds: int | None  # the time since `synced`
    outbox: int  # results that wait to be delivered
    diverged: bool = False  # The remote's history was changed, perhaps on purpose, so a person has to decide on it.


class Status(View, frozen=True):
    ledger: str
    events: int
    head: str
    time: str  # of the last event
    goal: str
    gates: dict[str, str]
    holds: list[HoldView]
    objectives: list[ObjectiveStatus]
    hypotheses: dict[str, int]  # counts by status, like the next three
    experiments: dict[str, int]
    integrations: dict[str, int]
    studies: dict[str, int]
    unadopted: Unadopted  # accepted, but not yet merged
    work: dict[WorkRole, int]
    leases: list[LeaseView]
    out_of_attempts: list[str]
    flags: list[Flag]
    fault: Fault | None  # what stops reading short of the branch's head
    format: int  # The format that the next event will be written in.
    sole_admin: str | None = None  # This names the administrator, if there is only one.
    people: int = 1  # This counts the actors who are not agents, and not revoked.
    outbox: int = 0  # The results that wait on local disk, with or without a remote.
    remote: RemoteState | None = None
    states: dict[AttemptState, int] = field(default_factory=dict)  # These count the experiments, as `list` names them.
    waiting: list[Waiting] = field(default_factory=list)
    solo: bool = False  # Nobody but the founder has been enrolled.


def status(snapshot: Snapshot) -> Status:
    tip, state = snapshot.tip, snapshot.state
    objectives = []
    for objective in snapshot.objectives():
        current = snapshot.require(ObjectiveRevision, objective.current)
        best, (_, kept, total) = best_row(snapshot, objective), progress(snapshot, objective)
        imported = {} if best or kept else _imported_counts(snapshot, objective.id)
        objectives.append(ObjectiveStatus(objective.id, current.metric, current.direction, best, kept, total, imported))
    states, hypotheses = state_counts(snapshot), _counts(snapshot, Hypothesis)
    return Status(
        ledger=tip.ledger,
        events=tip.seq + 1,
        head=tip.event,
        time=tip.time,
        goal=str(setting(state, "goal")),
        gates={gate: str(setting(state, f"review.{gate}")) for gate in ("hypotheses", "results")},
        holds=holds(snapshot),
        objectives=objectives,
        hypotheses=hypotheses,
        experiments=_counts(snapshot, Experiment),
        integrations=_counts(snapshot, Integration),
        studies=_study_counts(snapshot),
        unadopted=unadopted(snapshot),
        work=open_counts(snapshot),
        leases=[lease_view(snapshot, lease) for lease in active_leases(state)],
        out_of_attempts=[hypothesis_of(revision) for revision in out_of_attempts(snapshot)],
        flags=alarms(snapshot),
        sole_admin=sole_admin(snapshot),
        people=sum(one.kind == "human" and one.revoked is None for one in all_actors(state)),
        fault=Fault.of(snapshot.fault) if snapshot.fault else None,
        format=tip.format,
        states=states,
        solo=snapshot.is_solo,
        waiting=waiting(snapshot, states, hypotheses.get("waiting", 0)),
    )


def _imported_counts(snapshot: Snapshot, objective: str) -> dict[AttemptState, int]:
    query = "SELECT state, count(*) FROM attempts WHERE kind = 'imported' AND objective = ? GROUP BY state"
    return dict(snapshot.database.execute(query, (objective,)).fetchall())


def _study_counts(snapshot: Snapshot) -> dict[str, int]:
    if not snapshot.database.one("SELECT 1 FROM records WHERE kind = 'Study'"):
        return {}
    from ledger.queries.studies.summaries import study_counts  # Most ledgers have no study, and start sooner so.

    return study_counts(snapshot)


def _counts(snapshot: Snapshot, kind: type[R]) -> dict[str, int]:
    query = "SELECT status, count FROM record_counts WHERE kind = ?"
    counts = Counter(dict(snapshot.database.execute(query, (kind.__name__,)).fetchall()))
    for record in snapshot.state.changed(kind):  # Leases that expired since the last event changed these.
        counts[getattr(require(snapshot.database, kind, record.id), "status", "")] -= 1
        counts[getattr(record, "status", "")] += 1
    return dict(+counts)
