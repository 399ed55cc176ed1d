"""Finds tries that were interrupted, and manages the leases of tries."""

from collections.abc import Callable
from contextlib import suppress

from ledger.api.inputs import Code, is_stated
from ledger.api.ledger import Ledger
from ledger.engine.reader import T
from ledger.errors import RuleError, UnavailableError
from ledger.lab.locks import run_lock

_MAX_RESUMABLE = 20  # A repeated `try` looks for its earlier proposal among this many recent ones.


def unfinished_try(book: Ledger, objective: str, title: str, code: Code) -> str | None:
    """Return the actor's earlier try of this same change, if it began here, has no verdict and has attempts left."""
    proposals = book.log(actor=book.whoami().name, event_type="hypothesis.proposed", limit=_MAX_RESUMABLE).events
    for data in (event.data for event in reversed(proposals)):
        proposed = (data.get("reserved"), data["objective"], data["title"])
        if proposed == (True, objective, title) and is_stated(code, data.get("code") or {}):
            view = book.hypothesis(data["hypothesis"])
            latest = view.revisions[-1]
            ours = all(not one.attested and book.has_token(one.experiment) for one in latest.experiments)
            if ours and view.status in ("waiting", "ready") and latest.attempts_left > bool(latest.experiments):
                return view.hypothesis
    return None


def lease_or_resume(book: Ledger, hypothesis: str) -> str:
    """Return the actor's open or lapsed experiment, or else lease a new one. Its token is kept in this copy."""
    view = book.hypothesis(hypothesis)
    last = next(reversed(view.revisions[-1].experiments), None)
    if last is not None and last.experimenter == book.whoami().name:
        failure = next((one.failure for each in last.measurements for one in each.samples if one.failure), None)
        same_objective = last.objective_revision == book.objective(last.objective).revision
        if last.status == "open" and failure is not None:
            book.attest(last.experiment, "failed", failure, automatic=True)
        elif last.status == "open" and same_objective:
            book.renew(last.experiment)
            return last.experiment
        elif last.status == "open" and book.has_token(last.experiment):
            book.release(last.experiment, "The objective has changed")
        elif last.status == "closed" and failure is None and same_objective:
            return book.reopen(last.experiment).experiment or ""
    return book.request_work("experimenter", on=hypothesis, keep_token=True).experiment or ""


def with_lease_slot(book: Ledger, begin: Callable[[], T]) -> T:
    """Run `begin` as one commit. At the limit on leases, first release that of the oldest undecided try."""
    try:
        return book.atomically(begin)
    except RuleError as refusal:
        if refusal.code != "too_many_leases":
            raise
        me = book.whoami().name
        for lease in book.status().leases:
            ours = (lease.holder, lease.role) == (me, "experimenter") and lease.opened
            # Without its token here, the try may be running on another machine.
            if ours and book.has_token(lease.lease) and book.hypothesis(lease.subjects[0]).reserved:
                with suppress(UnavailableError, RuleError), run_lock(book, lease.opened or "", timeout=0):
                    book.release(lease.lease, "Left undecided")
                    break
        return book.atomically(begin)
