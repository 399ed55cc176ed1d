"""Writes small files that only their owner may read."""

import os
from pathlib import Path

from ledger.storage.disk import sync_file, sync_folder


def write_private(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Write the file durably and atomically. Without `replace`, an existing file raises FileExistsError."""
    import tempfile  # Commands that only read would pay for it too.

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".new-")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            sync_file(descriptor)
        (os.replace if replace else os.link)(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    sync_folder(path.parent)
