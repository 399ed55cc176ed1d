"""Every attempt as a brief row, read from the index's tables alone, for charts and trees of a large ledger."""

from msgspec.structs import replace

from ledger.events.terms import hypothesis_of
from ledger.index.states import state_of
from ledger.queries.experiments.assurances import shown_assurance
from ledger.queries.experiments.gains import judged, prepare_to_judge
from ledger.queries.experiments.listing import OUTCOMES, ExperimentRow, attempt_rows, experiment_list
from ledger.queries.snapshot import Snapshot
from ledger.rules.records import Experiment

_ROWS = """SELECT attempts.id, kind, attempts.seq, time, attempts.actor, title, objective, metric, direction, state,
           (SELECT value FROM cells WHERE name = 'metrics.' || metric AND attempt = attempts.id
            AND cells.code = attempts.code)
           FROM attempts CROSS JOIN events ON events.seq = +attempts.seq ORDER BY attempts.rowid"""


def brief_rows(snapshot: Snapshot) -> list[ExperimentRow]:
    """List all attempts, oldest first. An experiment's row has its labels, state and value, but is not judged."""
    found = snapshot.database.execute(_ROWS).fetchall()
    others = {row.id: row for row in attempt_rows(snapshot, [one[0] for one in found if one[1] != "experiment"])}
    # The index still has as open the experiments whose leases ran out since the last event.
    ended = {one.id: state_of(snapshot.state, one) for one in snapshot.state.changed(Experiment)}
    return [
        others.get(name)
        or ExperimentRow(
            id=name,
            kind=kind,
            seq=seq,
            time=time,
            actor=actor,
            title=title,
            objective=objective,
            metric=metric,
            direction=direction,
            state=ended.get(name, state),
            outcome=OUTCOMES.get(ended.get(name, state), "unknown"),
            value=value,
            event="",
        )
        for name, kind, seq, time, actor, title, objective, metric, direction, state, value in found
    ]


def summary_rows(snapshot: Snapshot) -> list[ExperimentRow]:
    """List all attempts as brief rows that also have their hypothesis, runs, assurance and whether they are suspect."""
    if snapshot.compromised:  # Only its events say whether a row is suspect.
        return experiment_list(snapshot, None).experiments
    prepare_to_judge(snapshot, snapshot.database.load(Experiment))
    return [_summarized(snapshot, row) if row.kind == "experiment" else row for row in brief_rows(snapshot)]


def _summarized(snapshot: Snapshot, row: ExperimentRow) -> ExperimentRow:
    one = snapshot.require(Experiment, row.id)
    found, assurance = judged(snapshot, one).found, shown_assurance(snapshot, one)
    hypothesis = hypothesis_of(one.revision)
    return replace(
        row, hypothesis=hypothesis, revision=one.revision, value=found.value, n=found.runs, assurance=assurance
    )
