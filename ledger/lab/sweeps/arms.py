"""Runs a sweep's arms, once each and all on one seed, and records each as an experiment."""

import time
from concurrent.futures import Future
from functools import partial

from msgspec.structs import replace

from ledger.api.access import ReadAccess
from ledger.api.recorder import Recorder, fetching_once, new_gathering, queued_try
from ledger.errors import InputError, LedgerError, RuleError
from ledger.events.params import Params, params_in_words
from ledger.events.terms import Verdict
from ledger.lab.evaluator import Run, fresh_seed
from ledger.lab.findings import about_failed_base
from ledger.lab.keeping import Keeper, warn
from ledger.lab.runners import Job, Runner, first_finished, open_runner
from ledger.lab.sweeps.designing import Design
from ledger.lab.sweeps.search import Search
from ledger.lab.trials import Lab
from ledger.lab.watching import Progress
from ledger.queries.direction import ObjectiveView
from ledger.queries.experiments.details import ExperimentView
from ledger.queries.experiments.measurements import STOPPED, Sample
from ledger.queries.experiments.sweeps import Swept, swept
from ledger.queries.plain_text import count, number
from ledger.queries.snapshot import View
from ledger.rules.experiments import RELATIONS


class Arm(View, frozen=True):
    """One combination of values, and what its single run gave."""

    experiment: str
    params: dict[str, str]  # These are only the swept ones.
    value: float | None
    problem: str | None  # This says why it cannot win: it failed, was stopped, or broke a bound.
    seconds: float


