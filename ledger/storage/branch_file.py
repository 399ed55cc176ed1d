"""Moves the branch by git's own protocol: fill `REF.lock`, then rename it over `REF`.

Creating one file and freeing another costs more than all the rest of a move, so the file that is replaced is kept as a
spare, and becomes the next lock file.

This is hand-written because pygit2's references fall further short of the target for an experiment in four commits,
which is 2.5 times MLflow's rate. `benchmarks/plumbing.py` measures both.
"""

import os
from contextlib import suppress
from pathlib import Path

from ledger.errors import UnavailableError
from ledger.storage.disk import sync_file, sync_folder
from ledger.storage.opening import REF, SPARE_REF
from ledger.storage.repository import Repository


def compare_and_swap(repository: Repository, expected: str | None, commit: str) -> None:
    """Move the branch to `commit` and sync it to disk, but only if it is still at `expected`."""
    ref, spare = repository.path / REF, f"{repository.path}/{SPARE_REF}"
    lock, line = f"{ref}.lock", f"{commit}\n".encode()
    descriptor = _open_lock_file(lock, spare, len(line))
    try:
        with open(descriptor, "wb") as file:
            if repository.resolve(REF) != expected:
                raise UnavailableError("busy", "Something else moved the ledger's branch just now.", "Try again.")
            file.write(line)
            file.flush()
            sync_file(descriptor)
        with suppress(OSError):  # This fails if the branch is new or packed, or if there are no hard links.
            os.link(ref, spare)
        os.replace(lock, ref)
    except (OSError, UnavailableError):
        Path(lock).unlink(missing_ok=True)
        raise
    sync_folder(ref.parent)


def _open_lock_file(lock: str, spare: str, size: int) -> int:
    """Create the lock file, from the spare file if that is safe to overwrite, and return its descriptor."""
    with suppress(OSError):
        found = os.lstat(spare)
        try:
            # A spare with a second link is still the branch (after a kill), or is shared with a hard-linked copy.
            if (found.st_nlink, found.st_size, found.st_uid) == (1, size, os.geteuid()) and os.access(spare, os.W_OK):
                os.link(spare, lock)
                return os.open(lock, os.O_WRONLY)
        finally:
            os.unlink(spare)
    os.makedirs(os.path.dirname(lock), exist_ok=True)  # Copying tools drop it if it is empty, as after `git gc`.
    return os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
