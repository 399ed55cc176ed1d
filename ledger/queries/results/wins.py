"""Tells which kept changes are real, by comparing each gain with the noise."""

import math
import re
from collections.abc import Callable, Container, Iterator
from fnmatch import fnmatchcase
from typing import Literal

from msgspec.structs import replace

from ledger.events.notes import short_tree
from ledger.events.terms import Assurance, hypothesis_of
from ledger.index.boards import base_of, code_of
from ledger.queries.direction import current_objective
from ledger.queries.experiments.assurances import assurance_of_baselines
from ledger.queries.experiments.flags import Flag, distinct, experiment_flags
from ledger.queries.experiments.gains import Gain, judged, judged_reruns, prepare_to_judge, sign_of
from ledger.queries.experiments.imported import ImportedRow, imported_rows
from ledger.queries.experiments.measurements import CodeView, MeasurementView, measurements_in
from ledger.queries.experiments.repeats import HoldoutView, holdout_of
from ledger.queries.experiments.samples import kept_experiments
from ledger.queries.outdated import outdated_boards
from ledger.queries.redactions.files import unless_redacted
from ledger.queries.results.reported_noise import is_repeat, is_seed_only, logs_of, repeats, with_bases
from ledger.queries.snapshot import Snapshot, View, events_about
from ledger.rules.assurance import assurance_of
from ledger.rules.plans.progress import StatedPlan
from ledger.rules.records import Experiment, Objective, ObjectiveRevision
from ledger.stats.judge import Evidence, History, Judgement, judge
from ledger.stats.noise import Repeats, Run, group_of

WinVerdict = Literal["real", "unsure", "noise", "worse", "unknown"]
ReadFile = Callable[[int, str], bytes]
_MISSING_CODE = Flag("missing_code", "code missing")
_NEW_EVALUATOR = Flag("evaluator_changed", "evaluator changed")
_WORSE = Flag("worse_than_previous", "worse than the keep before")
_REPEATED = "repeated runs"


class Win(View, frozen=True, kw_only=True):
    objective: str
    id: str  # an experiment, or FILE:LINE
    hypothesis: str | None = None
    title: str
    self_reported: bool  # The numbers come from an imported log, and were not measured again.
    value: float
    n: int
    base_value: float | None
    gain: float | None  # positive is better in either direction
    gain_interval: tuple[float, float] | None
    noise: float | None  # how far apart two such measurements of the same code typically fall
    noise_source: str | None
    verdict: WinVerdict
    flags: list[Flag]
    seq: int | None = None  # the event that holds the patches of `code`
    code: CodeView | None = None
    outdated: bool = False  # Its numbers come from another metric, direction or evaluator than the current ones.
    gain_percent: float | None = None
    original: Gain | None = None  # If it was measured again, the fields above are the rerun's, and this is its own.
    assurance: Assurance = "typed"
    original_assurance: Assurance | None = None
    holdout: HoldoutView | None = None


class Wins(View, frozen=True):
    wins: list[Win]


def wins(snapshot: Snapshot, objective: str | None, read_file: ReadFile, only: Container[str] | None = None) -> Wins:
    """List the kept changes. `only` names the experiments to judge, and imported rows are always listed."""
    objectives = snapshot.objectives() if objective is None else [snapshot.objective(objective)]
    return Wins([win for one in objectives for win in _WinFinder(snapshot, one, read_file).wins(only)])


