"""Hands an experiment's runs to the judge. Every value, gain and interval that is shown comes from here.

An experiment is judged by its own runs, and by what was known when it began. So its numbers stay those that `try`
printed, whatever is measured later.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import asdict

from ledger.events.params import code_key
from ledger.events.terms import Direction, number_of
from ledger.index.boards import BASELINE, base_of, code_of, rerun_batch
from ledger.queries.experiments.runs import Earlier, OwnRun, RunReader, distinct
from ledger.queries.experiments.samples import is_kept
from ledger.queries.snapshot import Snapshot, View
from ledger.rules.records import Experiment, ObjectiveRevision
from ledger.stats.judge import HISTORY_RUNS, Design, Evidence, Judgement, judge
from ledger.stats.noise import Run


class Gain(View, frozen=True, kw_only=True):
    """How some runs of a change compare with its base."""

    value: float | None
    n: int
    base_value: float | None
    base_n: int
    gain: float | None  # A positive gain is better, whichever direction the metric has.
    gain_interval: tuple[float, float] | None
    gain_percent: float | None  # This is the gain as a percentage of the base.

    @classmethod
    def of(cls, found: Judgement) -> "Gain":
        return cls(
            value=found.value,
            n=found.runs,
            base_value=found.base_value,
            base_n=found.base_runs,
            gain=found.gain,
            gain_interval=found.interval,
            gain_percent=found.percent,
        )


class Judged(NamedTuple):
    found: Judgement = Judgement()
    board: int | None = None
    has_base: bool = False  # If false, the gain is over the baseline, or over the result kept before it.


class Reruns(NamedTuple):
    """The runs of a change and its base that were made outside any experiment."""

    candidate: list[Run]
    base: list[Run]
    began: int | None  # This is the seq of the last event before them.


def sign_of(direction: Direction) -> int:
    return 1 if direction == "maximize" else -1


def judged(snapshot: Snapshot, *experiments: Experiment, board: int | None = None) -> Judged:
    """Judge an experiment, or several that ran the same code, on this board or else on the last that it used."""
    if (key := (board, *[one.id for one in experiments])) not in snapshot.judged:
        found, board, has_base = _judged(snapshot, experiments, board)
        snapshot.judged[key] = Judged(found._replace(reusable=()), board, has_base)  # Only a try needs those runs.
    cached: Judged = snapshot.judged[key]
    return cached


def run_reader(snapshot: Snapshot) -> RunReader:
    reader: RunReader = snapshot.run_reader or RunReader(snapshot.database)
    snapshot.run_reader = reader
    return reader


def prepare_to_judge(snapshot: Snapshot, ids: Sequence[str]) -> None:
    """Make it cheap to judge these attempts. No judgement depends on it."""
    snapshot.run_reader = run_reader(snapshot).prepared_for([name for name in ids if name[0] == "X"])


def _judged(snapshot: Snapshot, experiments: Sequence[Experiment], board: int | None) -> Judged:
    last, own = experiments[-1], _own_runs(snapshot, experiments)
    code, base = _compared(last)
    if board is None:
        latest = reversed(own if len(experiments) == 1 else run_reader(snapshot).of_experiment(last.id))
        board = next((one.board for one in latest if one.side == "candidate" and one.run.code == code), None)
        if board is None:
            return Judged()
    candidate = _side(own, "candidate", code, board)
    if len(experiments) == 1 and run_reader(snapshot).is_planned(last.id):
        # A plan's baseline may have other parameters, and so another board.
        theirs = _side(own, "base", base, None)
        if seeds := {run.seed for run in theirs} & {run.seed for run in candidate}:
            ours, theirs = ([run for run in side if run.seed in seeds] for side in (candidate, theirs))
            sign = sign_of(snapshot.require(ObjectiveRevision, last.objective).direction)
            return Judged(judge(Evidence(ours, theirs, sign=sign, design="planned")), board, True)
    theirs, began = _side(own, "base", base, board), min(map(began_at, experiments))
    has_base = bool(theirs) or last.tree is not None or code != last.revision
    if not has_base:
        base = _implied_base(snapshot, last, board, began)
    return Judged(_judge(snapshot, board, base, began, candidate, theirs), board, has_base)


def judged_since(snapshot: Snapshot, board: int, first: Experiment, *experiments: Experiment) -> Judgement:
    """Judge some experiments that ran the same code against the base of an earlier one, for the gain since then."""
    (code, base), start = _compared(experiments[-1]), _compared(first)[1]
    if start == base or first in experiments:
        return judged(snapshot, *experiments, board=board).found
    if not judged(snapshot, first, board=board).has_base:
        start = _implied_base(snapshot, first, board, began_at(first))
    candidate = _side(_own_runs(snapshot, experiments), "candidate", code, board)
    return _judge(snapshot, board, start, min(map(began_at, experiments)), candidate, [])


def figures(snapshot: Snapshot, experiment: Experiment) -> dict[str, Any]:
    """Return the fields of `Gain` for a view of the experiment. A base that is only implied is not shown as its own."""
    found, _, has_base = judged(snapshot, experiment)
    fields = asdict(Gain.of(found))
    return fields if has_base else {**fields, "base_value": None, "base_n": 0}


def judged_reruns(snapshot: Snapshot, board: int, code: str, base: str) -> Judgement | None:
    """Judge the reruns of a change on their own, since the runs that got it kept were selected for being good."""
    found = reruns(snapshot, board, code, base)
    return None if found.began is None else _judge(snapshot, board, base, found.began, found.candidate, found.base)


def reruns(snapshot: Snapshot, board: int | None, code: str, base: str) -> Reruns:
    which, batch = "board = ? AND code = ? AND batch = ? AND counted >= 0", rerun_batch(code, base)
    if not (candidate := run_reader(snapshot).where(which, board, code, batch)):
        return Reruns([], [], None)
    query = "SELECT min(seq) - 1 FROM samples WHERE board = ? AND code IN (?, ?) AND batch = ?"
    began = snapshot.database.one(query, board, code, base, batch)
    return Reruns(candidate, run_reader(snapshot).where(which, board, base, batch), began)


def began_at(experiment: Experiment) -> int:
    """Return the seq of the experiment's lease."""
    return experiment.evidence[1][0]


