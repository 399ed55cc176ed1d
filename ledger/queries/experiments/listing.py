"""Every attempt as one flat row: experiments, baselines and imported history."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

import msgspec

from ledger.events.terms import Assurance, Decision, Direction, ImportedStatus, Verdict, hypothesis_of
from ledger.index.states import AttemptState, is_adopted, state_of
from ledger.index.stored_events import StoredEvent
from ledger.queries.experiments.assurances import assurance_in, shown_assurance
from ledger.queries.experiments.flags import Flag, experiment_flags
from ledger.queries.experiments.gains import figures, judged, prepare_to_judge
from ledger.queries.experiments.imported import rows_in
from ledger.queries.experiments.measurements import MeasurementView, measurement_view
from ledger.queries.experiments.selection import Selection, rerun_ids, select
from ledger.queries.snapshot import Snapshot, View
from ledger.rules.records import Experiment, ExperimentStatus, ObjectiveRevision
from ledger.stats.intervals import mean


class ExperimentRow(View, frozen=True, kw_only=True):
    # An experiment's id is like X12, a baseline's is its event's seq, and an imported row's is that seq and its
    # position, like 40:3.
    id: str
    kind: Literal["experiment", "baseline", "imported"]
    seq: int  # of the event that began it
    time: str
    ended: str | None = None  # when it was attested
    actor: str
    hypothesis: str | None = None
    revision: str | None = None
    title: str
    objective: str
    metric: str
    direction: Direction
    outcome: ImportedStatus  # in the words that every kind of row shares
    status: ExperimentStatus | None = None
    attested: Verdict | None = None
    verdict: Decision | None = None  # once resolved
    value: float | None = None  # the mean of its own samples of the attested code
    n: int = 0
    base_value: float | None = None
    base_n: int = 0
    environment: str | None = None
    fingerprint: str | None = None
    tree: str | None = None
    reason: str | None = None  # from the latest of its attestation, review and retraction
    decided_by: str | None = None
    adopted: bool = False
    suspect: bool = False  # Some of it was signed with a compromised key.
    source: str | None = None  # Only imported rows have this field and the next two.
    segment: int | None = None
    commit: str | None = None
    event: str  # the id of event `seq`
    gain: float | None = None  # Positive is better. With no base, it is over the result kept before, or the baseline.
    gain_interval: tuple[float, float] | None = None
    gain_percent: float | None = None
    metrics: dict[str, float] = msgspec.field(default_factory=dict)  # the other metrics' means
    columns: dict[str, str] = msgspec.field(default_factory=dict)  # an imported row's other cells
    params: dict[str, str] = msgspec.field(default_factory=dict)  # all that the candidate ran with
    base_params: dict[str, str] = msgspec.field(default_factory=dict)
    state: AttemptState = "unknown"  # Every screen calls its state by this word.
    assurance: Assurance | None = None  # It is None for a row with no value.
    line: int | None = None  # This is where an imported row stood in its file.
    flags: tuple[Flag, ...] = ()


class ExperimentList(View, frozen=True):
    experiments: list[ExperimentRow]
    total: int = 0  # This many match, on all pages together.
    warnings: tuple[str, ...] = ()  # If the rows are sorted by value, these say why they may not be comparable.
    unlisted_reruns: int = 0  # If reruns were not asked for, there are this many.


_EVERYTHING = Selection()
OUTCOMES: dict[AttemptState, ImportedStatus] = {
    "accepted": "kept",
    "adopted": "kept",
    "rejected": "discarded",
    "overturned": "discarded",
    "failed": "failed",
}


def experiment_list(snapshot: Snapshot, objective: str | None, wanted: Selection = _EVERYTHING) -> ExperimentList:
    """List the wanted attempts. By default that is all of them, in the order in which they began."""
    ids, total = select(snapshot, objective, wanted, partial(_gains_of, snapshot))
    rows = attempt_rows(snapshot, ids)
    warnings = tuple(reasons_not_comparable(rows)) if wanted.sort == "value" else ()
    return ExperimentList(rows, total, warnings, 0 if wanted.reruns else len(rerun_ids(snapshot, objective)))


def matching_ids(snapshot: Snapshot, objective: str | None, wanted: Selection) -> list[str]:
    return select(snapshot, objective, wanted, partial(_gains_of, snapshot))[0]


def _gains_of(snapshot: Snapshot, ids: Sequence[str]) -> dict[str, float | None]:
    prepare_to_judge(snapshot, ids)
    return {name: judged(snapshot, snapshot.require(Experiment, name)).found.gain for name in ids if name[0] == "X"}


def attempt_row(snapshot: Snapshot, name: str) -> ExperimentRow:
    return attempt_rows(snapshot, [name])[0]


def attempt_rows(snapshot: Snapshot, ids: Sequence[str]) -> list[ExperimentRow]:
    """Read the rows with these ids, which must exist."""
    prepare_to_judge(snapshot, ids)
    rows = {row.id: row for row in _experiments(snapshot, (name for name in ids if name[0] == "X"))}
    for seq in {int(name.partition(":")[0]) for name in ids if name[0] != "X"}:
        event = snapshot.event(seq)
        objective = snapshot.require(ObjectiveRevision, "{objective}@{objective_revision}".format_map(event.data))
        rows |= {row.id: row for row in _baseline_or_imported_rows(snapshot, event, objective)}
    return [rows[name] for name in ids]


def reasons_not_comparable(rows: Sequence[ExperimentRow]) -> Iterator[str]:
    """Say how the rows' values were measured in different ways."""
    measured = [row for row in rows if row.value is not None]
    own = [row for row in measured if row.kind != "imported"]
    if len({(row.objective, row.metric) for row in measured}) > 1:
        yield "These have different objectives or metrics, so their values are not comparable."
    elif len({row.fingerprint for row in own}) > 1:
        yield "These were measured by different evaluators, so their values may not be comparable."
    if len({row.environment for row in own}) > 1:
        yield "These were measured in different environments, so their values may not be comparable."
    if 0 < len(own) < len(measured):
        yield "Imported values are self-reported, and may not be comparable with those measured here."
    elif len({(row.source, row.segment) for row in measured}) > 1:
        yield "These come from different logs or parts of a log, so their values may not be comparable."


