"""Limits what git may allocate while it fetches, so that one pushed object cannot exhaust every copy's memory.

Git streams a large blob, but holds a commit, a tree or a delta's result whole. It has no limit on an object's size,
only GIT_ALLOC_LIMIT on each allocation. That covers its tables of objects too, so the limit grows with their number.
"""

import re
from contextlib import suppress
from pathlib import Path

from ledger.events.terms import MAX_FILE_BYTES

MAX_OBJECT_BYTES = 64 << 20
MIN_OBJECT_BYTES = 9  # In a pack, an object takes at least a byte of header and an empty zlib stream.
STREAM_LARGE_BLOBS = f"core.bigFileThreshold={MAX_FILE_BYTES}"
# By default git maps whole packs, and keeps 96 MiB of the bases of deltas.
SMALL_CACHES = ("core.packedGitWindowSize=8m", "core.packedGitLimit=32m", "core.deltaBaseCacheLimit=16m")
_TABLE_BYTES = 256  # Git's tables get this much for each object. pack-objects needs the most, up to 144.
_INDEX_BYTES = 28  # Each object takes this much of a pack's index.
_REFUSED = re.compile(r"attempting to allocate ([0-9]{1,20}) over limit")
_COUNTED = re.compile(r"(?:ing objects: +(?:[0-9]+% \([0-9]+/)?|Total )([0-9]{1,10})")


def allocation_limit(objects: int) -> int:
    """Return the largest allocation, in bytes, that git may make in a repository with this many objects."""
    return MAX_OBJECT_BYTES + _TABLE_BYTES * objects


def small_buffers(url: str) -> list[str]:
    """Return git options that override a large http.postBuffer, which many users set and which exceeds the limit."""
    scopes = ["http", *([f"http.{url}"] if url.startswith("http") and "=" not in url else [])]
    return [word for scope in scopes for word in ("-c", f"{scope}.postBuffer=1m")]


def packed_objects(git_folder: Path) -> int:
    """Estimate the object count from the sizes of the pack indexes."""
    size = 0
    for index in git_folder.glob("objects/pack/*.idx"):
        with suppress(OSError):  # Another process may have just merged this pack away.
            size += index.stat().st_size
    return size // _INDEX_BYTES


def announced_objects(stderr: str) -> int:
    """Return how many objects git's progress messages said it would transfer, or 0 if they named no number."""
    return max(map(int, _COUNTED.findall(stderr)), default=0)


def refused_bytes(stderr: str) -> int:
    """Return the size of the allocation at which git gave up, or 0 if none was refused."""
    return max(map(int, _REFUSED.findall(stderr)), default=0)
