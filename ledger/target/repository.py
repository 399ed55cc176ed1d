"""Trees and patches in the target. Its working tree, index, HEAD and stash are never changed."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from ledger.api.inputs import Code
from ledger.errors import InputError
from ledger.storage.git_command import GitFailedError, git
from ledger.storage.places import StrPath

# Plumbing with these options gives the same patch whatever the user's git config says.
_PATCH_OPTIONS = ("-p", "--binary", "--full-index", "--no-renames", "--no-ext-diff", "--no-textconv", "-U3")


class Target:
    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def around(cls, folder: StrPath | None = None) -> Self | None:
        """The working tree that holds the folder, by default the current one, if there is one."""
        try:
            return cls(Path(cls(Path(folder or ".")).text("rev-parse", "--show-toplevel")))
        except GitFailedError:
            return None

    def text(self, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
        return os.fsdecode(git(self.root, *arguments, stdin=stdin, env=env)).removesuffix("\n")

    def resolve(self, revision: str, kind: str) -> str | None:
        """The id of the commit or tree that a revision names, if there is one."""
        try:
            return self.text("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{{kind}}}")
        except GitFailedError:
            return None

    def published_ancestor(self, commit: str) -> str | None:
        """The commit's newest first-parent ancestor, or itself, that a remote is known to have."""
        unpublished = self.text("rev-list", "--first-parent", commit, "--not", "--remotes", "--").split()
        return self.resolve(f"{unpublished[-1]}^", "commit") if unpublished else commit

    def diff(self, old: str, new: str) -> bytes:
        return git(self.root, "diff-tree", *_PATCH_OPTIONS, old, new)

    def code(self, anchor: str, base: str, tree: str) -> Code:
        """The two trees, with the patches that rebuild them from the anchor commit."""
        return Code(anchor, base, tree, patch=self.diff(base, tree), base_patch=self.diff(anchor, base))

    def apply(self, tree: str, patch: bytes) -> str:
        """The tree that the patch makes of this one."""
        with self.private_index() as env:
            self.text("read-tree", tree, env=env)
            try:
                if patch:
                    options = ("-c", "apply.ignoreWhitespace=no", "apply", "--cached", "--whitespace=nowarn")
                    self.text(*options, stdin=patch, env=env)
            except GitFailedError as error:
                message = f"The patch does not apply to {tree[:12]}: {error.detail}"
                raise InputError("patch_failed", message, "Make it again from that code.") from None
            return self.text("write-tree", env=env)

    def export(self, tree: str, folder: Path) -> None:
        """Writes the tree's files into a folder."""
        with self.private_index() as env:
            self.text("read-tree", tree, env=env)
            self.text("checkout-index", "--all", "--force", f"--prefix={folder.absolute()}/", env=env)

    @contextmanager
    def private_index(self) -> Iterator[dict[str, str]]:
        with tempfile.TemporaryDirectory(prefix="ledger-index-") as folder:
            yield {"GIT_INDEX_FILE": f"{folder}/index"}
