"""Tells which files of a checkout nobody has touched, and makes a checkout of those alone.

It rests on the time of an inode's last change (ctime), which no program can set. Writing to a file moves it, and so
does a new mode, owner, attribute, link or name. A folder's moves whenever an entry comes or goes.
"""

import mmap
import os
import stat
import sys
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

Identity = tuple[int, int]  # These are a file's inode and its size.
# Network and user-space file systems cache or invent times.
_LOCAL_DISKS = ("btrfs", "ext3", "ext4", "overlay", "xfs")
_MAX_TICK_SECONDS = 0.1


class Seal(NamedTuple):
    """A moment at which a checkout was known to be right. All times are in nanoseconds."""

    modified: int  # Every file has this mtime.
    changed: int  # No file or folder has a later ctime, and any change since gives one.
    clock: int  # This is the clock's lead on the time since boot. It shrinks if the clock is set back.


def can_seal(scratch: Path) -> bool:
    """Return whether every write shows in the ctime of this folder's files."""
    try:
        if _file_system(scratch) not in _LOCAL_DISKS:
            return False
        # On tmpfs, even under an overlay, a write to a mapped page that was first read leaves no trace.
        with tempfile.TemporaryFile(dir=scratch, buffering=0) as file:
            file.write(b"0")
            with mmap.mmap(file.fileno(), 1) as page:
                first, before = page[0], os.fstat(file.fileno()).st_ctime_ns
                _wait_until_after(before, scratch)
                page[0] = first + 1
            return os.fstat(file.fileno()).st_ctime_ns != before
    except OSError:
        return False


def identities(root: Path, files: Collection[str]) -> dict[str, Identity]:
    with _opened(root) as top:
        statuses = ((path, os.lstat(path, dir_fd=top)) for path in files)
        return {path: (status.st_ino, status.st_size) for path, status in statuses}


def renew(root: Path, files: Collection[str]) -> Seal:
    """Give some files and their folders the present time, as if they had just been written, and seal them."""
    times = (now := _now(root.parent), now)
    with _opened(root) as top:
        for folder in sorted(_folders_of(files)):
            if not stat.S_ISDIR(os.lstat(folder, dir_fd=top).st_mode):
                raise NotADirectoryError(folder)
            os.utime(folder, ns=times, dir_fd=top)
        for path in files:
            os.utime(path, ns=times, dir_fd=top, follow_symlinks=False)
    return seal_now(root, now)


def seal_now(root: Path, modified: int) -> Seal:
    seal = Seal(modified, _now(root.parent), time.time_ns() - _since_boot())
    _wait_until_after(seal.changed, root.parent)
    return seal


def reduce_to_untouched(
    root: Path, sealed: Collection[str], wanted: Mapping[str, Identity], seal: Seal, trash: Path
) -> dict[str, Identity]:
    """Leave in `root` only those of the `sealed` files that are wanted and untouched, and return them.

    Nothing is repaired in place. A folder that changed, or holds what must go, is moved to `trash` and made anew, and
    only what is untouched is moved back. That breaks the seal.
    """
    if -_since_boot() + time.time_ns() < seal.clock:  # In this order, a pause between the readings raises no alarm.
        raise OSError("The clock was set back.")
    before = _folders_of(sealed)
    with _opened(root) as top:
        real, changed = _surveyed(top, before, seal)
        if len(real) <= len(before):
            wanted = {path: identity for path, identity in wanted.items() if _parent(path) in real}
        kept = _untouched(top, wanted, seal)
    folders = before
    if len(kept) < len(sealed):
        folders = _folders_of(kept)
        changed.update(map(_parent, (*(before - folders), *(path for path in sealed if path not in kept))))
    entries: dict[str, list[str]] = {folder: [] for folder in sorted({"", *(changed & folders)})}
    for path in (*folders, *kept):
        if (siblings := entries.get(path.rpartition("/")[0])) is not None:
            siblings.append(path)
    for number, (folder, paths) in enumerate(entries.items()):
        old = (root / folder).rename(trash / str(number))
        (root / folder).mkdir()
        for path in sorted(paths):
            os.rename(f"{old}/{path.rpartition('/')[2]}", f"{root}/{path}")
    return kept


def _surveyed(top: int, folders: Iterable[str], seal: Seal) -> tuple[set[str], set[str]]:
    """Return the folders that are reached through no symbolic link, with the root, and those of them that changed."""
    real, changed = {""}, set()
    for folder in sorted(folders):
        with suppress(FileNotFoundError):
            if _parent(folder) in real and stat.S_ISDIR((status := os.lstat(folder, dir_fd=top)).st_mode):
                real.add(folder)
                if status.st_ctime_ns > seal.changed:
                    changed.add(folder)
    return real, changed


def _untouched(top: int, files: Mapping[str, Identity], seal: Seal) -> dict[str, Identity]:
    untouched, (modified, changed, _) = dict(files), seal
    for path, identity in files.items():
        try:
            status = os.lstat(path, dir_fd=top)
        except FileNotFoundError:
            del untouched[path]
            continue
        # A file keeps its times when its folder is renamed, so the inode must be the right one too.
        is_same = (status.st_ino, status.st_size) == identity
        if not is_same or status.st_ctime_ns > changed or status.st_mtime_ns != modified:
            del untouched[path]
    return untouched


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def _folders_of(files: Iterable[str]) -> set[str]:
    """Return every folder on the way to some files, except the root."""
    found, level = set[str](), {path.rpartition("/")[0] for path in files}
    while level := level - found - {""}:
        found |= level
        level = set(map(_parent, level))
    return found


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _now(folder: Path) -> int:
    """Read the clock that the file system uses."""
    os.utime(folder)
    return folder.stat().st_ctime_ns


def _since_boot() -> int:
    if sys.platform != "linux":
        raise OSError("Only Linux tells the time since boot.")
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def _wait_until_after(moment: int, folder: Path) -> None:
    """Wait for the file system's clock to pass a moment. It moves in ticks, and a change in the same one is unseen."""
    ends = time.monotonic() + _MAX_TICK_SECONDS
    while True:
        is_late = time.monotonic() > ends
        if _now(folder) > moment:
            return
        if is_late:
            raise TimeoutError(f"The clock of {folder} is too coarse, or was set back.")
        time.sleep(0.001)


def _file_system(folder: Path) -> str | None:
    """Return the type of the file system that holds a folder. Without Linux's /proc this raises OSError."""
    with _opened(folder) as descriptor:
        mount = Path(f"/proc/self/fdinfo/{descriptor}").read_bytes().partition(b"mnt_id:")[2].split()[:1]
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        if line.split()[:1] == mount:
            return os.fsdecode(line.partition(b" - ")[2].split()[0])
    return None
