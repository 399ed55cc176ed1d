"""Sets libgit2 up, opens a repository with it, and says why when that fails.

pygit2 takes longer to import than most commands take to run, so this module is imported only when it is needed.
"""

import re
import threading
from pathlib import Path

import pygit2
from pygit2 import GitError
from pygit2.enums import RepositoryOpenFlag

from ledger.errors import InputError
from ledger.storage.opening import DamagedCopyError, held_a_ledger
from ledger.storage.places import hint_to_trust

__all__ = ["GitError", "open_git"]

_EXTENSIONS_LOCK = threading.Lock()

# Without this libgit2 never calls fsync. It must be set before any repository is opened.
pygit2.settings.enable_fsync_gitdir(True)
# By default libgit2 keeps whole packs mapped and 256 MiB of objects, in each process. A walk reads each object once.
pygit2.settings.mwindow_size = 2 << 20
pygit2.settings.mwindow_mapped_limit = 32 << 20
pygit2.settings.cache_max_size(4 << 20)


def open_git(path: Path, flags: RepositoryOpenFlag = RepositoryOpenFlag.NO_SEARCH) -> pygit2.Repository | None:
    """Open the git repository exactly at `path`, or return None if there is none. One that is unusable raises."""
    try:
        return _open(path, flags)
    except (GitError, OSError, ValueError) as error:
        refusal = str(error).removeprefix(f"{path}: ")
    if hint := hint_to_trust(refusal):
        raise InputError("no_ledger", f"{path} belongs to another user.", hint)
    if "object format 'sha256'" in refusal:
        return None  # It may be a target, but it cannot hold a ledger.
    config = re.search(r"failed to parse config file: (.*) \(in (.+):([0-9]+)", refusal)
    if config and Path(config[2]).resolve() != (path / "config").resolve():
        message = f"Git's config file {config[2]} is malformed at line {config[3]}: {config[1]}."
        raise InputError("no_repository", message, "Correct that line.")
    if held_a_ledger(path):
        if found := re.search("unsupported extension name (.+)", refusal):
            message = f"{path} uses the git setting {found[1]}, which this release cannot read."
            raise InputError("no_repository", message, f"Make a copy without it: ledger clone {path} --ledger DIR")
        missing = [name for name in ("HEAD", "objects", "refs") if not (path / name).exists()]
        if missing:
            raise DamagedCopyError(path, f"it lacks git's {' and '.join(missing)}")
        raise DamagedCopyError(path, f"line {config[3]} of its config file is malformed" if config else refusal)
    return None


def _open(path: Path, flags: RepositoryOpenFlag) -> pygit2.Repository:
    try:
        return pygit2.Repository(path, flags)
    except GitError as error:
        if "extensions.refstorage" not in str(error):
            raise
    # libgit2 can read the objects of a reftable repository, though not its refs. The permission is for the whole
    # process, so it is taken back: other users of pygit2 would find no refs there.
    with _EXTENSIONS_LOCK:
        allowed = pygit2.settings.extensions
        pygit2.settings.set_extensions([*allowed, "refstorage"])
        try:
            return pygit2.Repository(path, flags)
        finally:
            pygit2.settings.set_extensions(allowed)
