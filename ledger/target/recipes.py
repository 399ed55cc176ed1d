"""Says what decides the bytes that git writes for each file of a tree."""

import os
from typing import NamedTuple

from ledger.target.hidden_edits import SUBMODULE_MODE
from ledger.target.repository import Target

_CONVERSIONS = frozenset(("crlf", "eol", "ident", "text", "working-tree-encoding"))


class Recipes(NamedTuple):
    files: dict[str, str]  # Under one `core.eol`, the same recipe gives the same file.
    others: list[str]  # These are submodules, and files that go through a filter, which may give anything.


def file_recipes(target: Target, tree: str) -> Recipes:
    """Return each file's mode, id and the attributes that convert it, which need not come from the tree."""
    with target.private_index(tree) as env:
        # Only the first tab in an entry ends its fields.
        entries = (line.partition("\t") for line in target.names("ls-files", "-z", "--stage", env=env))
        files = {path: fields for fields, _, path in entries}
        names = os.fsencode("\0".join(files))
        found = target.text("check-attr", "--cached", "-z", "--all", "--stdin", stdin=names, env=env).split("\0")[:-1]
    others = [path for path, recipe in files.items() if recipe.startswith(SUBMODULE_MODE)]
    for path, attribute, value in zip(found[::3], found[1::3], found[2::3], strict=True):
        if attribute in _CONVERSIONS:
            files[path] += f" {attribute}={value!a}"
        elif attribute == "filter" and value != "unset":
            others.append(path)
    return Recipes(files, [path for path in others if files.pop(path, None)])