class _WinFinder:
    """Lists one objective's kept changes, imported and then its own, each with a verdict."""

    def __init__(self, snapshot: Snapshot, objective: Objective, read_file: ReadFile) -> None:
        self._snapshot, self._read_file = snapshot, read_file
        self._objective = current_objective(snapshot, objective.id)
        self._outdated = outdated_boards(snapshot, objective.id)
        query = "SELECT id FROM boards WHERE objective = ? AND metric = ? ORDER BY seq DESC"
        boards = snapshot.database.column(query, objective.id, self._objective.metric)
        self._current_boards = [board for board in boards if board not in self._outdated]

    def wins(self, only: Container[str] | None) -> list[Win]:
        return [*self._imported(), *self._from_experiments(only)]

    def _rerun(self, code: str, base: str) -> tuple[Judgement, int, Assurance] | None:
        """Judge the reruns of a change on a current board, or those of the two trees that stood for it there."""
        query = "SELECT tree, base FROM reruns WHERE original = ?"
        for after, before in [*self._snapshot.database.execute(query, (short_tree(code),)), (code, base)]:
            for board in self._current_boards:
                found = judged_reruns(self._snapshot, board, after, before)
                if found is not None and found.gain is not None:
                    return found, board, assurance_of_baselines(self._snapshot, board, after)
        return None

    def _imported(self) -> Iterator[Win]:
        for log in logs_of(imported_rows(self._snapshot, self._objective.name)):
            yield from self._from_log(log)

    def _from_log(self, log: list[ImportedRow]) -> Iterator[Win]:
        groups, source = repeats(log)
        history = History(Repeats([group for values in groups for group in group_of(values)]))
        for row, base in with_bases(log):
            # The first kept row has no base, and is only the starting point.
            if row.status != "kept" or base is None or is_repeat(row, base):
                continue
            if base.segment != row.segment and "baseline" in row.description.lower():
                continue
            comparable = base.segment == row.segment
            flags = [] if row.code else [_MISSING_CODE]
            flags += [_NEW_EVALUATOR] if not comparable or self._touches_protected(row) else []
            flags += [Flag("seed_only", "only the seed changed")] if is_seed_only(row.description) else []
            theirs = [Run("base", base.value or 0)] if comparable else []
            found = judge(Evidence([Run("row", row.value or 0)], theirs, history, sign_of(self._objective.direction)))
            rerun = self._rerun(row.code.key, row.code.base_key) if row.code else None
            win = self._win(f"{row.source}:{row.line}", row.description, found, rerun and rerun[0], source, flags)
            win = _with_assurance(win, "typed", rerun[2] if rerun else None)
            yield replace(win, self_reported=not rerun, seq=row.seq if row.code else None, code=row.code)

    def _touches_protected(self, row: ImportedRow) -> bool:
        if not (self._objective.protect and row.code and row.code.patch):
            return False
        patch = unless_redacted(self._read_file, row.seq, row.code.patch).decode(errors="replace")
        paths = re.findall(r"^diff --git a/(.+) b/\1$", patch, re.MULTILINE)
        return any(
            fnmatchcase(path, one) or path.startswith(f"{one}/") for path in paths for one in self._objective.protect
        )

    def _from_experiments(self, only: Container[str] | None) -> Iterator[Win]:
        firsts: dict[tuple[str, str], Experiment] = {}
        for experiment in kept_experiments(self._snapshot, self._objective.name):
            firsts.setdefault((experiment.revision, code_of(experiment)), experiment)
        prepare_to_judge(self._snapshot, [one.id for one in firsts.values() if only is None or one.id in only])
        previous: dict[int | None, tuple[str, float]] = {}  # This is each board's last keep: its code and its value.
        last_evaluator = None
        for experiment in firsts.values():
            if only is not None and experiment.id not in only:
                previous, last_evaluator = {}, None  # The next one must not be compared across the gap.
                continue
            code, base = code_of(experiment), base_of(experiment)
            if experiment.tree is None and self._snapshot.state.get(StatedPlan, experiment.id):
                continue  # The plan varied only parameters, so no change was kept.
            found, board, _ = judged(self._snapshot, experiment)
            if found.value is None:
                continue  # Every one of its runs has been retracted.
            own_board, value, rerun = board, found.value, self._rerun(code, base)
            board = rerun[1] if rerun else board
            stored = self._stored(experiment)
            flags = experiment_flags(self._snapshot, experiment, board) + ([] if stored else [_MISSING_CODE])
            query = "SELECT fingerprint, method FROM boards WHERE id = ?"
            evaluator = self._snapshot.database.execute(query, (own_board,)).fetchone()
            flags += [_NEW_EVALUATOR] if last_evaluator not in (None, evaluator) else []
            pinned = self._snapshot.require(ObjectiveRevision, experiment.objective)
            is_turned = pinned.metric == self._objective.metric and pinned.direction != self._objective.direction
            sign = sign_of(pinned.direction) * (-1 if is_turned else 1)
            if (before := previous.get(own_board)) and before[0] != base and sign * (value - before[1]) < 0:
                flags.append(_WORSE)
            if experiment.status == "unresolved":
                flags.append(Flag("unresolved", "awaits a decision"))
            previous[own_board], last_evaluator = (code, value), evaluator
            # After a change of direction alone, the numbers still say how good the change is.
            found = _turned(found) if is_turned else found
            title = self._snapshot.title(experiment.revision)
            win = self._win(experiment.id, title, found, rerun and rerun[0], _REPEATED, flags)
            outdated = self._outdated.get(board or 0)
            yield replace(
                _with_assurance(win, assurance_of(self._snapshot.state, experiment), rerun[2] if rerun else None),
                holdout=holdout_of(self._snapshot, [experiment], value),
                hypothesis=hypothesis_of(experiment.revision),
                seq=stored.seq if stored else None,
                code=stored.code if stored else None,
                verdict="unknown" if outdated and outdated.code != "direction_changed" else win.verdict,
                outdated=outdated is not None,
            )

    def _stored(self, experiment: Experiment) -> MeasurementView | None:
        """Return the measurement that holds the experiment's patches."""
        measurements = measurements_in(events_about(self._snapshot, experiment.id))
        return next((one for one in measurements if one.code and one.code.tree == experiment.tree), None)

    def _win(
        self, name: str, title: str, own: Judgement, rerun: Judgement | None, source: str, flags: list[Flag]
    ) -> Win:
        found, source = (own, source) if rerun is None else (rerun, _REPEATED)
        if found.error == 0:
            source += ", all identical: seed noise is unmeasured"
        return Win(
            objective=self._objective.name,
            id=name,
            title=title,
            self_reported=False,
            value=found.value or 0.0,
            n=found.runs,
            base_value=found.base_value,
            gain=found.gain,
            gain_interval=found.interval,
            gain_percent=found.percent,
            noise=found.error,
            noise_source=None if found.error is None else source,
            verdict=_verdict(found),
            flags=distinct([_WORSE, *flags] if (found.gain or 0) < 0 else flags),
            original=None if rerun is None else Gain.of(own),
        )


def _with_assurance(win: Win, own: Assurance, rerun: Assurance | None) -> Win:
    """A rerun's numbers have the assurance of its own runs, unless another actor has reproduced the gain."""
    if rerun is None:
        return replace(win, assurance=own)
    return replace(win, assurance=own if own == "reproduced" else rerun, original_assurance=own)


def _turned(found: Judgement) -> Judgement:
    """Restate a judgement for the opposite direction."""
    interval = found.interval and (-found.interval[1], -found.interval[0])
    return found._replace(gain=found.gain and -found.gain, interval=interval)


def _verdict(found: Judgement) -> WinVerdict:
    """The verdict is read off the interval. Where that spans zero, a gain of one standard error or less is noise."""
    if found.gain is None or found.error is None or found.interval is None:
        return "unknown" if found.gain is None or found.gain > 0 else "worse" if found.gain else "noise"
    if found.interval[0] > 0 or found.interval[1] < 0:
        return "real" if found.gain > 0 else "worse"
    # If a seed-only row is the only source of noise, its gain equals the error, so rounding must not decide.
    return "noise" if found.gain <= math.hypot(found.error, found.example_error or 0) * (1 + 1e-9) else "unsure"
