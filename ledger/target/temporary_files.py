"""Recognises this program's own temporary files, which lie in the working tree if `TMPDIR` does."""

import os
import re
import tempfile
from pathlib import Path

_OWN_NAME = re.compile(
    r"ledger-(?:(?:agent|cargo|git|index|objects|run)-[a-z0-9_]{8}|turn-[0-9]+-[0-9a-f]{16}|checkouts-[0-9]+)"
)


def temporary_folder() -> Path:
    return Path(tempfile.gettempdir()).resolve()


def checkout_cache() -> Path:
    """Return the folder for reusable checkouts. It lies beside the runs' folders, so that a rename moves them."""
    return temporary_folder() / f"ledger-checkouts-{os.getuid()}"


def is_own_temporary(name: str) -> bool:
    """Return whether this program gives such a name to a temporary file or folder, whatever `TMPDIR` was then."""
    return _OWN_NAME.fullmatch(name) is not None
