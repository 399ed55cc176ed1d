"""Reads commits and checks their signatures, in several processes when there are many."""

import fcntl
import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from threading import Thread
from typing import IO, NamedTuple

from ledger.errors import UnavailableError
from ledger.storage.history import LONG_HISTORY, estimated_events
from ledger.storage.libgit2 import open_git
from ledger.storage.read_ceiling import ReadCeiling
from ledger.storage.repository import Repository
from ledger.trust.commits import Commit, Reading, read_commit, read_commits

_TASK_EVENTS = 200
_MAX_PROCESSES = 8  # More would only wait for the one process that applies the rules.
_WORKER = f"import sys; sys.path[:] = sys.argv[3:]; import {__name__} as module; module.serve(*sys.argv[1:3])"


class Task(NamedTuple):
    """A run of consecutive commits to read, or one of several shares of a single large commit."""

    parent_tree: str | None
    trees: list[str]
    share: int
    shares: int

    def run(self, repository: Repository) -> list[Reading]:
        if self.shares > 1:
            return [read_commit(repository, self.parent_tree, self.trees[0], self.share, self.shares)]
        return read_commits(repository, self.parent_tree, self.trees)


@contextmanager
def read_history(
    repository: Repository, parent_tree: str | None, commits: Sequence[Commit], jobs: int | None = None
) -> Iterator[Iterator[tuple[Commit, Reading]]]:
    """Give each commit with the events that it adds to its parent. Any worker processes start at once."""
    with Workers(repository, jobs) as workers:
        yield workers.read(parent_tree, commits)


class Workers(ExitStack):
    """The worker processes for one call of `read`. Leaving the `with` block ends them."""

    def __init__(self, repository: Repository, jobs: int | None) -> None:
        super().__init__()
        self._repository, self._forced = repository, bool(jobs)
        self._jobs = jobs or min(_cores(), _MAX_PROCESSES)
        self._pool: Pool | None = None

    def start(self) -> None:
        """Start the processes before `read` does, so that they load while the caller walks the commits."""
        if self._pool is None and self._jobs > 1:
            self._pool = self.enter_context(Pool(self._repository, self._jobs))

    def read(self, parent_tree: str | None, commits: Sequence[Commit]) -> Iterator[tuple[Commit, Reading]]:
        """Give each commit, in order, with the events that it adds to its parent."""
        repository, last_tree = self._repository, commits[-1].tree if commits else parent_tree
        events = estimated_events(repository, last_tree) - estimated_events(repository, parent_tree)
        if self._forced or events >= LONG_HISTORY:
            self.start()
        # A task holds about _TASK_EVENTS events. Commits that are larger than that are shared among all the workers.
        size = min(_TASK_EVENTS, _TASK_EVENTS * len(commits) // max(events, 1))
        step, shares = (size, 1) if size else (1, self._jobs if self._pool else 1)
        starts = range(0, len(commits), step)

        def task(number: int) -> Task:
            at = starts[number // shares]
            trees = [commit.tree for commit in commits[at : at + step]]
            return Task(commits[at - 1].tree if at else parent_tree, trees, number % shares, shares)

        count = len(starts) * shares
        answers = self._pool.run(task, count) if self._pool else (task(n).run(repository) for n in range(count))
        return zip(commits, (one for _ in starts for one in map(_join, *islice(answers, shares))), strict=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _join(*shares: Reading) -> Reading:
    """Join the shares of one commit, up to the first flaw."""
    entries = []
    for share, flaw in shares:
        entries += share
        if flaw is not None:
            break
    return entries, flaw


class Pool(ExitStack):
    """Child processes that take tasks in turn, over their standard input and output.

    This is hand-written because loky and threads both fall further short of the target for `verify`, which is 130 times
    the rate of signed git; `benchmarks/plumbing.py` measures all three. The standard library's process pool either
    forks, which is unsafe beside threads, or runs the calling script again, which breaks one that has no main guard.
    """

    def __init__(self, repository: Repository, jobs: int) -> None:
        super().__init__()
        limited = "limited" if repository.ceiling else ""
        self._command = [sys.executable, "-c", _WORKER, str(repository.path), limited, *sys.path]
        self._workers = [self._spawn() for _ in range(jobs)]

    def _spawn(self) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        worker = self.enter_context(subprocess.Popen(self._command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL))
        self.callback(worker.kill)
        return worker

    def run(self, task: Callable[[int], Task], count: int) -> Iterator[list[Reading]]:
        """Start on the tasks numbered from 0 to `count` - 1, and give their answers in order."""
        for first, worker in enumerate(self._workers):
            tasks = map(task, range(first, count, len(self._workers)))
            Thread(target=_send, args=(worker.stdin, tasks), daemon=True).start()
        return map(_receive, islice(cycle(one.stdout for one in self._workers if one.stdout), count))


def _send(pipe: IO[bytes], tasks: Iterable[Task]) -> None:
    with suppress(OSError, ValueError), pipe:  # `_receive` reports a worker that has ended.
        for task in tasks:
            pickle.dump(task, pipe)


def _receive(pipe: IO[bytes]) -> list[Reading]:
    try:
        readings: list[Reading] = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        message = "A process that was checking signatures stopped early."
        raise UnavailableError("worker_failed", message, "Try again, or run: ledger verify --jobs 1") from None
    return readings


def serve(path: str, limited: str) -> None:
    """Run as a worker, answering the tasks on standard input. A full pipe keeps it from running far ahead."""
    repository = Repository(open_git(Path(path)) or Path(path))
    repository.ceiling = ReadCeiling.if_possible() if limited else None
    gc.disable()  # Readings hold no reference cycles.
    with suppress(OSError, AttributeError):  # On Linux, make room for a few answers so that neither side idles.
        fcntl.fcntl(sys.stdout, fcntl.F_SETPIPE_SZ, 1 << 20)
    with suppress(EOFError):
        while True:
            sys.stdout.buffer.write(pickle.dumps(pickle.load(sys.stdin.buffer).run(repository)))
            sys.stdout.buffer.flush()
