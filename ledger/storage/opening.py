"""Recognises a ledger's own folder by its files, without asking git."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ledger.errors import VerificationError
from ledger.storage.local_state import VERIFIED_HEAD
from ledger.trust.layout import BRANCH
from ledger.trust.trees import DAMAGED, RESTORE

REF = f"refs/heads/{BRANCH}"
SPARE_REF = "spare-ref"
LOCK_NAME = "ledger.lock"
_OWN_CONFIG = re.compile(
    rb"\[core\]\n(\t(bare = true|repositoryformatversion = 0|fsync = all|fsyncMethod = fsync"
    rb"|(filemode|ignorecase|precomposeunicode|symlinks) = (true|false))\n)+"
)


class DamagedCopyError(VerificationError):
    """The files of this copy are damaged. No event is at fault, and another copy may be whole."""

    def __init__(self, path: Path, damage: str, hint: str = RESTORE) -> None:
        super().__init__(0, DAMAGED, f"The ledger at {path} is damaged: {damage}.", hint)
        self.damage = damage
        self._path = path

    def __str__(self) -> str:
        return self.message

    def __reduce__(self) -> tuple[type, tuple[Path, str, str]]:
        return type(self), (self._path, self.damage, self.hint)


def held_a_ledger(path: Path) -> bool:
    """Say whether a folder has files that exist only once a ledger's branch has. A killed `init` leaves none."""
    own_files = (VERIFIED_HEAD, SPARE_REF)
    return any((path / name).is_file() for name in own_files) or all(
        (path / name).is_file() for name in (LOCK_NAME, REF)
    )


def is_as_created(path: Path) -> bool:
    """Say whether a folder is this user's ledger, with the config that `init` or `clone` wrote and no other.

    It is then a bare repository that keeps its refs in files. About any other folder, git has to be asked.
    """
    with suppress(OSError):
        if held_a_ledger(path) and path.stat().st_uid == os.geteuid():
            is_laid_out = (path / "HEAD").is_file() and (path / "objects").is_dir() and (path / "refs").is_dir()
            config = (path / "config").read_bytes()
            return is_laid_out and b"\tbare = true\n" in config and _OWN_CONFIG.fullmatch(config) is not None
    return False
