"""Reads and moves refs through the `git` command, in a repository that keeps them in a reftable, as Git 3 does."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ledger.errors import InputError
from ledger.storage.disk import DURABLE_GIT
from ledger.storage.git_command import GitFailedError, git

if TYPE_CHECKING:
    import pygit2

# The repository may be a stranger's, whose config must not make git fetch or run anything.
_OPTIONS = ("--git-dir=.", "-c", "core.hooksPath=/dev/null", *DURABLE_GIT)
_VARIABLES = {"GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}


def is_used_by(repository: pygit2.Repository) -> bool:
    config = repository.config
    return "extensions.refstorage" in config and config["extensions.refstorage"] == "reftable"


def resolve(git_folder: Path, ref: str) -> str | None:
    """Return the object that a ref points to, or None if there is no such ref."""
    listed = _git(git_folder, "for-each-ref", "--format=%(refname) %(objectname)", ref)
    return dict(line.split(" ") for line in listed.splitlines()).get(ref)


def update(git_folder: Path, ref: str, commit: str, *expected: str) -> None:
    """Point a ref at `commit`. With `expected`, the ref must be there now, and an empty one means that it is new."""
    _git(git_folder, "update-ref", ref, commit, *expected)


def _git(git_folder: Path, *arguments: str) -> str:
    try:
        return git(git_folder, *_OPTIONS, *arguments, env=_VARIABLES).decode(errors="replace")
    except GitFailedError as error:
        if "refstorage" not in error.detail:
            raise
        message = f"{git_folder} keeps its branches in a reftable, which the git on PATH cannot read."
        raise InputError("no_repository", message, "Use git 2.45 or later.") from None
