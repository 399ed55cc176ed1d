"""Finds damage to a ledger's git objects: quickly before reads and writes, and thoroughly for `ledger sync`."""

import hashlib
import os
import re
import struct
import time
import zlib
from contextlib import suppress
from pathlib import Path

from ledger.storage.git_command import GitFailedError, git
from ledger.storage.opening import DamagedCopyError
from ledger.storage.packs import INDEX_HEADER
from ledger.storage.repository import Repository, git_error

PACKS = "objects/pack"
RECHECK_SECONDS = 1.0
_SAMPLES = "pack-samples"
_HEAD_FILE = re.compile(rb"ref:\s*refs/|[0-9a-f]{40}")
_HASH_BYTES = 20
_MAX_IDS_READ = 100_000
_FIRST_ID_OFFSET = 8 + 4 * 256  # In a pack's index, the ids follow a header and a table. See gitformat-pack.


class QuickCheck:
    """Notices a pack that was cut short or lost, from a few bytes of each. It misses a change in the middle of one.

    A pack ends with a checksum, which its index repeats. To notice a lost pack, one object of each is remembered in a
    file. Merging packs keeps those objects.
    """

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._due = 0.0

    def damage(self, head: str) -> DamagedCopyError | None:
        """Return any damage. After finding none it rests for a second, so that a run of writes pays for it once."""
        if time.monotonic() < self._due:
            return None
        if found := self._find(head):
            self._repository.release()  # Touching a mapped file that has been cut short would kill the process.
            return DamagedCopyError(self._repository.path, found)
        self._due = time.monotonic() + RECHECK_SECONDS
        return None

    def _find(self, head: str) -> str | None:
        repository, samples, expected = self._repository, set[bytes](), set[bytes]()
        unseen = {bytes.fromhex(head)}
        if not has_valid_head_file(repository.path):
            return "its file HEAD is malformed"
        for stem in _pack_stems(repository.path):
            with suppress(FileNotFoundError, PermissionError):  # Another process may be merging packs.
                sample, index_end = _read_ends(f"{stem}.idx")
                expected.add(sample)
                if _read_ends(f"{stem}.pack")[1][_HASH_BYTES:] != index_end[:_HASH_BYTES] or not index_end:
                    return f"{PACKS}/{os.path.basename(stem)}.pack or its index is cut short or overwritten"
                samples.add(sample)
                unseen = {oid for oid in unseen if not _is_listed(f"{stem}.idx", oid)}
        remembered = self._remembered()
        elsewhere = (expected | remembered | unseen) - samples
        # `git gc` may have pruned an object that no commit needs, so only a walk of the history can tell.
        if not all(is_stored(repository, oid.hex()) for oid in elsewhere) and not is_whole(repository, head):
            return "some of its git objects are missing"
        if samples != remembered:
            self._remember(samples)
        return None

    def _remembered(self) -> set[bytes]:
        with suppress(OSError):
            content = (self._repository.path / _SAMPLES).read_bytes()
            return {content[end - _HASH_BYTES : end] for end in range(_HASH_BYTES, len(content) + 1, _HASH_BYTES)}
        return set()

    def _remember(self, samples: set[bytes]) -> None:
        """Overwrite the file in place, and ignore errors. A wrong sample costs only a walk of the history."""
        path = self._repository.path / _SAMPLES
        with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.write(b"".join(samples))
            file.truncate()


def has_valid_head_file(git_folder: Path) -> bool:
    """Say whether git will accept the file HEAD. libgit2 asks only that it exists."""
    with suppress(OSError):
        return _HEAD_FILE.match((git_folder / "HEAD").read_bytes()) is not None
    return False


def is_stored(repository: Repository, oid: str) -> bool:
    with suppress(git_error(), OSError, ValueError):
        return oid in repository.git.odb
    return False


def is_whole(repository: Repository, commit: str) -> bool:
    """Say whether every commit, tree and file in the history of `commit` is there."""
    walk = ("-c", "core.commitGraph=false", "rev-list", "--objects", "--quiet", f"{commit}^{{commit}}", "--")
    try:
        git(repository.path, "--git-dir=.", *walk)
    except GitFailedError:
        return False
    return True


def broken_files(git_folder: Path) -> list[Path]:
    """Read every pack, index and loose object whole. Return those that fail a checksum, and packs with their index."""
    broken = [path for path in git_folder.glob("objects/??/*") if _is_broken_loose_object(path)]
    for stem in _pack_stems(git_folder):
        with suppress(FileNotFoundError):
            ends_agree = _read_ends(f"{stem}.pack")[1][_HASH_BYTES:] == _read_ends(f"{stem}.idx")[1][:_HASH_BYTES]
            if not (ends_agree and _passes_checksum(f"{stem}.pack") and _passes_checksum(f"{stem}.idx")):
                broken += [Path(f"{stem}.idx"), Path(f"{stem}.pack")]
    return broken


def _is_broken_loose_object(path: Path) -> bool:
    digest, inflater = hashlib.sha1(usedforsecurity=False), zlib.decompressobj()
    try:
        with path.open("rb") as file:
            while chunk := file.read(1 << 14):  # This inflates to at most about 16 MiB.
                digest.update(inflater.decompress(chunk))
    except FileNotFoundError:
        return False
    except zlib.error:
        return True
    return not path.name.startswith("tmp_") and digest.hexdigest() != path.parent.name + path.name


def _pack_stems(git_folder: Path) -> list[str]:
    folder = f"{git_folder}/{PACKS}"
    with suppress(OSError):
        names = os.listdir(folder)
        return [f"{folder}/{name[:-4]}" for name in names if name.startswith("pack-") and name.endswith(".idx")]
    return []


def _read_ends(path: str) -> tuple[bytes, bytes]:
    """Return the bytes at which an index has its first id, and the last two hashes of the file."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        end = max(0, os.fstat(descriptor).st_size - 2 * _HASH_BYTES)
        last = os.pread(descriptor, 2 * _HASH_BYTES, end)
        return os.pread(descriptor, _HASH_BYTES, _FIRST_ID_OFFSET), last.rjust(2 * _HASH_BYTES) if last else last
    finally:
        os.close(descriptor)


def _is_listed(index: str, oid: bytes) -> bool:
    """Say whether a pack's index has an id. Its table counts the ids up to each first byte."""
    with open(index, "rb", buffering=0) as file:
        table = file.read(_FIRST_ID_OFFSET)
        if len(table) < _FIRST_ID_OFFSET or not table.startswith(INDEX_HEADER) or not oid:
            return False
        first, end = struct.unpack_from(">II", bytes(4) + table[len(INDEX_HEADER) :], 4 * oid[0])
        size = min(max(0, end - first), _MAX_IDS_READ) * _HASH_BYTES
        return oid in os.pread(file.fileno(), size, _FIRST_ID_OFFSET + first * _HASH_BYTES)


def _passes_checksum(path: str) -> bool:
    digest, left = hashlib.sha1(usedforsecurity=False), os.path.getsize(path) - _HASH_BYTES
    with open(path, "rb") as file:
        while left > 0 and (chunk := file.read(min(left, 1 << 20))):
            digest.update(chunk)
            left -= len(chunk)
        return file.read() == digest.digest()
