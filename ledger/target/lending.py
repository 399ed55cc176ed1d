"""Writes the git folder of a run's checkout. Every run needs one, so this starts no process."""

import hashlib
import os
import zlib
from pathlib import Path

_AUTHOR = "ledger <ledger@ledger.invalid> 0 +0000"


def commit_text(tree: str, parents: tuple[str, ...] = (), message: str = "") -> bytes:
    """Return a commit that is the same whoever makes it, and whenever."""
    lines = "".join(f"parent {parent}\n" for parent in parents)
    return f"tree {tree}\n{lines}author {_AUTHOR}\ncommitter {_AUTHOR}\n\n{message}".encode()


def object_id(kind: str, content: bytes, object_format: str) -> str:
    return hashlib.new(object_format, _framed(kind, content), usedforsecurity=False).hexdigest()


def furnish_git_folder(folder: Path, tree: str, index: bytes, objects: Path, object_format: str) -> None:
    """Put a git folder that has only its config at a commit of the tree, and let it read the lender's `objects`."""
    commit = commit_text(tree, message="The code under test\n")
    name = object_id("commit", commit, object_format)
    for inner in ("refs/heads", "refs/tags", "objects/info", "objects/pack", f"objects/{name[:2]}"):
        (folder / inner).mkdir(parents=True, exist_ok=True)
    (folder / "objects" / name[:2] / name[2:]).write_bytes(zlib.compress(_framed("commit", commit)))
    (folder / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
    (folder / "HEAD").write_text(f"{name}\n")
    (folder / "index").write_bytes(index)


def _framed(kind: str, content: bytes) -> bytes:
    return f"{kind} {len(content)}\0".encode() + content
