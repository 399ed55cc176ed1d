"""`plan run`: runs a plan as an experiment, and records its conclusion."""

import shlex
from functools import partial

from msgspec.structs import asdict

from ledger.api.inputs import Code
from ledger.api.ledger import Ledger
from ledger.api.recorder import Recorder
from ledger.api.secret_checks import check_files
from ledger.errors import InputError
from ledger.events.format1.plans import Plan
from ledger.events.params import params_in_words
from ledger.events.plan_terms import Conclusion
from ledger.events.terms import Verdict
from ledger.lab.candidates import Candidate, CandidateChooser
from ledger.lab.finishing import Assessment, finish_experiment
from ledger.lab.plans import leasing
from ledger.lab.plans.advice import advice, measurements
from ledger.lab.plans.conclusions import conclusion
from ledger.lab.plans.designs import Design, design_for, without_files
from ledger.lab.plans.executor import PlanExecutor
from ledger.lab.plans.files import Source, load_plan
from ledger.lab.plans.step_runner import StepRunner
from ledger.lab.resuming import with_lease_slot
from ledger.lab.trials import Lab
from ledger.queries.experiments.measurements import MeasurementView
from ledger.queries.packages import Package
from ledger.queries.plans.arms import PlanArm, arms_of
from ledger.queries.plans.details import AnomalyView, FindingView, MeanView, PlanView, StepRun, seconds_of
from ledger.queries.snapshot import View, is_hypothesis_id


class PlanReport(View, frozen=True, kw_only=True):
    """The outcome of a plan. `conclusion` is None if the hypothesis awaits review, so that nothing has run."""

    hypothesis: str
    experiment: str | None = None
    status: str  # This is the experiment's status, the hypothesis's if there is none, or `queued`.
    conclusion: Conclusion | None = None
    verdict: Verdict | None = None  # The conclusion suggests attesting this.
    reason: str
    findings: tuple[FindingView, ...] = ()
    means: tuple[MeanView, ...] = ()
    arms: tuple[PlanArm, ...] = ()
    anomalies: tuple[AnomalyView, ...] = ()
    runs: int = 0  # This counts the runs of steps, including failed attempts.
    seconds: float = 0
    next: str | None = None  # This is the command that the user should run next.


def run_plan(
    lab: Lab,
    plan: Source | Plan,
    *,
    work: str | None = None,
    code: Code | None = None,
    base: str | None = None,
    attest: bool = False,
    measure: bool = True,
    seconds: float | None = None,
) -> PlanReport:
    """Record a plan, run its steps and draw its conclusion. Calling it again resumes an interrupted plan.

    Args:
        lab: The lab that runs the code.
        plan: The path of a TOML or JSON file, or a mapping with the same fields.
        work: An experimenter's token or a hypothesis. Without it, the plan's question is proposed as a new hypothesis.
        code: The code to run, in place of the hypothesis's code or the working tree.
        base: The commit, experiment or hypothesis to compare with. By default it is the last accepted code on this
            branch, or else the commit where the work started.
        attest: Whether to sign the verdict that the conclusion suggests.
        measure: Whether the experiment gets measurements. Otherwise the runs stay only in the plan's own events.
        seconds: A time limit for all the steps together.

    Returns:
        The report, with the `conclusion`, each criterion's finding and any anomalies. The conclusion is None if the
        hypothesis awaits review.

    Raises:
        InputError: `bad_file`, `file_too_large`, `unknown_field` or `bad_field` for an invalid plan,
            `bad_field` also for `attest` without `measure`, `wrong_objective`, or any code of `Lab.prepare`.
        RuleError: `plan_exists` if the experiment has another plan, `protected_path`, `already_run`, `lease_expired` or
            `lease_ended`.

    Example:
        report = run_plan(lab, "rate.toml", attest=True)
        print(report.conclusion, report.reason)
    """
    if attest and not measure:
        raise InputError("bad_field", "A plan that records no measurement cannot attest.", "Leave out one of the two.")
    book, (plan, paths) = lab.book, load_plan(plan)
    check_files(book, paths)
    package = None if work is None or is_hypothesis_id(work) else book.package(work)
    chosen_objective = book.objective(plan.objective) if work is None else book.objective_for(work)
    chooser = None if code else CandidateChooser(book, lab.target, chosen_objective, base)
    if code is not None:
        lab.target.rebuild(code)
        candidate = Candidate(code, "the given code", "as given")
    else:
        assert chooser is not None
        hypothesis = package.hypotheses[0] if package else book.hypothesis(work) if work else None
        candidate = chooser.for_work(hypothesis) if hypothesis else chooser.working_tree()
    candidate = without_files(lab.target, candidate, paths)
    design = design_for(lab, chosen_objective, plan, candidate)

    def begin() -> tuple[str, str | None]:
        if work and package:
            return package.hypotheses[0].hypothesis, leasing.state(book, design, work)
        view = book.hypothesis(work or leasing.unfinished_or_new(book, design))
        return view.hypothesis, None if view.status == "waiting" else leasing.lease(book, design, view.revision)

    name, experiment = with_lease_slot(book, begin)
    if chooser and plan.varies_code and candidate.on_line:
        chooser.remember(name, candidate)
    if experiment is None:
        again = shlex.join(["ledger", "plan", "run", str(paths[0]) if paths else "FILE", "--on", name])
        return PlanReport(hypothesis=name, status="waiting", reason=f"{name} awaits review.", next=again)
    announce(lab, design, candidate)
    return finish_plan(
        lab, design, work if work and package else experiment, attest=attest, measure=measure, seconds=seconds
    )


