"""Moves the branch by git's own protocol: fill `REF.lock`, then rename it over `REF`.

Making one file and freeing another costs more than all the rest of a move, so the file that is replaced is kept, and
becomes the next lock.
"""

import os
from contextlib import suppress
from pathlib import Path

from ledger.errors import UnavailableError
from ledger.storage.private_files import sync_folder
from ledger.storage.repository import REF, Repository

_SPARE = "spare-ref"


def swap(repository: Repository, expected: str | None, commit: str) -> None:
    """Durably, and only if the branch is still at `expected`."""
    ref, spare = repository.path / REF, f"{repository.path}/{_SPARE}"
    lock, line = f"{ref}.lock", f"{commit}\n".encode()
    descriptor = _take(lock, spare, len(line))
    try:
        with open(descriptor, "wb") as file:
            if repository.head() != expected:
                raise UnavailableError("busy", "Something else moved the ledger's branch just now.", "Try again.")
            file.write(line)
            file.flush()
            os.fsync(descriptor)
        with suppress(OSError):  # the branch is new or packed, or the file system has no hard links
            os.link(ref, spare)
        os.replace(lock, ref)
    except (OSError, UnavailableError):
        Path(lock).unlink(missing_ok=True)
        raise
    sync_folder(ref.parent)


def _take(lock: str, spare: str, size: int) -> int:
    with suppress(OSError):
        found = os.lstat(spare)
        try:
            # With another name, it is still the branch, after a kill, or else belongs to a linked copy too.
            if (found.st_nlink, found.st_size, found.st_uid) == (1, size, os.geteuid()) and os.access(spare, os.W_OK):
                os.link(spare, lock)
                return os.open(lock, os.O_WRONLY)
        finally:
            os.unlink(spare)
    return os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
