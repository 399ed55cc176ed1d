"""Where an evaluator's runs happen: here, one or several at a time, or on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from ledger.errors import InputError
from ledger.events.terms import Side
from ledger.lab.evaluator import Evaluator, Run
from ledger.lab.processes import Stop
from ledger.lab.workspace import Parameters

MOST_JOBS = 256


class Job(NamedTuple):
    tree: str
    side: Side = "candidate"
    parameters: Parameters | None = None


class Runner(NamedTuple):
    """A failed evaluator is a `Run` like any other. A future raises only if its job could not be run at all."""

    slots: int  # how many run at once; further jobs queue
    environment: str  # the label of every run
    submit: Callable[[Job], Future[Run]]


def first_finished(futures: Iterable[Future[Run]]) -> list[Future[Run]]:
    """Waits until one is done. Returns all that are, in the order given."""
    given = list(futures)
    done = wait(given, return_when=FIRST_COMPLETED).done
    return [future for future in given if future in done]


@contextmanager
def open_runner(evaluator: Evaluator, jobs: int | None = None, cluster: str | None = None) -> Iterator[Runner]:
    """Leaving it, for whatever reason, kills what is still running."""
    jobs = 1 if jobs is None else jobs
    if not 1 <= jobs <= MOST_JOBS:
        raise InputError("bad_jobs", f"{jobs} runs cannot go at once.", f"Give from 1 to {MOST_JOBS} jobs.")
    if cluster is not None:
        raise InputError("no_cluster", "Clusters are not supported yet.", "Use --jobs.")
    stop = Stop()
    with ExitStack() as stack:
        threads = ThreadPoolExecutor(jobs, "ledger-run")  # each only waits for a process
        stack.callback(threads.shutdown, cancel_futures=True)
        stack.callback(stop.set)
        yield Runner(jobs, evaluator.environment, lambda job: threads.submit(evaluator.run, *job, stop))
