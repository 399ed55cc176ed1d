"""Fills a workspace with a tree's files, reusing those that an earlier run left untouched.

What holds, whatever a run does:

1. A file is reused only if it is untouched and the new tree would give it the same bytes. All else is dropped,
   both when a run ends and when the next begins.
2. What a checkout should hold is in memory during a run, and the checkout is at a new path for each run.
3. A checkout is not kept if a process may still reach it, or if any step of keeping it fails.
4. Hidden files, and what git's filters make, are never kept. Scorers, confined runs and others share no checkout.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from ledger.errors import InputError
from ledger.lab.linked_inputs import json_digest
from ledger.lab.reuse import cache
from ledger.lab.reuse.holders import is_held
from ledger.lab.reuse.seals import Identity, Seal, can_seal, identities, reduce_to_untouched, renew, seal_now
from ledger.lab.sandbox import seccomp
from ledger.lab.workspace import Workspace
from ledger.target.recipes import file_recipes
from ledger.target.repository import Target

MIN_FILES = 2000  # A smaller tree is written out in about the time that the checks take.
_BLOCK = 4096


class _Inventory(msgspec.Struct):
    """What a checkout holds. In the file, the paths are joined as bytes, since they need not be valid text."""

    paths: bytes
    recipes: list[str]
    identities: list[Identity]
    seal: Seal


@contextmanager
def filled(
    target: Target, tree: str, place: Workspace, purpose: object, *, private: Sequence[str] = ()
) -> Iterator[None]:
    """Write the tree into the empty checkout, and afterwards keep what the next run of the same `purpose` can use.

    Files that match the patterns in `private` are not kept.
    """
    cache.trim(place.scratch)
    if not _is_worth_reusing(target, tree, place):
        target.export(tree, place.checkout)
        yield
        return
    recipes, others = file_recipes(target, tree)
    others += [path for path in target.changes(None, tree, private) if recipes.pop(path, None)]
    kind = _kind(target, place, purpose)
    files = _take(kind, place, recipes)
    target.export_files(tree, place.checkout, missing := [path for path in recipes if path not in files])
    try:
        files |= identities(place.checkout, missing)
        # A build folder elsewhere would pass for up to date if the files were older than a fresh checkout's.
        seal = renew(place.checkout, files)
    except OSError:
        seal = None
        target.export(tree, place.checkout)
    target.export_files(tree, place.checkout, others)
    try:
        yield
    except (KeyboardInterrupt, SystemExit):  # These can come before the run's processes have been ended.
        seal = None
        raise
    finally:
        with suppress(OSError):
            if seal and not place.strays.is_set() and (place.confinement or not is_held(place.scratch)):
                _keep(kind, place, recipes, files, seal)
                cache.trim(place.scratch)


def _is_worth_reusing(target: Target, tree: str, place: Workspace) -> bool:
    wanted = os.environ.get("LEDGER_REUSE_CHECKOUTS")
    if wanted and wanted not in ("always", "never"):
        raise InputError("bad_field", f"LEDGER_REUSE_CHECKOUTS is {wanted!r:.40}.", "Set it to always or never.")
    if wanted == "never" or (not wanted and target.count_files(tree) < MIN_FILES):
        return False
    return (place.confinement is None or seccomp.is_supported()) and can_seal(place.scratch)


def _kind(target: Target, place: Workspace, purpose: object) -> str:
    """Hash what checkouts must have in common, beyond their files' recipes."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()  # After a crash, a file's data may lag its times.
    new = place.checkout.stat()  # This shows the umask.
    line_ends = target.optional("config", "core.eol")
    confined = place.confinement is not None
    return json_digest([str(target.git_folder), purpose, confined, boot, new.st_mode, new.st_gid, line_ends])[:32]


def _take(kind: str, place: Workspace, recipes: dict[str, str]) -> dict[str, Identity]:
    """Move into the checkout those files of a kept one that follow the recipes, and return them."""
    trash = Path(tempfile.mkdtemp(dir=place.scratch))
    try:
        if not cache.take(kind, taken := trash / "taken"):
            return {}
        inventory = msgspec.msgpack.decode((taken / "inventory").read_bytes(), type=_Inventory)
        paths = os.fsdecode(inventory.paths).split("\0")
        held = zip(paths, inventory.recipes, inventory.identities, strict=True)
        wanted = {path: identity for path, recipe, identity in held if recipes.get(path) == recipe}
        reused = reduce_to_untouched(taken / "files", paths, wanted, inventory.seal, trash)
        (taken / "files").rename(place.checkout)
        return reused
    except (OSError, ValueError, msgspec.DecodeError):
        return {}
    finally:
        shutil.rmtree(trash, ignore_errors=True)


def _keep(kind: str, place: Workspace, recipes: dict[str, str], files: dict[str, Identity], seal: Seal) -> None:
    kept, trash = (Path(tempfile.mkdtemp(dir=place.scratch)) for _ in range(2))
    root = place.checkout.rename(kept / "files")
    if files := reduce_to_untouched(root, files, files, seal, trash):
        paths, seal = os.fsencode("\0".join(files)), seal_now(root, seal.modified)
        inventory = _Inventory(paths, [recipes[path] for path in files], list(files.values()), seal)
        written = (kept / "inventory").write_bytes(msgspec.msgpack.encode(inventory))
        cache.store(kind, kept, written + sum(size for _, size in files.values()) + _BLOCK * len(files))
