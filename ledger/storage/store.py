"""Writing a ledger's git repository. Callers hold its lock."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import pygit2

from ledger.errors import InputError, UnavailableError
from ledger.storage.git_command import git
from ledger.storage.git_memory import STREAM_LARGE_BLOBS
from ledger.storage.lock import locked
from ledger.storage.packs import Pack
from ledger.storage.places import is_in_use
from ledger.storage.repository import REF, Repository, open_git
from ledger.trust.growing_tree import GrowingTree
from ledger.trust.layout import BRANCH

LOCK_NAME = "ledger.lock"
MOST_PACKS = 64
_PACKS = "objects/pack"
_REPACK = ("repack", "-dnq", "--geometric=2", "--no-write-bitmap-index")


class NewCommit(NamedTuple):
    parent: str | None
    base_tree: str | None  # the parent's, except in a repair
    files: Mapping[str, bytes]
    author: str
    time: str
    message: str


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failing disk into an error with advice."""
    try:
        yield
    except (OSError, pygit2.GitError) as error:
        hint = "Nothing was recorded. Check the disk's free space and the folder's permissions, then try again."
        raise UnavailableError("write_failed", f"Cannot write to {path}: {error}", hint) from None


@contextmanager
def new_repository(path: Path) -> Iterator[Repository]:
    """A locked repository with no ledger yet. The lock file marks the folder as ours, so a killed run can resume."""
    if not (path / LOCK_NAME).exists() and is_in_use(path):
        existing = open_git(path)
        if existing is None or not existing.is_bare:
            raise InputError("folder_in_use", f"{path} is in use.", "Pass --ledger with a new or empty folder.")
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)
    with writing(path), locked(path / LOCK_NAME):
        existing = open_git(path)
        if existing is not None and REF in existing.references:
            raise InputError("ledger_exists", f"There is already a ledger at {path}.", "See it: ledger status")
        for leftover in ("config.lock", "HEAD.lock"):
            (path / leftover).unlink(missing_ok=True)
        created = existing or pygit2.init_repository(path, bare=True, initial_head=BRANCH)
        created.config["core.fsync"] = "all"
        yield Repository(created)


def write_commit(repository: Repository, commit: NewCommit) -> tuple[str, str]:
    """Stores the commit durably, without moving the branch. Returns its id and its tree's."""
    pack = Pack()
    growing = GrowingTree(repository, commit.base_tree, pack.add)
    for path, content in sorted(commit.files.items()):
        growing.add(path, pack.add("blob", content))
    tree = growing.id()
    seconds = int(datetime.fromisoformat(commit.time).timestamp())
    author = f"{commit.author} <{commit.author}@ledger.invalid> {seconds} +0000"
    parent = f"parent {commit.parent}\n" if commit.parent else ""
    created = pack.add(
        "commit", f"tree {tree}\n{parent}author {author}\ncommitter {author}\n\n{commit.message}".encode()
    )
    pack.write(repository.path / _PACKS)
    return created.hex(), tree


def move_branch(repository: Repository, expected: str | None, commit: str) -> None:
    stale_lock = repository.path / f"{REF}.lock"
    if stale_lock.exists():
        time.sleep(0.2)  # a git command that is really running lets go within this time
        stale_lock.unlink(missing_ok=True)
    with repository.git.transaction() as transaction:
        transaction.lock_ref(REF)
        if repository.head() != expected:
            raise UnavailableError("busy", "Something else moved the ledger's branch just now.", "Try again.")
        transaction.set_target(REF, commit)


def keep_abandoned(repository: Repository, commit: str) -> str:
    """Gives a history that the branch is about to leave a ref of its own."""
    ref = f"refs/ledger/abandoned/{commit[:12]}"
    with writing(repository.path):
        repository.git.references.create(ref, commit, force=True)
    return ref


def consolidate(repository: Repository) -> None:
    """Merges small packs once there are many. Failing to loses nothing, so it is never an error."""
    with suppress(UnavailableError, OSError):
        if sum(name.endswith(".idx") for name in os.listdir(repository.path / _PACKS)) >= MOST_PACKS:
            with locked(repository.path / "pack.lock", patience=0):
                git(repository.path, "--git-dir=.", "-c", STREAM_LARGE_BLOBS, *_REPACK)
            repository.reopen()
