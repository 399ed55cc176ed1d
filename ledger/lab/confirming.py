"""Measures doubtful wins again."""

from collections.abc import Iterator

import msgspec

from ledger.api.inputs import Code, Measurement
from ledger.api.recorder import Recorder, fetching_once
from ledger.errors import InputError, RuleError
from ledger.events.notes import with_original
from ledger.lab.candidates import Candidate
from ledger.lab.comparison import Finding
from ledger.lab.fingerprint import fingerprint
from ledger.lab.guards import check_candidate
from ledger.lab.protected_files import with_current_evaluator
from ledger.lab.trials import Lab
from ledger.queries.direction import ObjectiveView
from ledger.queries.results.wins import Win
from ledger.queries.snapshot import View
from ledger.stats.sequential import DEFAULT_MAX_RUNS


class Confirmation(View, frozen=True):
    id: str
    finding: Finding | None
    skipped: str | None  # This says why the win could not be measured.


def confirm(lab: Lab, objective: str | None = None, *, max_runs: int = DEFAULT_MAX_RUNS) -> list[Confirmation]:
    """Reruns each win that is not clearly real or is outdated, with its base and the current evaluator.

    The runs are recorded as baselines: they sharpen `wins` and decide nothing, so they need no lease or pending review.
    """
    wins = lab.book.wins(objective).wins
    doubtful = [win for win in wins if win.verdict != "real" or win.outdated or _has_new_inputs(lab, win)]
    return list(_confirm_each(lab, doubtful, max_runs))


def _has_new_inputs(lab: Lab, win: Win) -> bool:
    """Return whether a linked input has changed since the win was measured here. No event records that."""
    objective = lab.book.objective(win.objective)
    if not (objective.link and objective.command and win.hypothesis and win.code and win.seq):
        return False
    if all(one.environment != lab.environment for one in lab.book.experiment(win.id).measurements):
        return False
    try:
        lab.target.rebuild(code := lab.book.stored_code(win.seq, win.code))
        tree = with_current_evaluator(lab.target, objective, code).tree
        now = fingerprint(lab.target, objective, tree)
    except InputError:
        return False
    return tree not in lab.book.values_by_tree(objective.name, objective.metric, now, lab.environment)


def _confirm_each(lab: Lab, doubtful: list[Win], max_runs: int) -> Iterator[Confirmation]:
    for win in doubtful:
        if win.code is None or win.seq is None:
            yield Confirmation(win.id, None, "Its code was not kept.")
            continue
        objective = lab.evaluator(lab.book.objective(win.objective)).objective  # This refuses one with no command.
        try:
            lab.target.rebuild(code := lab.book.stored_code(win.seq, win.code))
            check_candidate(lab.target, objective, Candidate(code, win.id, "its parent"))
        except (InputError, RuleError) as error:
            yield Confirmation(win.id, None, error.message)
            continue
        lab.notify(f"{win.id}: {win.title}")
        finding = _measure(lab, objective, code, win, max_runs)
        lab.notify(f"  {finding.advice}: {finding.reason}")
        yield Confirmation(win.id, finding, None)


def _measure(lab: Lab, objective: ObjectiveView, code: Code, win: Win, max_runs: int) -> Finding:
    recorder, current = Recorder(lab.book), with_current_evaluator(lab.target, objective, code)

    def record(measured: Measurement) -> None:
        note = f"Rerun of {win.id}" if measured.samples[0].side == "candidate" else f"Rerun of the base of {win.id}"
        note = note if current == code else with_original(note, code.tree)
        recorder.baseline(objective, msgspec.structs.replace(measured, note=note))

    # The runs that got it accepted were selected for being good, so they are not reused.
    comparer = lab.comparer(objective, msgspec.structs.replace(current, includes=()), record)
    before = comparer.resume_reruns()  # Earlier reruns do count, or confirming often enough would make any win real.
    with fetching_once(lab.book), recorder.gathering:
        return comparer.run(before + max_runs, reuse_candidate=False, min_runs=before + 1)
