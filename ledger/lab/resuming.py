"""Finding a try that was cut short, and keeping tries' leases in order."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ledger.api.book import Ledger
from ledger.api.inputs import Code
from ledger.api.reader import T
from ledger.errors import NotFoundError, RuleError, UnavailableError, VerificationError
from ledger.storage.lock import locked

_MOST_RESUMABLE = 20  # how far back along its line of work a repeated `try` looks for itself


def unfinished_try(book: Ledger, tried: list[str], title: str, code: Code) -> str | None:
    """An earlier try of this very change that has no verdict yet, and attempts to spare."""
    for name in reversed(tried[-_MOST_RESUMABLE:]):
        with suppress(NotFoundError):
            view = book.hypothesis(name)
            stored, experiments = view.revisions[0].code, view.revisions[-1].experiments
            same = stored is not None and (stored.base, stored.tree, view.revisions[0].title) == (
                code.base,
                code.tree,
                title,
            )
            undecided = view.status in ("waiting", "ready") and not any(one.attested for one in experiments)
            if same and view.reserved and undecided and view.revisions[-1].attempts_left > bool(experiments):
                return name
    return None


def lease_or_resume(book: Ledger, hypothesis: str) -> str:
    """The experiment to run: one's own that is open or has lapsed, or else a new one. Its token is kept."""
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
        elif last.status == "open":
            book.release(last.experiment, "The objective has changed")
        elif last.status == "closed" and failure is None and same_objective:
            return book.reopen(last.experiment).experiment or ""
    return book.request_work("experimenter", on=hypothesis, keep_token=True).experiment or ""


def hold_for_verdict(book: Ledger, work: str) -> None:
    """Nobody else is waiting for a try, and its owner may be asleep, so it gets the longest lease."""
    with suppress(UnavailableError, VerificationError):  # the advice stands without the remote
        book.renew(work, ttl=next(one.value for one in book.config().settings if one.key == "work.max_lease"))


def with_room(book: Ledger, begin: Callable[[], T]) -> T:
    """Runs `begin` as one commit. At the limit on leases, the oldest undecided try gives up its own."""
    try:
        return book.atomically(begin)
    except RuleError as refusal:
        if refusal.code != "too_many_leases":
            raise
        me = book.whoami().name
        for lease in book.status().leases:
            if (lease.holder, lease.role) == (me, "experimenter") and book.hypothesis(lease.subjects[0]).reserved:
                with suppress(UnavailableError, RuleError), running(book, lease.opened or "", patience=0):
                    book.release(lease.lease, "Left undecided")
                    break
        return book.atomically(begin)


@contextmanager
def running(book: Ledger, experiment: str, patience: float = float("inf")) -> Iterator[None]:
    """One process at a time runs an experiment."""
    folder = book.path / "runs"
    folder.mkdir(exist_ok=True)
    with locked(folder / f"{experiment}.lock", patience):
        yield