def _experiments(snapshot: Snapshot, ids: Iterable[str]) -> Iterator[ExperimentRow]:
    database = snapshot.database
    for one in (snapshot.require(Experiment, name) for name in ids):
        objective, state = snapshot.require(ObjectiveRevision, one.objective), state_of(snapshot.state, one)
        lease, *events = (database.event(seq) for seq, _ in one.evidence[1:] if seq not in one.corrections)
        events = [event for event in events if event.type != "reproduction.recorded"]  # Its reason is no verdict's.
        tree = one.shown_code.tree
        measurements = (measurement_view(event) for event in events if event.type == "measurement.recorded")
        yield ExperimentRow(
            id=one.id,
            kind="experiment",
            ended=next((event.time for event in events if event.type == "attestation.made"), None),
            hypothesis=hypothesis_of(one.revision),
            revision=one.revision,
            title=snapshot.title(one.revision),
            outcome=OUTCOMES.get(state, "unknown"),
            state=state,
            assurance=shown_assurance(snapshot, one),
            flags=tuple(experiment_flags(snapshot, one)),
            status=one.status,
            attested=one.attested,
            verdict=one.verdict,
            tree=tree,
            params=dict(one.shown_code.params),
            base_params=dict(one.shown_code.base_params),
            reason=events[-1].data.get("reason") if events else None,
            decided_by=one.judge,
            adopted=one.verdict == "accepted" and is_adopted(snapshot.state, one),
            suspect=any(snapshot.is_suspect(event.actor, event.seq) for event in (lease, *events)),
            **_origin(lease, objective),
            **_numbers([each for each in measurements if (each.code and each.code.tree) == tree], objective.metric)
            | figures(snapshot, one),
        )


def _baseline_or_imported_rows(
    snapshot: Snapshot, event: StoredEvent, objective: ObjectiveRevision
) -> Iterator[ExperimentRow]:
    shared = {**_origin(event, objective), "suspect": snapshot.is_suspect(event.actor, event.seq)}
    if event.type == "baseline.recorded":
        measured = measurement_view(event)
        tree, params = (measured.code.tree, measured.code.params) if measured.code else (None, {})
        if measured.samples and all(sample.side == "base" for sample in measured.samples):
            tree, params = (measured.code.base, measured.code.base_params) if measured.code else (None, {})
            own = tuple(msgspec.structs.replace(sample, side="candidate") for sample in measured.samples)
            measured = msgspec.structs.replace(measured, samples=own)
        yield ExperimentRow(
            id=str(event.seq),
            kind="baseline",
            title=measured.note or "baseline",
            outcome="baseline",
            state="baseline",
            assurance=assurance_in(objective, event.data),
            tree=tree,
            params=params,
            **shared,
            **_numbers([measured], objective.metric),
        )
        return
    for place, row in enumerate(rows_in(event), 1):
        if row.retracted:
            continue
        yield ExperimentRow(
            id=f"{event.seq}:{place}",
            kind="imported",
            title=row.description,
            outcome=row.status,
            state=row.status,
            assurance=None if row.value is None else "typed",
            line=row.line,
            value=row.value,
            n=int(row.value is not None),
            tree=row.code.tree if row.code else None,
            source=row.source,
            segment=row.segment,
            commit=row.commit,
            columns=row.columns,
            **shared,
        )


def _origin(event: StoredEvent, objective: ObjectiveRevision) -> dict[str, Any]:
    """Return the fields of a row that come from its first event and its objective."""
    return {
        "seq": event.seq,
        "event": event.id,
        "time": event.time,
        "actor": event.actor,
        "objective": objective.objective,
        "metric": objective.metric,
        "direction": objective.direction,
    }


def _numbers(measurements: Sequence[MeasurementView], metric: str) -> dict[str, Any]:
    """Return the fields of a row that summarize its measurements."""
    own, base = defaultdict[str, list[float]](list), []
    labelled = measurements[-1] if measurements else None
    for measurement in measurements:
        for sample in measurement.samples:
            if sample.side == "candidate":
                labelled = measurement if metric in sample.metrics else labelled
                for name, value in sample.metrics.items():
                    own[name].append(value)
            elif metric in sample.metrics:
                base.append(sample.metrics[metric])
    values = own.pop(metric, [])
    return {
        "value": mean(values) if values else None,
        "n": len(values),
        "base_value": mean(base) if base else None,
        "base_n": len(base),
        "metrics": {name: mean(others) for name, others in own.items()},
        "environment": labelled.environment if labelled else None,
        "fingerprint": labelled.fingerprint if labelled else None,
    }
