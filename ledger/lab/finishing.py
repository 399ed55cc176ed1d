"""The steps around the runs of a leased experiment, which tries and plans share."""

import shlex
from collections.abc import Callable
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from ledger.api.ledger import Ledger
from ledger.api.recorder import Recorder, fetching_once
from ledger.errors import RuleError
from ledger.events.terms import Verdict
from ledger.lab.locks import run_lock
from ledger.lab.renewal import renew_for_longest, renewing
from ledger.queries.packages import Package
from ledger.queries.snapshot import SHORT_ID

Details = TypeVar("Details")

_VERDICT_FLAGS: dict[Verdict, str] = {
    "accepted": "--accept",
    "rejected": "--reject",
    "inconclusive": "--inconclusive",
    "failed": "--failed",
}


class Assessment(NamedTuple, Generic[Details]):
    """The verdict that an experiment's runs suggest."""

    details: Details  # This is passed back to the caller untouched.
    verdict: Verdict
    reason: str
    summary: str  # This stands for the reason in the suggested `ledger attest` command.
    tree: str | None = None  # This says which code is judged, in case the experiment ran several.


class Finished(NamedTuple, Generic[Details]):
    assessment: Assessment[Details]
    status: str  # This is the experiment's status, or `queued` if the attestation waits in the outbox.
    next: str | None  # This is the command that the user should run next.


def is_own_try(package: Package) -> bool:
    """Return whether the work is reserved for its proposer, and is not a follow-up that a reviewer asked for."""
    return package.hypotheses[0].reserved and package.follow_up is None


def finish_experiment(
    book: Ledger,
    experiment: str,
    work: str,
    run: Callable[[Package, Recorder], Assessment[Details]],
    *,
    attest: bool,
    show_command: str,
    notify: Callable[[str], None],
    awaits_verdict: bool = True,
) -> Finished[Details]:
    """Call `run` under the experiment's lock while renewing its lease, then attest or suggest how to.

    Without `awaits_verdict`, the caller has more to do in the experiment, so no attestation is suggested.
    """
    with run_lock(book, experiment, notify=notify), fetching_once(book):
        if (attested := book.experiment(experiment).attested) is not None:
            message = f"Another process has just finished {experiment}, as {attested}."
            raise RuleError("already_run", message, f"See: {show_command} {experiment}")
        package, recorder = book.package(work), Recorder(book, work)
        with recorder.gathering:
            with renewing(book, work, package.expires):
                assessment = run(package, recorder)
            if attest:
                recorder.attest(assessment.verdict, assessment.reason, assessment.tree)
            elif awaits_verdict and is_own_try(package):
                # It gets the longest lease, since nobody else waits for it and its owner may be away.
                recorder.gathering.deliver(then=partial(renew_for_longest, book, work))
        if not (attest or awaits_verdict):
            return Finished(assessment, "open", None)
        status = "open" if not attest else "queued" if recorder.is_waiting else book.experiment(experiment).status
        return Finished(assessment, status, next_command(book, experiment, work, assessment, status))


def next_command(book: Ledger, experiment: str, work: str, assessment: Assessment[Details], status: str) -> str | None:
    """Return the command that carries on from an experiment with this status, if the actor may run one."""
    if status == "open":
        return _attest_command(book, experiment, work, assessment)
    if status == "unresolved" and "admin" in book.whoami().roles:
        return f"ledger decide {experiment} {_VERDICT_FLAGS[assessment.verdict]} -m REASON"
    return delivery_command(book) if status == "queued" else None


def delivery_command(book: Ledger) -> str:
    """Return what to run for a queued result. A sync would put back whatever was removed from a rewound remote."""
    return "ledger status" if book.remote and book.remote.diverged else "ledger sync"


def _attest_command(book: Ledger, experiment: str, work: str, assessment: Assessment[Details]) -> str:
    words = [work] if SHORT_ID.fullmatch(work) else ["--token", work]
    words.append(_VERDICT_FLAGS[assessment.verdict])
    if assessment.tree and len({one.code.tree for one in book.experiment(experiment).measurements if one.code}) > 1:
        words += ["--tree", assessment.tree[:12]]
    return shlex.join(["ledger", "attest", *words, "-m", assessment.summary])
