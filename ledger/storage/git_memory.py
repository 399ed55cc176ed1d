"""A ceiling on what git may allocate while it fetches, so that one pushed object cannot exhaust every copy's memory.

Git streams a large blob, but holds a commit, a tree or a delta's result whole. It has no limit on an object's size,
only GIT_ALLOC_LIMIT on each allocation. That covers its tables of objects too, so the ceiling grows with their number.
"""

import re
from contextlib import suppress
from pathlib import Path

from ledger.events.terms import MAX_FILE_BYTES

MAX_OBJECT_BYTES = 64 << 20
STREAM_LARGE_BLOBS = f"core.bigFileThreshold={MAX_FILE_BYTES}"
_TABLE_BYTES = 256  # for each object; pack-objects needs most, up to 144
_INDEX_BYTES = 28  # for each object in a pack's index
_REFUSED = re.compile(r"attempting to allocate ([0-9]{1,20}) over limit")
_COUNTED = re.compile(r"(?:ing objects: +(?:[0-9]+% \([0-9]+/)?|Total )([0-9]{1,10})")


def ceiling(objects: int) -> int:
    return MAX_OBJECT_BYTES + _TABLE_BYTES * objects


def small_buffers(url: str) -> list[str]:
    """Git's options that undo a large http.postBuffer, which many users set and which would pass the ceiling."""
    scopes = ["http", *([f"http.{url}"] if url.startswith("http") and "=" not in url else [])]
    return [word for scope in scopes for word in ("-c", f"{scope}.postBuffer=1m")]


def packed_objects(git_folder: Path) -> int:
    """Roughly."""
    size = 0
    for index in git_folder.glob("objects/pack/*.idx"):
        with suppress(OSError):  # merged just now
            size += index.stat().st_size
    return size // _INDEX_BYTES


def announced_objects(stderr: str) -> int:
    return max(map(int, _COUNTED.findall(stderr)), default=0)


def refused_bytes(stderr: str) -> int:
    """The allocation at which git gave up, or 0."""
    return max(map(int, _REFUSED.findall(stderr)), default=0)
