"""Walking the branch and reading its commits, in several processes when there are many."""

import fcntl
import gc
import os
import pickle
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from threading import Thread
from typing import IO

import pygit2

from ledger.errors import InputError, UnavailableError, VerificationError
from ledger.storage.repository import Repository
from ledger.trust.commits import Commit, Reading, read_commit, read_commits
from ledger.trust.trees import DAMAGED, RESTORE, claimed_events

_HEADER = re.compile(rb"tree ([0-9a-f]{40})\n(?:parent ([0-9a-f]{40})\n(parent )?)?")
_WORTH_PROCESSES = 2000  # events; below this, starting them costs more than it saves
_TASK_EVENTS = 200
_MOST_PROCESSES = 8  # more would only wait for the one process that applies the rules
_WORKER = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as module; module.serve(sys.argv[1])"

_Task = tuple[str | None, list[str], int, int]  # the parent's tree; consecutive commits' trees; share; shares


def commits_since(repository: Repository, head: str, known: str | None) -> tuple[list[Commit], bool]:
    """The commits after `known`, oldest first, and whether it was met. If not, they are the whole history.

    Parents are read from the commits' own bytes, so grafts and replacements change nothing.
    """
    commits = []
    current: str | None = head
    while current is not None and current != known:
        try:
            header = _HEADER.match(repository.commit(current))
        except InputError:
            header = None
        if header is None:
            raise _unreadable(repository, current)
        commits.append(Commit(current, header[1].decode(), header[3] is not None))
        current = header[2].decode() if header[2] else None
    return commits[::-1], current is not None


def _unreadable(repository: Repository, commit: str) -> VerificationError:
    if repository.git.is_shallow:
        message = "This clone is shallow, so the earlier commits are missing."
        return VerificationError(0, "shallow_clone", message, "Fetch them: git fetch --unshallow")
    message = f"The commit {commit} is missing or damaged, so history cannot be traced to its start."
    return VerificationError(0, DAMAGED, message, RESTORE)


def estimated_events(repository: Repository, tree: str | None) -> int:
    """How many events a tree claims to hold. Unverified: only for sharing out work and drawing progress."""
    with suppress(InputError):
        return claimed_events(repository, tree) if tree else 0
    return 0


@contextmanager
def read_history(
    repository: Repository, parent_tree: str | None, commits: Sequence[Commit], jobs: int | None = None
) -> Iterator[Iterator[tuple[Commit, Reading]]]:
    """Gives each commit with its reading against its parent. Any processes start work at once."""
    events = (
        estimated_events(repository, commits[-1].tree) - estimated_events(repository, parent_tree) if commits else 0
    )
    if jobs is None:
        jobs = min(_cores(), _MOST_PROCESSES) if events >= _WORTH_PROCESSES else 1
    size = min(_TASK_EVENTS, _TASK_EVENTS * len(commits) // max(events, 1))
    step, shares = (size, 1) if size else (1, jobs)
    runs = [commits[at : at + step] for at in range(0, len(commits), step)]
    parents = [parent_tree, *(run[-1].tree for run in runs)]
    tasks = [
        (parent, [commit.tree for commit in run], share, shares)
        for parent, run in zip(parents, runs, strict=False)
        for share in range(shares)
    ]
    with ExitStack() as stack:
        answers: Iterator[list[Reading]] = map(partial(_answer, repository), tasks)
        if jobs > 1:
            pipes = _start_workers(stack, repository.path, [tasks[number::jobs] for number in range(jobs)])
            answers = map(_receive, islice(cycle(pipes), len(tasks)))
        yield (pair for run in runs for pair in zip(run, map(_join, *islice(answers, shares)), strict=True))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _answer(repository: Repository, task: _Task) -> list[Reading]:
    parent, trees, share, shares = task
    return (
        [read_commit(repository, parent, trees[0], share, shares)]
        if shares > 1
        else read_commits(repository, parent, trees)
    )


def _join(*pieces: Reading) -> Reading:
    entries = []
    for piece, flaw in pieces:
        entries += piece
        if flaw is not None:
            break
    return entries, flaw


def _start_workers(stack: ExitStack, path: Path, shares: list[list[_Task]]) -> list[IO[bytes]]:
    """Plain child processes, as multiprocessing would re-run a calling script that has no main guard."""
    pipes = []
    for tasks in shares:
        command = [sys.executable, "-c", _WORKER, str(path), *sys.path]
        worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        stack.enter_context(worker)
        stack.callback(worker.kill)
        assert worker.stdout
        pipes.append(worker.stdout)
        Thread(target=_send, args=(worker.stdin, tasks), daemon=True).start()
    return pipes


def _send(pipe: IO[bytes], tasks: list[_Task]) -> None:
    with suppress(OSError, ValueError), pipe:  # a worker that has ended is noticed by `_receive`
        pickle.dump(tasks, pipe)


def _receive(pipe: IO[bytes]) -> list[Reading]:
    try:
        readings: list[Reading] = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        message = "A process that was checking signatures stopped early."
        raise UnavailableError("worker_failed", message, "Try again, or run: ledger verify --jobs 1") from None
    return readings


def serve(path: str) -> None:
    """A worker: answers the tasks on standard input. A full pipe keeps it from running far ahead."""
    repository = Repository(pygit2.Repository(path))
    gc.disable()  # readings hold no cycles
    with suppress(OSError, AttributeError):  # Linux only: room for a few answers, so that neither side idles
        fcntl.fcntl(sys.stdout, fcntl.F_SETPIPE_SZ, 1 << 20)
    for task in pickle.load(sys.stdin.buffer):
        sys.stdout.buffer.write(pickle.dumps(_answer(repository, task)))
        sys.stdout.buffer.flush()
