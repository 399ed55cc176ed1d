"""Cuts attached diffs and logs to the size that the page has room for."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ledger.errors import LedgerError
from ledger.lab.metrics.terminal import plain_text
from ledger.queries.redactions.files import PATCH_SUFFIXES, RedactedError
from ledger.queries.results.wins import ReadFile
from ledger.web import limits

_LINE_KINDS = {"+++": "file", "---": "file", "diff ": "file", "@@": "hunk", "+": "added", "-": "removed"}
_LINE_START = re.compile("|".join(map(re.escape, _LINE_KINDS)))


class Excerpt(NamedTuple):
    seq: int
    name: str
    size: int
    is_diff: bool
    blocks: list[tuple[str, str]]  # Each is a kind of line, and a run of such lines.
    note: str = ""  # What is missing, and why.


class Sizes(NamedTuple):
    """How much of one file is shown."""

    diff_bytes: int = limits.FILE_BYTES
    diff_lines: int = limits.FILE_LINES
    log_bytes: int = limits.FILE_BYTES // 3


class Excerpts:
    """Makes excerpts from one budget of bytes for the whole page. Those that are asked for first use it first."""

    def __init__(self, read_file: ReadFile, sizes: Sizes | None = None) -> None:
        self._read_file, self._sizes = read_file, sizes or Sizes()
        self._room = limits.ALL_FILE_BYTES

    def of(self, seq: int, name: str, size: int) -> Excerpt:
        empty, sizes = Excerpt(seq, name, size, is_diff(name), []), self._sizes
        if self._room <= 0:
            return empty._replace(note="Left out, to keep this page small.")
        try:
            content = self._read_file(seq, name)
        except RedactedError:
            return empty._replace(note="It was redacted.")
        except LedgerError:
            return empty._replace(note="It is missing or damaged in this copy.")
        part = content[: sizes.diff_bytes] if empty.is_diff else content[-sizes.log_bytes :]
        if b"\0" in part:
            return empty._replace(note="It is not text.")
        self._room -= len(part)
        if not empty.is_diff:
            return empty._replace(blocks=[("", log_text(part))], note="Only its end is shown." * (part != content))
        lines = part.decode(errors="replace").removesuffix("\n").split("\n")
        is_cut = part != content or len(lines) > sizes.diff_lines
        return empty._replace(
            blocks=list(diff_blocks(lines[: sizes.diff_lines])), note="Only its start is shown." * is_cut
        )


def is_diff(name: str) -> bool:
    return name.endswith(PATCH_SUFFIXES)


def log_text(log: bytes) -> str:
    """Return a log as a terminal would have shown it."""
    lines = plain_text(log.decode(errors="replace")).split("\n")
    return "\n".join(line.rstrip().rpartition("\r")[2] for line in lines)


def diff_blocks(lines: list[str]) -> Iterator[tuple[str, str]]:
    def kind_of(line: str) -> str:
        return _LINE_KINDS[start[0]] if (start := _LINE_START.match(line)) else ""

    for kind, run in groupby(lines, kind_of):
        yield kind, "".join(f"{line}\n" for line in run)
