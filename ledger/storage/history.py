"""Walking the branch and reading its commits, in several processes when there are many."""

import os
import pickle
import re
import subprocess
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import cycle
from pathlib import Path

import pygit2

from ledger.errors import InputError, UnavailableError, VerificationError
from ledger.events.terms import MAX_EVENT_BYTES
from ledger.storage.repository import Repository
from ledger.trust.commits import Commit, Reading, read_commit

_HEADER = re.compile(rb"tree ([0-9a-f]{40})\n(?:parent ([0-9a-f]{40})\n(parent )?)?")
_WORTH_PROCESSES = 2000  # events; below this, starting them costs more than it saves
_TASK_EVENTS = 200
_MOST_PROCESSES = 8  # more would only wait for the one process that applies the rules
_WORKER = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as module; module.serve(sys.argv[1])"

_Task = tuple[list[str | None], int, int]  # consecutive trees, the first being the parent's; share; shares


def commits_since(repository: Repository, head: str, known: str | None) -> tuple[list[Commit], bool]:
    """The commits after `known`, oldest first, and whether it was met. If not, they are the whole history.

    Parents are read from the commits' own bytes, so grafts and replacements change nothing.
    """
    commits = []
    current: str | None = head
    while current is not None and current != known:
        try:
            header = _HEADER.match(repository.read(current, "commit", MAX_EVENT_BYTES) or b"")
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
    message = f"The commit {commit} is missing, damaged or over 1 MiB, so history cannot be traced to its start."
    return VerificationError(0, "damaged_repository", message, "Restore the ledger from another copy.")


def estimated_events(repository: Repository, tree: str | None) -> int:
    """How many events a tree claims to hold. Unverified: only for sharing out work and drawing progress."""
    with suppress(KeyError, ValueError, IndexError, pygit2.GitError):
        folder: pygit2.Object = repository.git[tree or ""].peel(pygit2.Tree)["events"]
        for _ in range(3):
            folder = list(folder.peel(pygit2.Tree))[-1]
        return int((folder.name or "")[:8]) + 1
    return 0


def read_history(
    repository: Repository, parent_tree: str | None, commits: Sequence[Commit], jobs: int | None = None
) -> Generator[tuple[Commit, Reading]]:
    """Each commit with its reading against its parent. Close it when done, to end its processes."""
    trees = [parent_tree, *(commit.tree for commit in commits)]
    events = estimated_events(repository, trees[-1]) - estimated_events(repository, parent_tree)
    if jobs is None:
        jobs = min(_cores(), _MOST_PROCESSES) if events >= _WORTH_PROCESSES else 1
    if jobs < 2:
        yield from zip(commits, _read_task(repository, (trees, 0, 1)), strict=True)
        return
    size = min(_TASK_EVENTS, _TASK_EVENTS * len(commits) // max(events, 1))
    step, shares = (size, 1) if size else (1, jobs)
    tasks = [
        (trees[at : at + step + 1], share, shares) for at in range(0, len(commits), step) for share in range(shares)
    ]
    with ExitStack() as stack:
        answers = _in_processes(stack, repository.path, tasks, jobs)
        for at in range(0, len(commits), step):
            pieces = [next(answers) for _ in range(shares)]
            yield from zip(commits[at : at + step], map(_join, *pieces), strict=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _read_task(repository: Repository, task: _Task) -> Iterator[Reading]:
    trees, share, shares = task
    for parent, tree in zip(trees, filter(None, trees[1:]), strict=False):
        yield read_commit(repository, parent, tree, share, shares)


def _join(*pieces: Reading) -> Reading:
    entries = []
    for piece, flaw in pieces:
        entries += piece
        if flaw is not None:
            break
    return entries, flaw


def _in_processes(stack: ExitStack, path: Path, tasks: list[_Task], jobs: int) -> Iterator[list[Reading]]:
    """Answers in order. Plain child processes, as multiprocessing would re-run an unguarded calling script."""
    pipes = []
    for _ in range(jobs):
        command = [sys.executable, "-c", _WORKER, str(path), *sys.path]
        worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        stack.enter_context(worker)
        stack.callback(worker.kill)
        assert worker.stdin
        assert worker.stdout
        pipes.append((worker.stdin, worker.stdout))
    try:
        for number, (questions, _) in enumerate(pipes):
            with questions:
                pickle.dump(tasks[number::jobs], questions)
        for _, (_, answers) in zip(tasks, cycle(pipes)):
            yield pickle.load(answers)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        message = "A process that was checking signatures stopped early."
        raise UnavailableError("worker_failed", message, "Try again, or run: ledger verify --jobs 1") from None


def serve(path: str) -> None:
    """A worker: answers the tasks on standard input. A full pipe keeps it from running far ahead."""
    repository = Repository(pygit2.Repository(path))
    for task in pickle.load(sys.stdin.buffer):
        sys.stdout.buffer.write(pickle.dumps(list(_read_task(repository, task))))
        sys.stdout.buffer.flush()