def announce(lab: Lab, design: Design, candidate: Candidate) -> None:
    code = design.code
    if design.plan.varies_code:
        lab.notify(f"Base: tree {code.base[:10]} ({candidate.base_source})")
        if candidate.caveat:
            lab.notify(candidate.caveat)
    lab.notify(f"Code: tree {code.tree[:10]} ({candidate.source})")
    if code.params:
        lab.notify(f"Kept parameters: {params_in_words(code.params)}")
    for line in lab.target.diffstat(code.base, code.tree).splitlines():
        lab.notify(f" {line}")
    for line in candidate.omissions():
        lab.notify(line)


def finish_plan(
    lab: Lab, design: Design, work: str, *, attest: bool, measure: bool = True, seconds: float | None = None
) -> PlanReport:
    """Run what is left of the plan that is recorded under the lease `work`, for at most `seconds`."""
    book = lab.book
    name = book.package(work).experiment or ""

    def run(package: Package, recorder: Recorder) -> Assessment[PlanView]:
        view = book.plan(name)
        lab.notify(f"{name}, for {view.hypothesis}: {design.plan.question}")
        if view.conclusion is None:
            with StepRunner(lab.target, design, lab.notify) as steps:
                executor = PlanExecutor(design, steps, view.runs, partial(_record, recorder), lab.notify, seconds)
                cut_short = executor.run()
                recorder.check_delivered()
                book.atomically(partial(_conclude, book, design, work, executor, cut_short, measure))
            view = book.plan(name)
        verdict, reason = advice(design, view)
        trees = {one.code.tree for one in book.experiment(name).measurements if one.code and _has_candidate(one)}
        return Assessment(view, verdict, reason, reason, design.code.tree if design.code.tree in trees else None)

    done = finish_experiment(
        book, name, work, run, attest=attest, show_command="ledger plan show", awaits_verdict=measure, notify=lab.notify
    )
    view = done.assessment.details
    return PlanReport(
        hypothesis=view.hypothesis,
        experiment=name,
        status=done.status,
        conclusion=view.conclusion,
        verdict=done.assessment.verdict,
        reason=done.assessment.reason,
        findings=view.findings,
        means=tuple(view.means),
        arms=tuple(arms_of(view.plan, view.means, view.findings)),
        anomalies=view.anomalies,
        runs=len(view.runs),
        seconds=seconds_of(view),
        next=done.next,
    )


def _has_candidate(measured: MeasurementView) -> bool:
    return any(one.side == "candidate" for one in measured.samples)


def _record(recorder: Recorder, run: StepRun, log: bytes) -> None:
    recorder.step({key: value for key, value in asdict(run).items() if key != "seq"}, log)


def _conclude(
    book: Ledger, design: Design, work: str, executor: PlanExecutor, cut_short: str | None, measure: bool
) -> None:
    name = book.package(work).experiment or ""
    book.conclude_plan(work, conclusion(design.plan, executor.runs, executor.results, cut_short))
    for measurement in measurements(design, book.plan(name)) if measure else ():
        book.measure(work, measurement)
