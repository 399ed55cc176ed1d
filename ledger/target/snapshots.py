"""Captures the working tree as a git tree, with uncommitted edits and new files but without the output of runs."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ledger.queries.plain_text import first_few
from ledger.target.hidden_edits import IndexEntry, checked_out_submodules, flagged_edits, index_entries, submodule_edits
from ledger.target.repository import Target
from ledger.target.temporary_files import is_own_temporary, temporary_folder

MAX_NEW_FILE_BYTES = 4 << 20
_MAX_NAMED = 5
_STRAY_FOLDERS = {
    "__pycache__",
    ".ipynb_checkpoints",
    ".pytest_cache",
    "lightning_logs",
    "mlruns",
    "node_modules",
    "wandb",
}
_LOGS = ("*.log", "results.tsv", "results.csv", "autoresearch.jsonl")
_STRAY_FILES = (
    *("*.log.[0-9]*", "*.out", "*.ckpt", "*.pt", "events.out.tfevents.*", "*.pid"),
    *_LOGS,
    *("*.pyc", "*.swp", "*~", ".DS_Store", ".env", ".env.*"),
)


class WorkingTree(NamedTuple):
    tree: str
    left_out: list[str]  # These paths are neither tracked nor ignored, but do not look like code.
    warnings: list[str]  # These sentences name the edits to tracked files that are not in the tree.


def snapshot(target: Target, exclude: Sequence[Path] = ()) -> WorkingTree:
    """Write the working tree as a tree. Staged files are always included, so `git add` overrides a guess."""
    entries = index_entries(target)
    with target.private_index() as env:
        with suppress(FileNotFoundError):  # A copy of the user's index saves hashing unchanged files.
            shutil.copy2(target.root / target.text("rev-parse", "--git-path", "index"), env["GIT_INDEX_FILE"])
        plain = ("-c", "core.splitIndex=false", "-c", "core.safecrlf=false")
        logs = (f":(exclude,glob)**/{log}" for log in _LOGS)
        target.text(*plain, "add", "--update", "--sparse", "--", *logs, env=env)
        inside = [path.relative_to(target.root) for path in exclude if path.is_relative_to(target.root)]
        skipped = [f":(exclude,literal){path}" for path in inside if path.parts]
        untracked = _untracked(target, "--", ".", *skipped, env=env)
        finder = _StrayFinder(target)
        strays = {name: stray for name in untracked if (stray := finder.stray_part(name))}
        # Submodules are named too, since `git add` may pass over one that has moved if its `ignore` setting is `all`.
        added = [*(name for name in untracked if name not in strays), *checked_out_submodules(target, entries)]
        names = b"".join(os.fsencode(name) + b"\0" for name in added)
        if names:
            target.text(*plain, "update-index", "--add", "-z", "--stdin", stdin=names, env=env)
        tree = target.text(*plain, "write-tree", env=env)
    return WorkingTree(tree, list(dict.fromkeys(strays.values())), list(_warnings(target, entries, inside)))


def unrecorded_paths(target: Target) -> list[str]:
    """Return the ignored and stray paths of the working tree, which no checkout has."""
    finder = _StrayFinder(target)
    strays = filter(None, map(finder.stray_part, _untracked(target)))
    return sorted({path.rstrip("/") for path in (*_untracked(target, "--ignored", "--directory"), *strays)})


def _untracked(target: Target, *options: str, env: dict[str, str] | None = None) -> list[str]:
    names = target.names("ls-files", "-z", "--others", "--exclude-standard", *options, env=env)
    return [name for name in names if not any(map(is_own_temporary, name.split("/")))]


def _warnings(target: Target, entries: list[IndexEntry], excluded: list[Path]) -> Iterator[str]:
    # A flagged file is often a private configuration, so its edit is not published unasked.
    edited = flagged_edits(target, entries)
    for flag in ("assume-unchanged", "skip-worktree"):
        if paths := [one.path for one in edited if flag in one.flags and not _is_log(one.path)]:
            command = shlex.join(["git", "update-index", f"--no-{flag}", "--", *paths[:_MAX_NAMED]])
            names = first_few(paths, _MAX_NAMED)
            yield f"Edits to {names} are left out, as git marks them {flag}; `{command}` includes them."
    submodules = checked_out_submodules(target, entries)
    paths = [path for submodule in submodules for path in submodule_edits(target, submodule)]
    if paths := [path for path in paths if not any(map(Path(path).is_relative_to, excluded))]:
        yield f"Edits to {first_few(paths, _MAX_NAMED)} are left out, as a patch cannot carry the code of a submodule."


def _is_log(path: str) -> bool:
    return any(fnmatchcase(PurePosixPath(path).name, pattern) for pattern in _LOGS)


class _StrayFinder:
    """Recognises untracked files that are not code, such as logs, caches and keys."""

    def __init__(self, target: Target) -> None:
        self._root = target.root
        self._folders: dict[PurePosixPath, bool] = {}
        if self._root in (temporary := temporary_folder()).parents:
            inside = temporary.relative_to(self._root)
            tracked = target.names("ls-files", "-z", "--", f":(literal){inside}")
            if all(PurePosixPath(name).name.startswith(".") for name in tracked):  # A .gitkeep is not code.
                self._folders[PurePosixPath(inside)] = True
        self._own_output = set()
        for descriptor in (1, 2):
            with suppress(OSError):
                self._own_output.add(os.fstat(descriptor)[1:3])

    def stray_part(self, name: str) -> str | None:
        """Return the file, or the folder around it, if that is not code."""
        path = PurePosixPath(name)
        for folder in reversed(path.parents[:-1]):
            if folder not in self._folders:
                named = folder.name in _STRAY_FOLDERS or folder.suffix == ".egg-info"
                self._folders[folder] = named or (self._root / folder / "pyvenv.cfg").exists()
            if self._folders[folder]:
                return f"{folder}/"
        is_repository = name.endswith("/")
        named_as_output = any(fnmatchcase(path.name, pattern) for pattern in _STRAY_FILES)
        return name if is_repository or named_as_output or self._is_stray_content(self._root / name) else None

    def _is_stray_content(self, path: Path) -> bool:
        """Return whether the file is too large, this command's own output, or a private key."""
        try:
            if path.is_symlink():
                return False
            status = path.stat()
            if status.st_size > MAX_NEW_FILE_BYTES or status[1:3] in self._own_output:
                return True
            with path.open("rb") as file:
                first_line = file.readline(100)
        except OSError:
            return True
        return first_line.startswith(b"-----BEGIN") and b"PRIVATE KEY" in first_line
