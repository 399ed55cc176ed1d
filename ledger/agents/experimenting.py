"""An experimenter's work: the agent edits, and the worker measures."""

from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from ledger.agents.assignments import Assignment, patch_fields
from ledger.agents.checkouts import edited_tree, proposed_patch, starting_code
from ledger.agents.programs import Answer
from ledger.api.inputs import Code, Measurement
from ledger.errors import InputError, RuleError
from ledger.events.terms import MAX_FILE_BYTES, Verdict
from ledger.lab.candidates import Candidate
from ledger.lab.comparison import Finding
from ledger.lab.guards import check_candidate
from ledger.lab.trials import VERDICTS, Lab, Prepared
from ledger.lab.workspace import workspace
from ledger.planning.running import PlanReport, run_plan

_MOST_NAMED = 20


class Start(NamedTuple):
    code: Code  # its `tree` is what the agent finds
    patch: bytes


def experiment(work: Assignment) -> str | None:
    lab, package = work.lab, work.grant.package
    assert lab is not None
    start, asked = _start(work, lab), package.follow_up
    code, more = start.code, {}
    if asked is None or asked.kind != "confirm" or code.base == code.tree:
        answer, code, report = _edit(work, lab, start)
        if ending := _reason_to_stop(lab, answer, code, work, report):
            _end_unmeasured(work, code, *ending)
            return work.cause if report and ending[0] == "inconclusive" else None
        more = {"plan_report": report} if report else {}

    prepared = Prepared(package.subject, package.experiment, work.grant.token, Candidate(code, "the agent's", ""))
    trial = lab.finish(prepared, max_runs=work.max_runs)
    finding = msgspec.convert(msgspec.to_builtins(trial), Finding)  # without `next`, which holds the token
    if work.ask_verdict and finding.advice != "failed":
        answer = work.ask_at("verdict", code.tree, finding=finding, **patch_fields(code.patch, applied=True), **more)
        if done := work.submit(answer, lambda reply: _attest_as_told(work, code, finding, reply)):
            return done
    verdict = VERDICTS[finding.advice][0]
    work.book.attest(work.grant.token, verdict, finding.reason, tree=code.tree, automatic=True)
    return f"attested {package.experiment} as {verdict} automatically. {finding.reason}"


def _edit(work: Assignment, lab: Lab, start: Start) -> tuple[Answer, Code, PlanReport | None]:
    """Runs the agent, and then its plan, and keeps the trace."""
    target, objective, code = lab.target, work.grant.package.objective, start.code
    evaluator, report = lab.evaluator(objective), None
    fingerprint = evaluator.check(code.base)
    with workspace(target, objective, code.tree) as place:
        answer = work.ask("experiment", place, **patch_fields(start.patch, applied=code.base != code.tree))
        code = target.code(code.anchor, code.base, edited_tree(target, objective, place, code.tree))
    touched = list(target.changes(code.base, code.tree, [*objective.protect, *objective.link]))[:_MOST_NAMED]
    if not touched and answer.reply and (plan := answer.reply.get("plan")):
        try:
            report = run_plan(lab, plan, work=work.grant.token, code=code, measure=False)
        except (InputError, RuleError) as refusal:
            answer = answer._replace(outcome="bad_reply", cause=f"The plan was refused: {refusal.message}")
    if not touched and objective.link and evaluator.check(code.base) != fingerprint:
        touched = objective.link
    if touched:
        cause = f"The agent changed {', '.join(touched)}, which the objective protects or links."
        answer = answer._replace(outcome="protected_path", cause=cause)
    work.keep(answer, patch=code.patch, protected=touched)
    return answer, code, report


def _start(work: Assignment, lab: Lab) -> Start:
    """The code that a follow-up is about, else the base with whatever the hypothesis brings, if that applies."""
    book, target, package = work.book, lab.target, work.grant.package
    asked = package.follow_up
    if asked is not None and book.experiment(asked.of).tree:
        target.rebuild(code := book.code(asked.of))
        return Start(code, code.patch)
    code = starting_code(book, target, package.objective, work.base)
    patch = proposed_patch(book, package.hypotheses[0].revision)
    with suppress(InputError):
        code = target.code(code.anchor, code.base, target.apply(code.base, patch))
    return Start(code, patch)


def _reason_to_stop(
    lab: Lab, answer: Answer, code: Code, work: Assignment, report: PlanReport | None
) -> tuple[Verdict, str] | None:
    reply = answer.reply or {}
    if answer.outcome != "finished":
        return "failed", answer.cause
    if reply.get("verdict") in ("inconclusive", "failed"):
        return reply["verdict"], reply.get("reason") or "The agent gave up."
    if code.base == code.tree:
        planned = report and f"No code changed, so only the plan ran. It was {report.conclusion}: {report.reason}"
        return ("inconclusive", planned) if planned else ("failed", "The agent changed nothing.")
    if len(code.patch) > MAX_FILE_BYTES:
        return "failed", "The agent's change is over 16 MiB."
    try:
        check_candidate(lab.target, work.grant.package.objective, Candidate(code, "the agent's change", ""))
    except (InputError, RuleError) as refusal:
        return "failed", refusal.message
    return None


def _end_unmeasured(work: Assignment, code: Code, verdict: Verdict, reason: str) -> None:
    """The patch is kept even so."""
    fits = code.base != code.tree and len(code.patch) <= MAX_FILE_BYTES
    kept = Measurement(code=code, note="Not run.") if fits else None
    work.book.attest(work.grant.token, verdict, reason, metrics=kept, automatic=True)
    work.cause = f"{work.grant.experiment} is {verdict}. {reason}"


def _attest_as_told(work: Assignment, code: Code, finding: Finding, reply: dict[str, Any]) -> str | None:
    if (verdict := reply.get("verdict")) is None:
        return None
    reason = reply.get("reason") or finding.reason
    work.book.attest(work.grant.token, verdict, reason, regressions=reply.get("regressions", ()), tree=code.tree)
    return f"attested {work.grant.experiment} as {verdict}. {finding.reason}"
