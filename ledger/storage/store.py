"""Writes to a ledger's git repository. Callers must hold its lock."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from threading import Thread
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ledger.errors import InputError, LedgerError, UnavailableError
from ledger.storage import branch_file, reftable
from ledger.storage.damage import PACKS, is_stored
from ledger.storage.disk import DURABLE_GIT, sync_folder
from ledger.storage.git_command import git
from ledger.storage.git_memory import STREAM_LARGE_BLOBS
from ledger.storage.last_trees import LastTrees
from ledger.storage.lock import locked
from ledger.storage.opening import LOCK_NAME, REF, DamagedCopyError
from ledger.storage.packs import Pack
from ledger.storage.places import is_in_use
from ledger.storage.repository import Repository, git_error
from ledger.trust.growing_tree import GrowingTree
from ledger.trust.layout import BRANCH

MAX_PACKS = 64
PACK_LOCK = "pack.lock"
_REPACK = ("repack", "-dnq", "--geometric=2", "--no-write-bitmap-index")


class NewCommit(NamedTuple):
    """A commit to write, whose tree is `base_tree` with `files` added."""

    parent: str | None
    base_tree: str | None  # This is the parent's tree, except in a repair.
    files: Mapping[str, bytes]
    author: str
    time: str
    message: str


_MERGES = WeakKeyDictionary[Repository, Thread]()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a disk error inside the block into an `UnavailableError` that says what to check."""
    try:
        yield
    except LedgerError:
        raise
    except (OSError, git_error()) as error:
        hint = "Nothing was recorded. Check the disk's free space and the folder's permissions, then try again."
        raise UnavailableError("write_failed", f"Cannot write to {path}: {error}", hint) from None


@contextmanager
def new_repository(path: Path) -> Iterator[Repository]:
    """Create and lock a repository with no ledger yet. A killed attempt, known by its lock file, is resumed."""
    from pygit2 import init_repository

    from ledger.storage.libgit2 import open_git

    if not (path / LOCK_NAME).exists() and is_in_use(path):
        existing = open_git(path)
        if existing is None or not existing.is_bare:
            raise InputError("folder_in_use", f"{path} is in use.", "Pass --ledger with a new or empty folder.")
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)
    with writing(path), locked(path / LOCK_NAME):
        existing = open_git(path)
        if existing is not None and Repository(existing).head():  # A damaged ledger raises here.
            raise InputError("ledger_exists", f"There is already a ledger at {path}.", "See it: ledger status")
        for leftover in ("config.lock", "HEAD.lock"):
            (path / leftover).unlink(missing_ok=True)
        created = existing or init_repository(path, bare=True, initial_head=BRANCH)
        created.config["core.fsync"], created.config["core.fsyncMethod"] = "all", "fsync"
        yield Repository(created)


def write_commit(repository: Repository, commit: NewCommit) -> tuple[str, str]:
    """Store the commit durably, without moving the branch. Return the ids of the commit and of its tree."""
    pack = Pack()
    trees = LastTrees(repository)
    growing = GrowingTree(trees, commit.base_tree, lambda kind, content: trees.add(pack.add(kind, content), content))
    for path, content in sorted(commit.files.items()):
        growing.add(path, pack.add("blob", content))
    tree = growing.id()
    seconds = int(datetime.fromisoformat(commit.time).timestamp())
    author = f"{commit.author} <{commit.author}@ledger.invalid> {seconds} +0000"
    parent = f"parent {commit.parent}\n" if commit.parent else ""
    created = pack.add(
        "commit", f"tree {tree}\n{parent}author {author}\ncommitter {author}\n\n{commit.message}".encode()
    )
    pack.write(repository.path / PACKS)
    trees.keep_added()
    return created.hex(), tree


def move_branch(repository: Repository, expected: str | None, commit: str) -> None:
    """Move the branch from `expected` to `commit`, first removing any ref lock that a killed process left."""
    if repository.has_reftable:
        reftable.update(repository.path, REF, commit, expected or "")
        return
    stale_lock = repository.path / f"{REF}.lock"
    if stale_lock.exists():
        time.sleep(0.2)  # A git command that is still running releases the lock within this time.
        stale_lock.unlink(missing_ok=True)
    branch_file.compare_and_swap(repository, expected, commit)


def keep_abandoned(repository: Repository, commit: str) -> str:
    """Create a ref for commits that the branch is about to drop, so that git keeps them. Return the ref's name."""
    ref = f"refs/ledger/abandoned/{commit[:12]}"
    with writing(repository.path):
        set_ref(repository, ref, commit)
    return ref


def set_ref(repository: Repository, ref: str, commit: str) -> None:
    """Point a ref other than the branch at `commit`, durably."""
    if repository.has_reftable:
        reftable.update(repository.path, ref, commit)
    else:
        repository.git.references.create(ref, commit, force=True)
        sync_folder((repository.path / ref).parent)  # On macOS, libgit2's own fsync stops at the drive's cache.


def drop_if_broken(repository: Repository, ref: str) -> None:
    """Delete a ref's file if it is unreadable or names a missing object. Git refuses to fetch while there is one."""
    with suppress(DamagedCopyError):
        if repository.has_reftable or (target := repository.resolve(ref)) is None or is_stored(repository, target):
            return
    (repository.path / ref).unlink(missing_ok=True)


def consolidate(repository: Repository) -> None:
    """Merge small packs in the background once there are many. Wait for the merge if writing gets far ahead."""
    with suppress(OSError, RuntimeError):  # No thread can start once Python is shutting down.
        packs = sum(name.endswith(".idx") for name in os.listdir(repository.path / PACKS))
        if repository not in _MERGES:
            if packs >= MAX_PACKS:
                merge = Thread(target=_merge, args=(repository.path,), daemon=False)
                merge.start()
                _MERGES[repository] = merge
        elif packs >= 4 * MAX_PACKS or not _MERGES[repository].is_alive():
            await_merge(repository)
            repository.reopen()


def await_merge(repository: Repository) -> None:
    """Wait for the background merge of packs, if one is running."""
    if (merge := _MERGES.pop(repository, None)) is not None:
        merge.join()


def _merge(path: Path) -> None:
    """Run `git repack`. A failure leaves the packs as they were, so it is not reported."""
    with suppress(UnavailableError, OSError), locked(path / PACK_LOCK, timeout=0):
        git(path, "--git-dir=.", *DURABLE_GIT, "-c", STREAM_LARGE_BLOBS, *_REPACK)
