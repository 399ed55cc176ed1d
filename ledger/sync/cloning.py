"""Copies a ledger from a remote or a bundle, to keep or only to audit."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger.engine.catch_up import catch_up
from ledger.engine.clock import clock
from ledger.engine.reader import Progress, index_path
from ledger.errors import InputError
from ledger.index.database import Database
from ledger.storage import store
from ledger.storage.bundles import is_bundle, unbundle
from ledger.storage.local_state import LocalState
from ledger.storage.mounts import mount_of
from ledger.storage.places import common_git_folder
from ledger.storage.remote import FETCHED, Remote
from ledger.storage.repository import FOLDER_NAME, Repository
from ledger.storage.urls import checked_url


def clone(url: str, path: Path | None, progress: Progress | None, fetching: Progress | None = None) -> Path:
    """Copy a ledger, and return the new folder. Its branch is created last, at the remote's last valid commit."""
    url = checked_url(url)
    path = (path or common_git_folder(Path.cwd()) / FOLDER_NAME).absolute()
    is_new = not path.exists()
    with store.new_repository(path) as repository:
        try:
            remote = Remote(repository, url, fetching)
            valid = _verify(repository, unbundle(repository, url) if is_bundle(url) else _fetch(remote), progress)
        except BaseException:
            if is_new:
                shutil.rmtree(path, ignore_errors=True)
            raise
        local = LocalState(repository.path)
        if not is_bundle(url):  # A bundle cannot take a push, so it is no remote.
            local.set_remote(remote.url)
        store.move_branch(repository, None, valid)
        local.set_verified(valid)
        local.set_synced(clock())
    return path


@contextmanager
def temporary_copy(url: str) -> Iterator[Repository]:
    """Fetch the remote's branch, unverified, into a temporary repository that lasts as long as the block."""
    url = checked_url(url)
    with TemporaryDirectory(prefix="ledger-") as folder, store.new_repository(Path(folder)) as repository:
        _fetch(Remote(repository, url))
        yield Repository(repository.git, FETCHED)


def _fetch(remote: Remote) -> str:
    if (head := remote.fetch()) is None:
        hint = "Check the address. Whoever has the ledger publishes it with: ledger remote URL"
        raise InputError("no_ledger", f"{remote.url} has no ledger branch.", hint)
    return head


def _verify(repository: Repository, head: str, progress: Progress | None) -> str:
    with closing(Database(index_path(repository, mount_of(repository.path)))) as database:
        database.prepare()
        fault = catch_up(database, repository, head, progress)
        if fault is not None and database.position.head is None:
            raise fault
        return database.position.head or head
