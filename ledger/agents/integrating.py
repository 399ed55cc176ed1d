"""An integrator's work: the worker builds and measures the branch, and the agent speaks for it."""

from typing import Any

from ledger.adoption.preparing import PreparedBranch, prepare, submit
from ledger.adoption.selecting import check_selection
from ledger.agents.assignments import Assignment
from ledger.api.book import Ledger
from ledger.errors import InputError, RuleError
from ledger.events.terms import number_of
from ledger.lab.trials import Lab

_MOST_TOGETHER = 20


def selection(book: Ledger, lab: Lab | None, free: list[str], base: str | None) -> list[str]:
    """The oldest free results that apply together. One that conflicts, or lacks its prerequisite, is left waiting."""
    if lab is None:
        return free[:1]
    chosen: list[str] = []
    for name in sorted(free, key=number_of):
        if not _has_code(book, name):
            return chosen or [name]
        try:
            if len(check_selection(book, lab.target, [*chosen, name], base).steps) > len(chosen):
                chosen.append(name)
        except RuleError:
            continue
        if len(chosen) == _MOST_TOGETHER:
            break
    return chosen


def integrate(work: Assignment) -> str | None:
    book, lab, token, package = work.book, work.lab, work.grant.token, work.grant.package
    prepared, tree, more = None, None, {}
    if lab is not None and _has_code(book, package.subject):
        prepared = prepare(lab, token, base=work.base, max_runs=work.max_runs)
        tree = lab.target.resolve(prepared.commits[-1].commit, "tree")
        more = {"prepared": prepared, "repository": str(lab.target.root)}
    answer = work.ask_at("integrate", tree, **more)

    def offer(reply: dict[str, Any]) -> str | None:
        if not reply.get("submit", True):
            return None
        if not (ref := reply.get("ref") or (prepared and f"branch {prepared.branch}")):
            raise InputError("bad_field", "With no branch prepared, it must give a `ref`.", "")
        return f"submitted {submit(book, token, ref, reply['reason']).integration} as {ref}"

    done = work.submit(answer, offer)
    if done is None and answer.reply is not None and work.outcome == "finished":
        work.cause = work.cause or f"The agent declined: {answer.reply['reason']}"
    elif answer.reply is None and work.outcome == "finished" and prepared is not None:
        done = work.persistently(lambda: offer(_by_rule(prepared)))
    return done


def _has_code(book: Ledger, hypothesis: str) -> bool:
    return book.experiment(book.hypothesis(hypothesis).revisions[-1].result or "").tree is not None


def _by_rule(prepared: PreparedBranch) -> dict[str, Any]:
    return {"reason": prepared.compatibility(), "submit": not prepared.is_harmful()}
