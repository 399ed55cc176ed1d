"""Keeps the trees of one commit for the next, which libgit2 would find only by searching every pack.

Between processes they are kept in a file, so that a write needs no libgit2 at all. A tree is looked up by its hash, so
a stale or damaged file is merely of no use.
"""

from contextlib import suppress
from weakref import WeakKeyDictionary

import msgspec

from ledger.storage.repository import Repository
from ledger.trust.growing_tree import object_id
from ledger.trust.trees import ObjectKind

_FILE = "last-trees"
_KEPT = 5  # The trees from the root down to an event's files are the last that a commit adds.
_WRITTEN = WeakKeyDictionary[Repository, dict[str, bytes]]()


class LastTrees:
    """Reads trees, from the last commit's if it can, and notes those of the next commit."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._known = _WRITTEN.get(repository) or _load(repository)
        self._added: dict[str, bytes] = {}

    def read(self, oid: str, kind: ObjectKind, limit: int) -> bytes | None:
        return self._known.get(oid) or self._repository.read(oid, kind, limit)

    def add(self, oid: bytes, content: bytearray) -> bytes:
        self._added[oid.hex()] = bytes(content)
        return oid

    def keep_added(self) -> None:
        _WRITTEN[self._repository] = dict(list(self._added.items())[-_KEPT:])


def save(repository: Repository) -> None:
    """Leave the trees that this process wrote last for the next one."""
    if trees := _WRITTEN.pop(repository, None):
        with suppress(OSError):
            (repository.path / _FILE).write_bytes(msgspec.msgpack.encode(list(trees.values())))


def _load(repository: Repository) -> dict[str, bytes]:
    with suppress(OSError, msgspec.DecodeError):
        trees = msgspec.msgpack.decode((repository.path / _FILE).read_bytes(), type=list[bytes])
        return {object_id("tree", tree).hex(): tree for tree in trees}
    return {}
