"""Reads a ledger's git repository."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.errors import InputError, LedgerError, VerificationError
from ledger.storage import reftable
from ledger.storage.git_command import GitFailedError
from ledger.storage.git_memory import MAX_OBJECT_BYTES
from ledger.storage.opening import REF, DamagedCopyError, held_a_ledger, is_as_created
from ledger.storage.places import StrPath, common_git_folder
from ledger.trust.layout import BRANCH
from ledger.trust.trees import DAMAGED, RESTORE, ObjectKind

if TYPE_CHECKING:
    import pygit2

    from ledger.storage.read_ceiling import ReadCeiling

__all__ = ["FOLDER_NAME", "REF", "Repository", "git_error"]

FOLDER_NAME = "ledger"
_KINDS = {"commit": 1, "tree": 2, "blob": 3}  # These are git's own numbers.
_REF_FILE = re.compile(rb"([0-9a-f]{40})\n")


def git_error() -> type[Exception]:
    """Return libgit2's error. In an `except` clause, this imports pygit2 only once something has been raised."""
    from ledger.storage.libgit2 import GitError

    return GitError


class Repository:
    """Reads the objects of a bare ledger, or of any clone that has the ledger's branch."""

    def __init__(self, git: pygit2.Repository | Path, ref: str = REF) -> None:
        """Wrap an open repository, or a ledger's own folder.

        A folder is opened on first use, so that a damaged ledger can still be asked to restore itself. A command that
        finds the index up to date never opens it.
        """
        self.ref = ref
        self.ceiling: ReadCeiling | None = None
        if isinstance(git, Path):
            self.path, self.is_bare = git.resolve(), True
        else:
            self.git, self.path, self.is_bare = git, Path(git.path), git.is_bare
        # Each commit's trees are wanted again as the next one's parents.
        self._read_tree = lru_cache(maxsize=16)(self._read)

    @classmethod
    def find(cls, path: StrPath | None) -> Repository:
        """Open the ledger at `path`, or that of the target repository at `path` or around the current folder."""
        if path is not None and (found := cls._at(Path(path))):
            return found
        place = Path.cwd() if path is None else Path(path)
        if is_as_created(inside := place / ".git" / FOLDER_NAME):  # At the top of a repository, git need not be asked.
            return cls(inside)
        if path is None or (place / ".git").exists():
            common = common_git_folder(place)
            if found := cls._at(common / FOLDER_NAME) or cls._at(common):
                return found
        raise InputError(
            "no_ledger",
            f"There is no ledger at {place}.",
            "Start one with `ledger init`, join a team's with `ledger clone URL`, or pass --ledger DIR.",
        )

    @classmethod
    def _at(cls, path: Path) -> Repository | None:
        if is_as_created(path):
            return cls(path)
        from ledger.storage.libgit2 import open_git

        try:
            git = open_git(path)
        except DamagedCopyError:
            return cls(path)
        if git is None:
            return None
        if held_a_ledger(path):
            return cls(git if git.is_bare else path)  # Git takes a folder that has lost its config for a checkout's.
        found = cls(git)
        if git.is_bare and found.resolve(REF):
            return found
        if (found.path / FOLDER_NAME).is_dir():
            return None  # This is a target repository, whose own ledger comes before any branch of that name.
        refs = [REF, *(f"refs/remotes/{remote}/{BRANCH}" for remote in git.remotes.names())]
        return next((cls(git, ref) for ref in refs if found.resolve(ref)), None)

    @cached_property
    def git(self) -> pygit2.Repository:
        from ledger.storage.libgit2 import open_git

        if (opened := open_git(self.path)) is None:
            raise DamagedCopyError(self.path, "its folder is no longer a git repository")
        if self.is_bare and not opened.is_bare:
            raise DamagedCopyError(self.path, "its config file no longer says that it is a bare repository")
        return opened

    @cached_property
    def _odb(self) -> pygit2.Odb:
        return self.git.odb

    @cached_property
    def _is_as_created(self) -> bool:
        return is_as_created(self.path)

    @cached_property
    def has_reftable(self) -> bool:
        return not self._is_as_created and reftable.is_used_by(self.git)

    def reopen(self) -> None:
        """Open the repository afresh, because libgit2 keeps every pack that it has seen open, even deleted ones."""
        self.release()

    def release(self) -> None:
        """Close git's files. They are opened again on the next use."""
        vars(self).pop("_odb", None)
        vars(self).pop("_is_as_created", None)
        if (opened := vars(self).pop("git", None)) is not None:
            opened.free()

    def head(self) -> str | None:
        """Return the commit that the branch points to, or None if it has no branch yet."""
        head = self.resolve(self.ref)
        if head is None and self.ref == REF and held_a_ledger(self.path):
            raise DamagedCopyError(self.path, f"its branch {REF} is missing")
        return head

    def resolve(self, ref: str) -> str | None:
        """Return the object that a ref points to, or None if there is no such ref."""
        try:
            if self.has_reftable:
                return reftable.resolve(self.path, ref)
            if self._is_as_created and (target := self._in_ref_file(ref)):
                return target
            reference = self.git.references.get(ref)
            return None if reference is None else str(reference.resolve().target)
        except (git_error(), KeyError, ValueError, OSError, GitFailedError) as error:
            raise DamagedCopyError(self.path, f"{ref} cannot be read ({str(error).rstrip('.')})") from None

    def _in_ref_file(self, ref: str) -> str | None:
        """Return the id in a ref's own file. A packed, symbolic or damaged ref is left to libgit2."""
        with suppress(OSError), open(f"{self.path}/{ref}", "rb", buffering=0) as file:
            if found := _REF_FILE.fullmatch(file.read(64)):
                return found[1].decode()
        return None

    def read(self, oid: str, kind: ObjectKind, limit: int) -> bytes | None:
        """Return an object's content, or None if it is larger than `limit` bytes."""
        return self._read_tree(oid, kind, limit) if kind == "tree" else self._read(oid, kind, limit)

    def commit(self, oid: str) -> bytes:
        """Return a commit's bytes. One that is too large is a fault, since git cannot read its parents alone."""
        if (content := self._read(oid, "commit", MAX_OBJECT_BYTES)) is None:
            message = f"The commit {oid} is over 64 MiB, so history cannot be traced past it."
            hint = f"Move the branch back to the commit before it: git update-ref {self.ref} {oid}~"
            raise VerificationError(0, "object_too_large", message, hint)
        return content

    def _read(self, oid: str, kind: ObjectKind, limit: int) -> bytes | None:
        for last_try in (False, True):
            try:
                found, size = self._odb.read_header(oid)
                if found != _KINDS[kind]:
                    raise InputError("bad_tree", f"The git object {oid} is not a {kind}.", "")
                if size > limit:
                    return None
                return self.ceiling.read(self._odb, oid) if self.ceiling else self._odb.read(oid)[1]
            except MemoryError:
                if self.ceiling is None:
                    raise
                if last_try:
                    message = f"The git {kind} {oid} is packed so that reading it would take too much memory."
                    raise InputError(DAMAGED, message, RESTORE) from None
                self.ceiling.expire()
            except (KeyError, OSError, git_error()):
                if not last_try:
                    self.reopen()  # Another process may have just merged the packs.
        raise InputError(DAMAGED, f"The git {kind} {oid} is missing or damaged.", RESTORE)

    def blob_id(self, commit: str, path: str) -> str | None:
        """Return the id of the file at `path` in a commit, or None if it has none. The file itself is not read."""
        from pygit2 import Tree

        try:
            return str(self.git[commit].peel(Tree)[path].id)
        except (KeyError, ValueError, git_error()):
            return None

    def file(self, commit: str, path: str) -> bytes:
        """Return the content of the file at `path` in a commit."""
        from pygit2 import Blob, Tree

        try:
            return self.git[commit].peel(Tree)[path].peel(Blob).data
        except (KeyError, OSError, git_error()):
            raise LedgerError(DAMAGED, f"{path} is missing or damaged in {self.path}.", RESTORE) from None
