"""The libraries' counterparts of the product's hand-written plumbing, for `benchmarks.plumbing` to swap in.

Each function imports what it needs, so that a command which is timed with one of them loads nothing else.
"""

import gc
import threading
from collections import deque
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice


class LooseObjects:
    """Stands in for `Pack`. libgit2 writes each object to a file of its own, and syncs the file and its folder."""

    def __init__(self, git):
        self._odb = git.odb

    def add(self, kind, content):
        from pygit2.enums import ObjectType

        return self._odb.write(ObjectType[kind.upper()], bytes(content)).raw

    def write(self, folder):
        """Every object is already on disk."""


class BuiltPack(LooseObjects):
    """Stands in for `Pack`. libgit2 packs only stored objects, so they go unsynced to a scratch repository first."""

    def __init__(self, scratch):
        import pygit2

        super().__init__(scratch)
        self._builder = pygit2.PackBuilder(scratch)

    def add(self, kind, content):
        import pygit2

        pygit2.settings.enable_fsync_gitdir(False)
        oid = super().add(kind, content)
        pygit2.settings.enable_fsync_gitdir(True)
        self._builder.add(pygit2.Oid(raw=oid))
        return oid

    def write(self, folder):
        self._builder.write(folder)


def move_reference(repository, expected, commit):
    """Stands in for `compare_and_swap`. libgit2 refuses the move if the reference has changed since it was read."""
    import pygit2

    reference = repository.git.references[repository.ref]
    assert str(reference.target) == expected
    # This gives pygit2 its best time. Otherwise it would search the packs for the commit that was just written.
    pygit2.settings.enable_strict_object_creation(False)
    reference.set_target(commit)
    pygit2.settings.enable_strict_object_creation(True)


def scipy_t_quantile(probability, degrees):
    from scipy.special import stdtrit

    return float(stdtrit(degrees, probability))


@contextmanager
def file_lock(path, timeout=120.0):
    from filelock import FileLock

    with FileLock(path, timeout=timeout, poll_interval=0.02):
        yield


_worker = threading.local()


def _start_worker(path, is_process):
    import pygit2

    from ledger.storage import workers

    if is_process:
        gc.disable()
    _worker.repository = workers.Repository(pygit2.Repository(path))


def _run_task(task):
    return task.run(_worker.repository)


class _ExecutorPool(ExitStack):
    """Stands in for `Pool`. Only a few tasks run ahead of the reader, which bounds the memory as `Pool` does."""

    def __init__(self, executor, jobs):
        super().__init__()
        self._executor, self._ahead = self.enter_context(executor), 8 * jobs
        executor.submit(int)  # The first task starts the workers.

    def run(self, task, count):
        futures = (self._executor.submit(_run_task, task(number)) for number in range(count))
        pending = deque(islice(futures, self._ahead))

        def answers():
            while pending:
                pending.extend(islice(futures, 1))
                yield pending.popleft().result()

        return answers()


def loky_pool(repository, jobs):
    """Unlike the standard library's process pool, loky neither forks nor runs the calling script again."""
    from loky import ProcessPoolExecutor

    arguments = (str(repository.path), True)
    return _ExecutorPool(ProcessPoolExecutor(jobs, initializer=_start_worker, initargs=arguments), jobs)


def thread_pool(repository, jobs):
    from concurrent.futures import ThreadPoolExecutor

    arguments = (str(repository.path), False)
    return _ExecutorPool(ThreadPoolExecutor(jobs, initializer=_start_worker, initargs=arguments), jobs)


@cache
def _console():
    from rich.console import Console

    return Console()


def rich_wrapped(line, width):
    """Only the wrapping is left to rich, so this is the least that its tables would cost."""
    from rich.text import Span, Text

    text = Text()
    for words, style in line:
        text.spans.append(Span(len(text), len(text) + len(words), style))
        text.append(words)
    parts = text.wrap(_console(), width)
    return [[(part.plain[one.start : one.end], one.style) for one in part.spans] for part in parts]
