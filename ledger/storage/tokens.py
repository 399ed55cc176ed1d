"""Lease tokens: `L7-<random>`. The ledger keeps only their hash."""

import hashlib
import os
import re
from pathlib import Path

from ledger.storage.private_files import write_private

_TOKEN = re.compile(r"(L[0-9]{1,9})-[0-9a-f]{32}")


def new_token(lease_id: str) -> str:
    return f"{lease_id}-{os.urandom(16).hex()}"


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def lease_of(token: str) -> str | None:
    match = _TOKEN.fullmatch(token)
    return match[1] if match else None


class TokenFolder:
    """Tokens kept for the commands that finish work by its id. Filed by hash, so a stale one matches nothing."""

    def __init__(self, git_folder: Path) -> None:
        self._folder = git_folder / "tokens"

    def keep(self, token: str) -> None:
        write_private(self._folder / token_hash(token), token.encode())

    def find(self, sha256: str) -> str | None:
        try:
            return (self._folder / sha256).read_text()
        except (FileNotFoundError, PermissionError):
            return None
