"""Says what a search achieved. Its wins were chosen for looking good, so their total is measured anew."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from ledger.agents.improving.actors import has_undelivered
from ledger.agents.improving.branches import update_branch
from ledger.agents.improving.nights import Cost, Idea, add_runs
from ledger.agents.improving.progress import Ending, Progress
from ledger.api.inputs import Code, Measurement
from ledger.api.recorder import Recorder, fetching_once
from ledger.errors import LedgerError
from ledger.events.terms import Assurance, hypothesis_of
from ledger.lab.comparison import Finding
from ledger.lab.repeats.holdout import Holdout, mentions_split, read_holdout
from ledger.lab.trials import Lab
from ledger.queries.direction import ObjectiveView
from ledger.queries.snapshot import View

_UNDELIVERED = (
    "Results wait in the outbox, so the branch may lack a win. Once the ledger can be written, the same command with "
    "--tries 0 finishes the search."
)


class KeptChange(View, frozen=True):
    """One commit on the branch. Its numbers are those that got it kept, so they tend to flatter it."""

    experiment: str
    hypothesis: str
    title: str
    commit: str
    value: float | None
    gain: float | None
    gain_interval: tuple[float, float] | None
    gain_percent: float | None
    assurance: Assurance | None
    status: str  # It is `unresolved` until a person or a reviewer decides.


class Improvement(View, frozen=True):
    """What `improve` achieved.

    Attributes:
        tries: How many ideas of the agent or of other people were recorded. Combinations of them do not count.
        branch: The branch that has a commit for each kept change.
        objective: The objective's name.
        metric: Its metric.
        actor: The actor that signed for the agent.
        ended: Why the search ended.
        kept: The kept changes, the oldest first.
        total: The best code against the start, on new seeds. It is None if nothing was kept, or after Ctrl-C.
        holdout: The same on the holdout, if the evaluator has one.
        waiting: Hypotheses that have not been run yet. The same call takes them up again.
        cost: What was spent.
        warnings: Whatever else the user should know.
    """

    tries: int
    branch: str
    objective: str
    metric: str
    actor: str
    ended: Ending
    kept: list[KeptChange]
    total: Finding | None
    holdout: Holdout | None
    waiting: list[str]
    cost: Cost
    warnings: list[str]


class _Totals(msgspec.Struct):
    total: Finding | None = None
    holdout: Holdout | None = None


def conclude(progress: Progress, ended: Ending, max_runs: int, *, may_measure: bool) -> Improvement:
    lab, night, totals = progress.lab, progress.night, _Totals()
    objective = lab.book.objective(night.objective)
    kept = progress.search(objective).kept
    commits, problem = update_branch(lab, night, kept)
    if problem:
        progress.warn(problem)
    if has_undelivered(lab.book):
        progress.warn(_UNDELIVERED)
    if kept and may_measure:
        try:
            totals = _totals(progress, objective, kept, max_runs)
        except KeyboardInterrupt:
            ended = "interrupted"
    night.has_ended = may_measure and ended not in ("interrupted", "unavailable")
    progress.save()
    changes = []
    for idea, commit in zip(kept, commits, strict=True):
        view = lab.book.experiment(idea.experiment or "")
        fields = {name: getattr(view, name) for name in KeptChange.__struct_fields__ if name != "commit"}
        changes.append(KeptChange(commit=commit, **fields))
    return Improvement(
        tries=night.tries,
        branch=night.branch,
        objective=objective.name,
        metric=objective.metric,
        actor=lab.book.whoami().name,
        ended=ended,
        kept=changes,
        total=totals.total,
        holdout=totals.holdout,
        waiting=[hypothesis_of(one.revision) for one in night.ideas if one.fate is None and one.revision],
        cost=night.cost,
        warnings=[*progress.warnings, *(totals.holdout.warnings if totals.holdout else ())],
    )


def _totals(progress: Progress, objective: ObjectiveView, kept: Sequence[Idea], max_runs: int) -> _Totals:
    """Measure the best code against the start, unless that has been done. A failure is a warning, not an error."""
    lab, night, best = progress.lab, progress.night, kept[-1]
    key = f"{best.tree} {objective.revision}"
    totals = msgspec.json.decode(night.totals.get(key, b"{}"), type=_Totals)
    try:
        code = lab.target.with_trees(night.start, night.start.tree, best.tree, objective.hidden)
        if totals.total is None or totals.total.advice == "failed":
            totals.total = _afresh(progress, objective, code, best.experiment or "", max_runs)
        if totals.holdout is None and mentions_split(lab.target, objective, code.base):
            # The holdout is read on this machine, so its runs must not get a cluster's label.
            here = lab if lab.cluster is None else Lab(lab.book, lab.target.root, notify=lab.notify)
            totals.holdout = read_holdout(here, best.experiment or "", max_runs, None, since=code)
    except LedgerError as error:
        progress.warn(f"The final measurement is not complete: {error} {error.hint}".strip())
    finally:
        night.totals = {key: msgspec.json.encode(totals)}
        with suppress(OSError):
            progress.save()
    return totals


def _afresh(progress: Progress, objective: ObjectiveView, code: Code, name: str, max_runs: int) -> Finding:
    lab, recorder = progress.lab, Recorder(progress.lab.book)

    def record(measured: Measurement) -> None:
        is_best = measured.samples[0].side == "candidate"
        note = f"Rerun of {name}" if is_best else f"Rerun of the start of the search that led to {name}"
        recorder.baseline(objective, msgspec.structs.replace(measured, note=note))
        add_runs(progress.night.cost, measured.samples)

    lab.notify(f"Measuring the best code, {name}, against the start on new seeds")
    # Stopping as soon as the gain looks clear would flatter it, so only a lack of noise ends the runs early.
    with fetching_once(lab.book), recorder.gathering:
        return lab.comparer(objective, code, record).run_afresh(max_runs, None, lambda found: found.noise == 0)