def _judge(snapshot: Snapshot, board: int, base: str, began: int, candidate: list[Run], theirs: list[Run]) -> Judgement:
    reader, own = run_reader(snapshot), candidate + theirs
    direction, fingerprint = reader.board(board)
    is_timed = bool(fingerprint) and any(run.is_timed for run in candidate)
    design: Design = "sequential" if is_timed else "fixed"
    history = reader.history(Earlier(board, base, began, is_timed), own)
    evidence = Evidence(candidate, theirs, history, sign_of(direction), design=design)
    if (found := judge(evidence)).interval is not None:
        return found
    # Its base, or the noise, may have been measured only afterwards.
    query = (
        f"SELECT max(seq) FROM (SELECT seq FROM samples WHERE board = ? AND seq > ? ORDER BY seq LIMIT {HISTORY_RUNS})"
    )
    until, batches = snapshot.database.one(query, board, began) or began, {run.batch for run in own}
    return judge(evidence._replace(history=reader.history(Earlier(board, base, until, is_timed, batches), own)))


def _compared(experiment: Experiment) -> tuple[str, str]:
    """Return the codes of the candidate and its base: the attested ones, or else those that were measured last."""
    if (code := experiment.shown_code).tree:
        return code_key(code.tree, dict(code.params)), code_key(code.base or "", dict(code.base_params))
    return code_of(experiment), base_of(experiment)


def _implied_base(snapshot: Snapshot, experiment: Experiment, board: int, began: int) -> str:
    """Numbers that came with no code and no base are compared with the baseline, or else with the last result kept."""
    if snapshot.database.one("SELECT 1 FROM samples WHERE board = ? AND code = ? AND counted >= 0", board, BASELINE):
        return BASELINE
    query = """SELECT number FROM acceptances WHERE objective = ? AND number < ? AND EXISTS
               (SELECT 1 FROM samples WHERE experiment = 'X' || number AND +board = ? AND +seq < ?) ORDER BY 1 DESC"""
    objective = snapshot.require(ObjectiveRevision, experiment.objective).objective
    for (number,) in snapshot.database.execute(query, (objective, number_of(experiment.id), board, began)):
        kept = snapshot.require(Experiment, f"X{number}")
        if kept.revision != experiment.revision and is_kept(snapshot, kept):
            return code_of(kept)
    return BASELINE


def _own_runs(snapshot: Snapshot, experiments: Sequence[Experiment]) -> Sequence[OwnRun]:
    if len(experiments) == 1:
        return run_reader(snapshot).of_experiment(experiments[0].id)
    return sorted(run for name in {one.id for one in experiments} for run in run_reader(snapshot).of_experiment(name))


def _side(own: Sequence[OwnRun], side: str, code: str, board: int | None) -> list[Run]:
    """Choose the runs of one side and code, on this board or on any."""
    runs = [one.run for one in own if one.side == side and one.run.code == code and board in (None, one.board)]
    return distinct(runs) if len(runs) > 1 else runs
