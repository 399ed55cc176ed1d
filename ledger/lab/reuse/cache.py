"""The private folder in which checkouts wait between runs.

A checkout enters and leaves it by one rename. So it needs no lock, no two runs get the same checkout, and a process
that is killed leaves nothing half done in it.
"""

import os
import re
import secrets
import stat
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ledger.target.temporary_files import checkout_cache

MAX_CHECKOUTS, MAX_BYTES, MAX_IDLE_SECONDS = 8, 4 << 30, 24 * 3600
_NAME = re.compile(r"([0-9a-f]+)-([0-9]+)-([0-9]+)-[0-9a-f]+")


class _Entry(NamedTuple):
    stored_ns: int
    kind: str
    size: int
    path: Path


def take(kind: str, destination: Path) -> bool:
    """Move the newest checkout of a kind out of the cache, and return whether there was one."""
    for entry in _entries():
        with suppress(OSError):  # Another run may have been quicker.
            if entry.kind == kind:
                entry.path.rename(destination)
                return True
    return False


def store(kind: str, source: Path, size: int) -> None:
    folder = checkout_cache()
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    if size <= MAX_BYTES and _is_private(folder):
        source.rename(folder / f"{kind}-{size}-{time.time_ns()}-{secrets.token_hex(4)}")


def trim(scratch: Path) -> None:
    """Move the checkouts that are too old or too many to a scratch folder, with which they are removed."""
    count = size = 0
    for entry in _entries():
        is_recent = abs(time.time_ns() - entry.stored_ns) < MAX_IDLE_SECONDS * 1e9
        if is_recent and count < MAX_CHECKOUTS and size + entry.size <= MAX_BYTES:
            count, size = count + 1, size + entry.size
        else:
            with suppress(OSError):
                entry.path.rename(tempfile.mkdtemp(dir=scratch))


def _entries() -> list[_Entry]:
    """Return the checkouts in the cache, the newest first."""
    with suppress(OSError):
        if _is_private(folder := checkout_cache()):
            found = filter(None, map(_NAME.fullmatch, os.listdir(folder)))
            return sorted((_Entry(int(one[3]), one[1], int(one[2]), folder / one[0]) for one in found), reverse=True)
    return []


def _is_private(folder: Path) -> bool:
    """Anyone could have made a folder of this name first."""
    status = folder.lstat()
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077
