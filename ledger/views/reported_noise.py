"""Finds, in a self-reported log, the rows that ran the same code twice."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ledger.views.imported import ImportedRow

_SEED_WORDS = {"seed", "seeds", "random", "rng", "manual", "torch", "numpy", "init", "only", "just", "a", "the", "with"}
_SEED_WORDS |= {"change", "changed", "set", "try", "use", "switch", "new", "different", "another", "to", "from", "vs"}
_SEED_WORDS |= {
    "same",
    "code",
    "config",
    "baseline",
    "rerun",
    "run",
    "check",
    "test",
    "noise",
    "variance",
    "instead",
    "of",
}
_REPEAT = re.compile(
    r"(confirm\w* )?(re-?run|repeat|replicate|re-?measure|confirmation run)\b"
    r"($|:| (of )?(the )?(current|kept|best|baseline|same|previous)\b)"
    r"|baseline (re-?run|repeat|again)|no[- ]?(change|op)$"
)


def is_seed_only(description: str) -> bool:
    words = set(re.findall(r"[^\W\d_]+", re.sub(r"\([^()]*\)\s*$", "", description.lower())))
    return bool(words & {"seed", "seeds"}) and words <= _SEED_WORDS


def with_bases(rows: Sequence[ImportedRow]) -> Iterator[tuple[ImportedRow, ImportedRow | None]]:
    """Each measured row, with the kept or baseline row before it in its file."""
    latest: dict[str, ImportedRow] = {}
    for row in rows:
        if row.value is not None and row.status != "failed":
            yield row, latest.get(row.source)
            if row.status in ("kept", "baseline"):
                latest[row.source] = row


def repeats(rows: Sequence[ImportedRow]) -> tuple[list[list[float]], str]:
    """Groups of values of the same code, and where they come from, in words."""
    groups: dict[object, list[ImportedRow]] = defaultdict(list)
    for row, base in with_bases(rows):
        text = " ".join(row.description.lower().split())
        same_segment = base is not None and base.segment == row.segment
        if base and same_segment and (is_seed_only(text) or _REPEAT.match(text)):
            groups.setdefault((base.seq, base.line), [base]).append(row)
        elif text and row.status not in ("kept", "baseline"):
            groups[base and (base.seq, base.line), row.segment, text, row.commit].append(row)
        elif base and same_segment and text and (base.description, base.commit) == (row.description, row.commit):
            groups.setdefault((base.seq, base.line), [base]).append(row)
    found = [group for group in groups.values() if group[1:]]
    again = [row for group in found for row in group[1:]]
    kind = "seed-only" if all(is_seed_only(row.description) for row in again) else "repeated"
    lines = ", ".join(str(row.line) for row in again[:5]) + (", ..." if again[5:] else "")
    words = f"the {kind} rows on lines {lines}" if again[1:] else f"the {kind} row on line {lines}"
    return [[row.value or 0 for row in group] for group in found], words
