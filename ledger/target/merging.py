"""The one way to carry a change from one tree to another. It needs no working tree.

Studies, tries, adoption and the checks of adopted commits all merge here, so they agree on what conflicts. Git merges
first, as a rebase would. Each file that git leaves in conflict is then merged by `line_merge`.
"""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ledger.api.inputs import Code
from ledger.errors import InputError, UnavailableError
from ledger.storage.git_command import GitFailedError
from ledger.target.lending import commit_text, object_id
from ledger.target.line_merge import merge_lines
from ledger.target.repository import Target

_OPTIONS = ("--write-tree", "--name-only", "--no-messages", "--allow-unrelated-histories", "-z")
_FILE_MODES = ("100644", "100755")


class Merged(NamedTuple):
    """The result of a merge. Unless it is clean, `tree` may hold conflict markers."""

    tree: str
    is_clean: bool = True
    conflicts: Sequence[str] = ()  # This can be empty for an unclean merge: some conflicts belong to no one path.
    merged_by_line: Sequence[str] = ()  # These paths merged, although git alone calls them conflicts.

    @property
    def clean_tree(self) -> str | None:
        return self.tree if self.is_clean else None

    def gives(self, tree: str) -> bool:
        """Return whether the merge is clean and its result is this tree."""
        return self.clean_tree == tree


def carry(target: Target, before: str, after: str, onto: str, *, strict: bool = True) -> Merged:
    """Merge the change from `before` to `after` into `onto`. All three are trees.

    `strict` is passed to `merge_lines`. Turn it off only to rebuild a tree whose id is already recorded.
    """
    if onto in (before, after):
        return Merged(after)
    root = commit_text(before)  # Git before 2.40 finds the merge base only through commits.
    parents = (object_id("commit", root, target.object_format),)
    _, ours, theirs = _stored(target, root, commit_text(onto, parents), commit_text(after, parents))
    merged = _git_merge(target, ours, theirs)
    return _resolve(target, merged, (before, onto, after), strict)


def carry_code(target: Target, code: Code, onto: str) -> Merged:
    """Merge a recorded change into the tree `onto`."""
    if target.can_rebuild(code):
        target.rebuild(code)
        return carry(target, code.base, code.tree, onto)
    # Without the commit that the work started from there is no merge base, but the patch may still apply as it is.
    try:
        return Merged(target.apply(onto, code.patch))
    except InputError:
        return Merged(onto, is_clean=False)


def merged_parents(target: Target, parents: list[str]) -> str:
    """Return the tree that a merge commit's parents give with no edit by hand. It keeps any conflict markers."""
    ours = parents[0]
    for theirs in parents[1:]:
        merged = _git_merge(target, ours, theirs)
        if merged.conflicts and len(bases := (target.optional("merge-base", "--all", ours, theirs) or "").split()) == 1:
            merged = _resolve(target, merged, (bases[0], ours, theirs), strict=True)
        [ours] = _stored(target, commit_text(merged.tree, (ours, theirs)))
    return merged.tree


def _git_merge(target: Target, ours: str, theirs: str) -> Merged:
    with target.neutral() as view:
        done = view.attempt("merge-tree", *_OPTIONS, ours, theirs)
    if done.returncode == 129:
        raise UnavailableError("git_too_old", "This git cannot merge without a checkout.", "Install git 2.38 or later.")
    if not done.stdout:
        raise GitFailedError(done.stderr.decode(errors="replace").strip())
    tree, *paths = os.fsdecode(done.stdout).split("\0")
    return Merged(tree, done.returncode == 0, [path for path in paths if path])


def _resolve(target: Target, merged: Merged, trees: tuple[str, str, str], strict: bool) -> Merged:
    """Merge git's conflicting files line by line. `trees` are the merge base and the two sides."""
    entries = {path: entry for path in merged.conflicts if (entry := _merge_file(target, path, trees, strict))}
    if not entries:
        return merged
    conflicts = [path for path in merged.conflicts if path not in entries]
    return Merged(target.overlay(merged.tree, entries), not conflicts, conflicts, list(entries))


def _merge_file(target: Target, path: str, trees: tuple[str, str, str], strict: bool) -> str | None:
    """Return the merged file's mode and id, or None. It must be a regular file with one mode in all three trees."""
    entries = [target.text("--literal-pathspecs", "ls-tree", "-z", tree, "--", path).split()[:3] for tree in trees]
    modes = {entry[0] if entry else None for entry in entries}
    if len(modes) > 1 or (mode := modes.pop()) not in _FILE_MODES:
        return None
    old, ours, theirs = _blobs(target, [entry[2] for entry in entries])
    if (content := merge_lines(old, ours, theirs, strict=strict)) is None:
        return None
    return f"{mode} {target.text('hash-object', '-w', '--stdin', stdin=content)}"


def _blobs(target: Target, names: Sequence[str]) -> list[bytes]:
    blobs, rest = [], target.output("cat-file", "--batch=%(objectsize)", stdin="\n".join(names).encode())
    while rest:
        size, _, rest = rest.partition(b"\n")
        if not size.isdigit():
            raise GitFailedError(size.decode(errors="replace"))
        blobs.append(rest[: int(size)])
        rest = rest[int(size) + 1 :]
    return blobs


def _stored(target: Target, *commits: bytes) -> list[str]:
    """Write some commits with one command, and return their ids."""
    with tempfile.TemporaryDirectory(prefix="ledger-objects-") as folder:
        paths = [Path(folder, str(number)) for number in range(len(commits))]
        for path, commit in zip(paths, commits, strict=True):
            path.write_bytes(commit)
        return target.text("hash-object", "-w", "-t", "commit", "--no-filters", "--", *map(str, paths)).split()
