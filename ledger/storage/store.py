"""Writing a ledger's git repository. Callers hold its lock."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import pygit2
from pygit2.enums import FileMode

from ledger.errors import InputError, UnavailableError
from ledger.storage.git_command import git
from ledger.storage.lock import locked
from ledger.storage.repository import REF, Repository, open_git
from ledger.trust.layout import BRANCH

LOCK_NAME = "ledger.lock"
PACK_EVERY = 256  # events
_MOST_LOOSE_FILES = 24  # each loose object costs an fsync; past this many, one pack is faster


class NewCommit(NamedTuple):
    parent: str | None
    base: str | None  # the commit whose tree it adds to: the parent, except in a repair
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
    if path.exists() and not (path / LOCK_NAME).exists() and (not path.is_dir() or any(path.iterdir())):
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
    seconds = int(datetime.fromisoformat(commit.time).timestamp())
    author = pygit2.Signature(commit.author, f"{commit.author}@ledger.invalid", seconds, 0)
    repo = repository.git
    if len(commit.files) > _MOST_LOOSE_FILES and commit.base == commit.parent:
        created = _write_pack(repository, commit, author)
        return created, str(repo[created].peel(pygit2.Tree).id)
    tree = _grow(repo, repo[commit.base].peel(pygit2.Tree) if commit.base else None, commit.files)
    parents = [commit.parent] if commit.parent else []
    return str(repo.create_commit(None, author, author, commit.message, tree, parents)), str(tree)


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


def pack(repository: Repository) -> None:
    """Loose objects take thirty times the space. Failing to pack loses nothing, so it is never an error."""
    with suppress(UnavailableError, OSError), locked(repository.path / "pack.lock", patience=0):
        git(repository.path, "--git-dir=.", "repack", "-dnq", "--geometric=2", "--no-write-bitmap-index")


def _grow(repo: pygit2.Repository, tree: pygit2.Tree | None, files: Mapping[str, bytes]) -> pygit2.Oid:
    builder = repo.TreeBuilder() if tree is None else repo.TreeBuilder(tree)
    folders: dict[str, dict[str, bytes]] = {}
    for path, content in files.items():
        name, _, rest = path.partition("/")
        if rest:
            folders.setdefault(name, {})[rest] = content
        else:
            builder.insert(name, repo.create_blob(content), FileMode.BLOB)
    for name, inside in folders.items():
        existing = tree[name].peel(pygit2.Tree) if tree is not None and name in tree else None
        builder.insert(name, _grow(repo, existing, inside), FileMode.TREE)
    return builder.write()


def _write_pack(repository: Repository, commit: NewCommit, author: pygit2.Signature) -> str:
    message = commit.message.encode()
    stream = [
        f"commit refs/unborn\nmark :1\ncommitter {author.name} <{author.email}> {author.time} +0000\n".encode(),
        b"data %d\n%b\n" % (len(message), message),
        f"from {commit.parent}\n".encode() if commit.parent else b"",
        *(
            b"M 100644 inline %b\ndata %d\n%b\n" % (path.encode(), len(data), data)
            for path, data in commit.files.items()
        ),
        b"\nget-mark :1\nreset refs/unborn\n\ndone\n",  # the reset leaves no ref behind
    ]
    options = ("--git-dir=.", "-c", "core.fsync=all", "-c", "fastimport.unpackLimit=0", "-c", "pack.compression=1")
    return git(repository.path, *options, "fast-import", "--quiet", "--done", stdin=b"".join(stream)).decode().strip()