class ArmRunner:
    """An arm is written, through the outbox, only once it has run. So a kill leaves no lease, and loses no run."""

    def __init__(self, lab: Lab, design: Design, objective: ObjectiveView) -> None:
        self._lab, self._book, self._design, self._objective = lab, lab.book, design, objective
        self._evaluator = lab.evaluator(objective)
        self._fingerprint = self._evaluator.check(design.candidate.code.tree)
        self._evaluator.keeper = Keeper.of(lab.book, objective)
        self._me = lab.book.whoami().name
        self._gathering = new_gathering(lab.book)
        self._recorders: list[Recorder] = []  # These are the arms' whose fate is not known yet.

    def run(self) -> list[Arm]:
        """Run the arms that are still wanted, and return all of the sweep's."""
        self._close_interrupted(every := self._swept())
        earlier = [one for one in every if self._is_ours(one.view)]
        arms = [one.view for one in earlier if not one.is_winner]
        if arms:
            self._lab.notify(f"Carrying on from {count(len(arms), 'arm')}, up to {arms[-1].experiment}.")
        elif any(one.view.measurements for one in every):
            self._lab.notify("An earlier sweep like this had other code or another evaluator, so this one starts anew.")
        is_over = bool(earlier) and earlier[-1].is_winner and self._design.arms is None
        if len(arms) < self._design.most_arms and not is_over:
            last_winner = max((at for at, one in enumerate(earlier) if one.is_winner), default=-1)
            with (
                fetching_once(self._book),
                self._gathering,
                open_runner(self._evaluator, self._lab.jobs, self._lab.cluster) as runner,
            ):
                spent = sum(self._arm(one.view).seconds for one in earlier[last_winner + 1 :]) / runner.slots
                self._search(runner, arms, spent)
        return [self._arm(one.view) for one in self._swept() if self._is_ours(one.view) and not one.is_winner]

    def _search(self, runner: Runner, earlier: list[ExperimentView], spent: float) -> None:
        design, code, done = self._design, self._design.candidate.code, len(earlier)
        seed = (_sample(earlier[0]).seed or 0) if earlier else fresh_seed()
        search = Search(design.space, self._objective.direction, design.most_arms, seed + done)
        for view in earlier:
            search.begin(tried := self._arm(view).params)
            curves = self._book.curves(view.experiment).curves if self._lab.stop_early else {}
            self._tell(search, tried, replace(_sample(view), curves=curves))
        running: dict[Future[Run], Params | None] = {}
        if not earlier:  # The base runs first, since a winner is of no use if there is nothing to compare it with.
            running[runner.submit(Job(code.base, "base", code.base_params, seed))] = None
        started, begun = time.monotonic() - spent, done
        while True:
            while len(running) < runner.slots and begun < design.most_arms:
                if begun and design.budget is not None and time.monotonic() - started >= design.budget:
                    break
                if (values := search.suggest()) is None:
                    break
                watcher = partial(self._reason_to_stop, search, values) if self._lab.stop_early else None
                running[runner.submit(Job(code.tree, "candidate", design.code(values).params, seed, watcher))] = values
                begun += 1
            if not running:
                break
            errors = []
            for future in first_finished(running):
                try:
                    if (given := running.pop(future)) is None:
                        self._record_base(future.result())
                    else:
                        self._record(done := done + 1, given, run := future.result())
                        self._tell(search, given, run.sample)
                except LedgerError as error:  # Carry on, so that the other finished runs are recorded.
                    errors.append(error)
            if errors:
                raise errors[0]
        if begun < design.most_arms and design.budget is not None:
            self._lab.notify(f"The budget is spent, after {count(done, 'arm')}.")
        if self._recorders:
            self._recorders[-1].check_delivered()
        self._check_not_stopped()

    def _tell(self, search: Search, values: Params, sample: Sample) -> None:
        metric = self._objective.metric
        curve = sample.curves.get(metric, ()) if sample.curves and self._lab.stop_early else ()
        if _is_stopped(sample):
            search.end_pruned(values, curve)
        else:
            search.end(values, None if self._problem(sample) else sample.metrics[metric], curve)

    def _reason_to_stop(self, search: Search, values: Params, progress: Progress) -> str | None:
        if (curve := progress.curves.get(metric := self._objective.metric)) is None:
            return None
        settled = curve.points[:-1] if curve.is_redrawn else curve.points
        if not search.should_prune(values, settled):
            return None
        step, value = settled[-1]
        return f"{metric} was {number(value)} at step {step:.10g}, behind most of the finished arms."

    def _record_base(self, run: Run) -> None:
        code = self._design.candidate.code
        base = replace(code, tree=code.base, patch=b"", params=code.base_params, includes=())
        note = f"The base of the sweep: {self._design.title}"
        Recorder(self._book, gathering=self._gathering).baseline(
            self._objective, replace(run.measurement(self._fingerprint), code=base, note=note)
        )
        if run.sample.failure:
            raise InputError("base_failed", f"The base cannot be run. {run.sample.failure}", about_failed_base(code))
        self._lab.notify(f"  base  {self._in_words(run.sample)}")

    def _record(self, place: int, values: Params, run: Run) -> None:
        design, code, gathering = self._design, self._design.code(values), self._gathering
        title = f"{design.title:.1900} (arm {place})"
        with gathering.together():
            opening = queued_try(self._book, self._objective, title, "", code, design.part("arm"), gathering)
            recorder = Recorder.of_queued_try(self._book, opening, gathering)
            warn(self._book, run.kept)
            recorder.measure(replace(run.measurement(self._fingerprint), code=code))
            recorder.attest(*self._verdict(run.sample), code.tree)
        self._recorders.append(recorder)
        self._check_not_stopped()
        self._lab.notify(f"  {recorder.experiment or '':<4}  {params_in_words(values)}  {self._in_words(run.sample)}")

    def _check_not_stopped(self) -> None:
        if self._gathering.is_waiting:
            return
        delivered, self._recorders = self._recorders, []
        if any(one.experiment is None for one in delivered):
            message = "An arm got no experiment, since the objective has changed or work is on hold."
            raise RuleError(
                "sweep_stopped", message, "Its run is kept as a baseline. See `ledger log`, and sweep again."
            )

    def _close_interrupted(self, earlier: list[Swept]) -> None:
        """A kill between an arm's writes leaves it open."""
        for is_winner, view in earlier:
            if view.status == "open" and not is_winner and self._book.has_token(view.experiment):
                verdict = self._verdict(_sample(view)) if view.measurements else ("failed", "Its run was not recorded.")
                self._book.attest(view.experiment, *verdict, automatic=True)

    def _verdict(self, sample: Sample) -> tuple[Verdict, str]:
        if sample.failure:
            return "inconclusive" if _is_stopped(sample) else "failed", sample.failure
        if problem := self._problem(sample):
            return "rejected", problem
        return "inconclusive", "It is an arm of a sweep. One run ranks it, and only the best arm is judged."

    def _problem(self, sample: Sample) -> str | None:
        for bound in self._objective.bounds:
            value = sample.metrics.get(bound.metric)
            if value is not None and not RELATIONS[bound.relation](value, bound.limit):
                return f"It breaks the bound {bound}, at {number(value)}."
        return sample.failure

    def _in_words(self, sample: Sample) -> str:
        metric = self._objective.metric
        return f"{self._problem(sample) or f'{metric} {number(sample.metrics[metric])}'}  ({sample.seconds:.1f}s)"

    def _swept(self) -> list[Swept]:
        named = self._me, self._objective, self._design.title, self._design.texts
        return ReadAccess(self._book).read(lambda snapshot: swept(snapshot, *named))

    def _is_ours(self, view: ExperimentView) -> bool:
        """Return whether an experiment ran this sweep's code, with this evaluator."""
        if not view.measurements or (theirs := (measured := view.measurements[0]).code) is None:
            return False
        ours = self._design.code({name: theirs.params.get(name, "") for name in self._design.texts})
        wanted = ours.key, ours.base_key, self._fingerprint, self._evaluator.environment
        return (theirs.key, theirs.base_key, measured.fingerprint, measured.environment) == wanted

    def _arm(self, view: ExperimentView) -> Arm:
        sample, values = _sample(view), {name: view.params[name] for name in self._design.texts}
        value = sample.metrics.get(self._objective.metric)
        return Arm(view.experiment, values, value, self._problem(sample), sample.seconds or 0)


def _is_stopped(sample: Sample) -> bool:
    return (sample.failure or "").startswith(STOPPED)


def _sample(view: ExperimentView) -> Sample:
    return view.measurements[0].samples[0]
