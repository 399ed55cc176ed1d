"""Repeats an experiment's comparison from the ledger alone, and says whether its result holds."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import asdict, replace

from ledger.api.access import ReadAccess
from ledger.api.inputs import Code
from ledger.api.ledger import Ledger
from ledger.api.recorder import Recorder, check_may_repeat, fetching_once
from ledger.errors import InputError, LedgerError, UnavailableError
from ledger.events.terms import Assurance, ReproductionOutcome
from ledger.lab.candidates import Candidate
from ledger.lab.comparison import Finding, Notify
from ledger.lab.evaluator import Evaluator
from ledger.lab.guards import check_candidate
from ledger.lab.pacing import effort
from ledger.lab.protected_files import with_current_evaluator
from ledger.lab.repeats.inputs import fingerprint_problem, require_inputs, require_own_inputs
from ledger.lab.repeats.outcomes import Claim, Outcome
from ledger.lab.repeats.runs import RepeatedRuns
from ledger.lab.repeats.sources import Targets
from ledger.lab.sandbox.confinement import Grants
from ledger.lab.trials import Lab
from ledger.queries.direction import ObjectiveView, objective_view
from ledger.queries.experiments.details import ExperimentView
from ledger.queries.snapshot import Snapshot
from ledger.rules.records import Experiment, ObjectiveRevision
from ledger.rules.repeats import check_not_retracted
from ledger.storage.places import StrPath
from ledger.target.repository import Target

DEFAULT_MAX_RUNS = 20  # A repeat borrows no noise from earlier runs, so it needs more of its own than a try does.


class Reproduction(Finding, frozen=True, kw_only=True):
    """What repeating an experiment found. The fields of `Finding` are those of the new runs alone."""

    experiment: str
    reproduced: bool  # The result holds: a gain showed again, or none was claimed and none showed.
    outcome: ReproductionOutcome
    recorded_value: float | None
    recorded_gain: float | None
    environment: str
    sandbox: str | None
    recorded: bool = False  # It is signed into the ledger.
    queued: bool = False  # It waits in the outbox.
    experiment_assurance: Assurance | None = None  # This is the experiment's own, after any recording.
    warnings: tuple[str, ...] = ()


class Subject(NamedTuple):
    """An experiment, with its code and the revision of the objective that measured it."""

    view: ExperimentView
    objective: ObjectiveView
    code: Code
    set_by: str  # This is the administrator who signed that revision.

    @classmethod
    def named(cls, book: Ledger, name: str) -> "Subject":
        """`name` is an experiment, or a hypothesis, which stands for its latest experiment that has a value."""
        if name[:1] in ("H", "h"):
            tried = (one for revision in book.hypothesis(name).revisions for one in revision.experiments)
            name = next((one.experiment for one in reversed(list(tried)) if one.value is not None), name)
            if name[0] != "X":
                raise InputError("no_result", f"{name} has no result to repeat.", f"Measure it: ledger try --on {name}")
        view = book.experiment(name)
        if view.value is None or view.tree is None:
            message = f"{view.experiment} has no {'value' if view.value is None else 'recorded code'} to repeat."
            hint = f"`ledger try` records both. See what it has: ledger show {view.experiment}"
            raise InputError("no_result" if view.value is None else "no_code", message, hint)

        def read(snapshot: Snapshot) -> tuple[ObjectiveView, str]:
            experiment = snapshot.require(Experiment, view.experiment)
            objective = objective_view(snapshot, experiment.objective)
            bounds = [one for one in objective.bounds if one.metric not in experiment.regressions]
            setter = snapshot.event(snapshot.require(ObjectiveRevision, experiment.objective).event[0]).actor
            return replace(objective, bounds=bounds), setter  # A declared regression is part of the result.

        objective, set_by = ReadAccess(book).read(read)
        return cls(view, objective, book.code(view.experiment), set_by)

    def check(self, target: Target) -> None:
        """Refuse a change that `try` would have refused, since a record can be written by other means."""
        check_candidate(target, self.objective, Candidate(self.code, self.view.experiment, "its base"))

    def has_other_evaluator(self, book: Ledger, target: Target) -> bool:
        """Return whether its base has protected files that no administrator pinned, then or now."""
        now = replace(self.objective, commit=book.objective(self.objective.name).commit)
        return all(with_current_evaluator(target, one, self.code) != self.code for one in (self.objective, now))


def reproduce(
    book: Ledger,
    experiment: str,
    *,
    record: bool = False,
    target: StrPath | None = None,
    sandbox: bool = True,
    network: bool = False,
    env: Sequence[str] = (),
    read: Sequence[str] = (),
    any_inputs: bool = False,
    max_runs: int | None = None,
    budget: float | None = None,
    environment: str | None = None,
    notify: Notify | None = None,
) -> Reproduction:
    """Rebuild an experiment's code, compare it with its base on fresh seeds, and say whether its result holds.

    It needs no key unless it records. The code may be a stranger's, so it runs in the sandbox whatever its objective
    says. What the objective lets through the sandbox applies only if you record, or set that objective yourself.

    Args:
        book: The ledger.
        experiment: The experiment's id. A hypothesis's id stands for its latest experiment that has a value.
        record: Whether to sign the runs and their outcome. A gain that holds for another actor becomes `reproduced`.
        target: A folder in a clone of the target, or an address to clone. By default it is the current folder if that
            has the code, or else a temporary clone from the objective's `repository`.
        sandbox: False runs the code unconfined, with your files and your network.
        network: Whether confined runs have the network.
        env: The names of environment variables that confined runs get.
        read: Other paths that confined runs may read.
        any_inputs: Whether to run even if the linked inputs are not the recorded ones. That cannot be recorded.
        max_runs: The most runs of each side. By default it is 20, or 1,000 if there is a budget.
        budget: The seconds to spend on runs.
        environment: The label that runs get. By default it describes the hardware.
        notify: A function that is given each line of progress.

    Returns:
        The new `value` and `gain`, the `outcome`, and `reproduced`. A run that fails gives the outcome `failed`.

    Raises:
        InputError: `no_result`, `no_code` or `no_command` if there is nothing to run. `anchor_missing` or
            `wrong_tree` if the code cannot be rebuilt. `link_missing`, `link_outside` or `inputs_differ` for its
            inputs. `other_evaluator` if a plan's own steps measured it.
        UnavailableError: `no_sandbox` or `target_unreachable`.
        RuleError: `protected_path` if the change touches the evaluator. With `record`, `upgrade_needed`, or
            `no_result` if the experiment is retracted.

    Example:
        found = reproduce(book, "X2")
        print(found.reproduced, found.reason)
    """
    if record and any_inputs:
        raise InputError("bad_field", "Runs on other inputs are no reproduction.", "Drop --record or --any-inputs.")
    if record:
        check_may_repeat(book, "Recording a reproduction")
    subject = Subject.named(book, experiment)
    if record:
        ReadAccess(book).read(lambda now: check_not_retracted(now.require(Experiment, subject.view.experiment)))
    grants, withheld = _grants(subject, Grants(network, env, read), is_trusted=record or _is_own(book, subject))
    with fetching_once(book), Targets(book, target, notify or (lambda line: None)) as targets:
        repeat = Repeat(book, subject, targets, grants if sandbox else None, environment, notify)
        warnings = [withheld] if sandbox and withheld else []
        if repeat.problem is not None:
            if not (any_inputs and repeat.problem.code == "inputs_differ"):
                raise repeat.problem
            warnings.append(repeat.problem.message)
        if subject.has_other_evaluator(book, repeat.target):
            warnings.append("Its protected files are not those of the objective's commit, so read its base.patch.")
        if subject.view.status == "retracted":
            warnings.append(f"{subject.view.experiment} has been retracted.")
        return replace(repeat.run(max_runs, budget, record=record), warnings=tuple(warnings))


class Repeat:
    """One reproduction, ready to run. Making it raises whatever would keep the code from being run at all."""

    def __init__(
        self,
        book: Ledger,
        subject: Subject,
        targets: Targets,
        grants: Grants | None,
        environment: str | None,
        notify: Notify | None,
    ) -> None:
        self._book, self._subject = book, subject
        self.target = targets.rebuilding(subject.code, subject.objective)
        subject.check(self.target)
        require_inputs(self.target, subject.objective, is_temporary=targets.is_temporary(self.target))
        if grants is not None:
            require_own_inputs(self.target, subject.objective, grants)
        self._lab = Lab(book, self.target.root, environment=environment, notify=notify)
        self._runs = RepeatedRuns(book, self._evaluator(grants), subject.code, self._lab.notify)
        self.problem = fingerprint_problem(subject.view, subject.objective, self._runs.fingerprint)

    def run(
        self, max_runs: int | None, budget: float | None, *, record: bool, has_failed: bool = False
    ) -> Reproduction:
        """With `has_failed`, a failure is on record already, and another is not added."""
        view, runs, environment = self._subject.view, self._runs, self._lab.environment
        claim = Claim.of(view, self._subject.objective, environment)
        allowed = effort(DEFAULT_MAX_RUNS if max_runs is None and budget is None else max_runs, budget)
        recorder = Recorder(self._book) if record else None
        self._lab.notify(f"Repeating {view.experiment}, on {environment}: {view.title}")
        try:
            found = runs.run(allowed.max_runs, allowed.seconds, lambda found: _is_settled(claim, found))
        except BaseException:
            if recorder and runs.samples:
                with suppress(LedgerError):
                    self._record(recorder, Outcome("failed", "It was stopped before it finished."))
            raise
        outcome = Outcome("failed", runs.failure or found.reason) if found.advice == "failed" else claim.outcome(found)
        recorder = None if has_failed and outcome.word == "failed" else recorder
        if recorder:
            self._record(recorder, outcome)
        return Reproduction(
            **asdict(replace(found, reason=outcome.reason)),
            experiment=view.experiment,
            reproduced=outcome.word in ("held", "no_gain"),
            outcome=outcome.word,
            recorded_value=view.value,
            recorded_gain=view.gain,
            environment=environment,
            sandbox=runs.sandbox,
            recorded=recorder is not None and not recorder.is_waiting,
            queued=recorder is not None and recorder.is_waiting,
            experiment_assurance=self._book.experiment(view.experiment).assurance if record else view.assurance,
        )

    def _evaluator(self, grants: Grants | None) -> Evaluator:
        try:
            return self._lab.evaluator(self._subject.objective, sandbox=False if grants is None else grants)
        except UnavailableError as error:
            if error.code == "no_sandbox":
                error.hint += " If you trust the code, pass --no-sandbox."
            raise

    def _record(self, recorder: Recorder, outcome: Outcome) -> None:
        view, objective, code, _ = self._subject
        about = {"experiment": view.experiment, "objective_revision": objective.revision, "tree": code.tree}
        recorder.reproduction(about | {"outcome": outcome.word, "reason": outcome.reason}, self._runs.measurement())


def _is_settled(claim: Claim, found: Finding) -> bool:
    """More runs narrow only the noise between runs, so without any they would change nothing."""
    return claim.outcome(found).word != "unclear" or found.advice != "unclear" or found.noise == 0


def _is_own(book: Ledger, subject: Subject) -> bool:
    with suppress(LedgerError):
        return book.whoami().name == subject.set_by
    return False


def _grants(subject: Subject, given: Grants, *, is_trusted: bool) -> tuple[Grants, str | None]:
    """Return what the sandbox lets through, and a warning if the objective asks for more."""
    asked = Grants.of(subject.objective)
    if is_trusted:
        return Grants(asked.network or given.network, (*asked.env, *given.env), (*asked.read, *given.read)), None
    words = ["--network"] * (asked.network and not given.network)
    words += (word for name in asked.env if name not in given.env for word in ("--env", name))
    words += (word for path in asked.read if path not in given.read for word in ("--read", path))
    warning = f"The objective asks for more than its runs were given here. If you trust it, pass: {shlex.join(words)}"
    return given, warning if words else None
