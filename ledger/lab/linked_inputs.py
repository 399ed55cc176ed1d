"""Hashes the data sets and environments that an objective links into each checkout, and notices when they change."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ledger.errors import InputError
from ledger.queries.plain_text import first_few
from ledger.storage.private_files import write_private
from ledger.target.repository import Target
from ledger.target.temporary_files import is_own_temporary, temporary_folder

MAX_HASHED_BYTES = 64 << 20
_MAX_HASHED_FILES = 5000
_SAMPLED_FILES, _SAMPLED_BLOCKS, _BLOCK = 64, 8, 4096
_NOT_INPUTS = ("__pycache__", ".git", ".DS_Store")


def json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class _File(NamedTuple):
    size: int = 0
    modified: int = 0


class InputState(NamedTuple):
    """One linked file or folder, as it was at one moment."""

    content: str  # Copies on other machines have the same hash.
    files: dict[str, _File]  # The paths are relative to the link. A virtual environment has its packages here.
    symlinks: list[Path]
    is_sampled: bool


class LinkedInputs:
    """An objective's linked inputs as they are when this is made. Only runs that saw them like this are comparable."""

    def __init__(self, root: Path, links: Sequence[str]) -> None:
        for link in links:
            if not (root / link).exists():
                hint = f"Put it at {root / link}, or have an administrator change the objective's --link."
                raise InputError("link_missing", f"The objective links {link}, which is not here.", hint)
        self._root = root
        self.states = {link: _read(root / link) for link in links}

    def digests(self, target: Target, tree: str) -> dict[str, str]:
        """Return each input's part of the fingerprint. Refuse one that leads back to the code of `tree`."""
        digests = {}
        for link, state in self.states.items():
            for path in state.symlinks:
                _check_link(target, path, tree)
            digests[link] = state.content
            if state.is_sampled:
                times = json_digest([file.modified for file in state.files.values()])
                digests[link] = json_digest([state.content, _local_edit_marker(target, [link, state.content], times)])
        return digests

    def changed(self, *, any_write: bool = False) -> list[str]:
        """Return the paths that have changed since.

        A file that was written again with the same content counts only with `any_write`, or if it is too large to tell.
        """
        paths = []
        for link, old in self.states.items():
            try:
                new = _read(self._root / link)
            except OSError:
                paths.append(link)
                continue
            touched = sorted({name for name, _ in old.files.items() ^ new.files.items()})
            if new.content != old.content or (touched and (any_write or old.is_sampled)):
                paths += [os.path.normpath(f"{link}/{name}") for name in touched] or [link]
        return paths

    def require_unchanged(self) -> None:
        if paths := self.changed():
            raise changed_error(paths)


def changed_error(paths: Sequence[str]) -> InputError:
    return InputError(
        "link_changed",
        f"The linked input {first_few(paths)} has changed, so further runs would not be like the earlier ones.",
        "Put it back if that was a mistake, and see that nothing writes to it. Then run the command again.",
    )


def changed_failure(paths: Sequence[str]) -> str:
    """Return the reason why a run during which these paths changed does not count."""
    return (
        f"The linked input {first_few(paths)} changed during the run, so the run does not count. "
        "Put it back if that was a mistake, and have runs write only in their checkout."
    )


def _read(root: Path) -> InputState:
    """Hash a linked file or folder. A large one is sampled, and a virtual environment goes by its packages."""
    if (root / "pyvenv.cfg").exists():  # Its scripts hold this machine's paths, so hash only what is installed.
        packages = sorted(str(path.relative_to(root)) for path in root.glob("lib/*/site-packages/*.dist-info"))
        return InputState(json_digest(packages), dict.fromkeys(packages, _File()), [], False)
    symlinks: list[Path] = []
    found = _walk(root, "", {temporary_folder()}, symlinks) if root.is_dir() else [(".", root.stat())]
    files = {name: _File(status.st_size, status.st_mtime_ns) for name, status in found}
    listing = [(name, file.size) for name, file in files.items()]
    is_sampled = len(files) > _MAX_HASHED_FILES or sum(size for _, size in listing) > MAX_HASHED_BYTES
    if is_sampled:
        hashes = [_sampled_digest(root / name, size) for name, size in listing[:: -(-len(files) // _SAMPLED_FILES)]]
    else:
        hashes = [hashlib.sha256((root / name).read_bytes()).hexdigest() for name in files]
    return InputState(json_digest([listing, hashes]), files, symlinks, is_sampled)


def _walk(folder: Path, prefix: str, seen: set[Path], symlinks: list[Path]) -> Iterator[tuple[str, os.stat_result]]:
    """Yield each file's path and status, entering no folder that is in `seen`. Add symbolic links to `symlinks`."""
    seen.add(folder.resolve())
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_symlink():
            symlinks.append(Path(entry))
            if not os.path.exists(entry):
                continue
        if entry.name in _NOT_INPUTS or is_own_temporary(entry.name):
            continue
        if entry.is_file():
            yield prefix + entry.name, entry.stat()
        elif entry.is_dir() and Path(entry).resolve() not in seen:
            yield from _walk(Path(entry), f"{prefix}{entry.name}/", seen, symlinks)


def _check_link(target: Target, path: Path, tree: str) -> None:
    """Refuse a symbolic link into the working tree's code, such as a workspace link in node_modules."""
    end = Path(os.path.realpath(path))
    if end.is_relative_to(target.root) and not end.is_relative_to(path.parent.resolve()):
        inside = end.relative_to(target.root)
        if not inside.parts or target.optional("cat-file", "-e", f"{tree}:{inside}") is not None:
            message = f"{path} links to {inside} in the working tree, so base and candidate would run the same code."
            raise InputError(
                "live_tree", message, "Have the objective's --setup build that folder, in place of --link."
            )


def _sampled_digest(path: Path, size: int) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in range(_SAMPLED_BLOCKS):
            file.seek(max(0, size - _BLOCK) * block // (_SAMPLED_BLOCKS - 1))
            digest.update(file.read(_BLOCK))
    return digest.hexdigest()


def _local_edit_marker(target: Target, key: object, times: str) -> str | None:
    """Return a hash of the files' times if they have changed in this clone, or else None.

    Sampling can miss an edit, which the times reveal. Untouched copies have different times, but must still agree.
    """
    path = target.git_folder / "ledger-inputs" / json_digest([str(target.root), key])
    with suppress(FileExistsError):
        write_private(path, times.encode(), replace=False)
    return None if path.read_text() == times else times
