"""The words that logs use for their columns, statuses and directions. Names are in `fold`ed form."""

import re
from functools import lru_cache

from ledger.events.terms import Direction, ImportedStatus
from ledger.interchange.sections import fold

# In each list of names, an earlier one is preferred.
YES_NO_NAMES = ("kept", "keep", "accepted", "improved", "adopted")
STATUS_NAMES = ("status", "verdict", "decision", "outcome", *YES_NO_NAMES, "result", "state", "action")
COMMIT_NAMES = ("commit", "commithash", "commitsha", "commitid", "gitcommit", "gitsha", "githash", "sha", "hash", "rev")
DESCRIPTION_NAMES = (
    *("description", "desc", "hypothesis", "idea", "change", "changes", "summary", "title", "message"),
    *("notes", "note", "comment", "comments", "reasoning"),
)
METRIC_NAMES = ("metric", "primarymetric", "metricvalue")
ROLE_NAMES = frozenset((*STATUS_NAMES, *COMMIT_NAMES, *DESCRIPTION_NAMES, *METRIC_NAMES))
BOOKKEEPING = re.compile(
    r"#|(?:run|exp|experiment|iter|iteration|trial|round|attempt|row)?(?:id|no|num|number|index|idx)?"
    r"|n|timestamp|date|datetime|ts|seed|segment|delta|column[0-9]+"
)
MEMORY = re.compile(r"(?:peak|max|gpu)?(?:memory|mem|vram|ram|rss)(?:[kmg]i?b)?")
HASH = re.compile(r"[0-9a-fA-F]{7,64}")

# These rows comment on the search, and repeat an earlier value or a zero.
NOTE_WORDS = frozenset(("refine", "pivot", "search", "note", "info"))
SUMMARY_WORDS = frozenset(("total", "totals", "grandtotal", "sum", "average", "mean", "median"))
_ABSENT = frozenset(("", "-", "--", "---", "–", "—", "?", "n/a", "#n/a", "n.a.", "na", "none", "null", "nil", "\\n"))
_SPELLINGS: dict[ImportedStatus, str] = {
    "kept": "keep kept accept accepted better improved improvement adopt adopted merged promoted win newbest",
    "discarded": "discard discarded revert reverted reject rejected worse same regressed regression drop dropped "
    "rollback rolledback notkept nochange noimprovement",
    "failed": "crash crashed fail failed failure error errored timeout timedout oom killed diverged",
    "baseline": "baseline base",
}
_STATUSES = {word: status for status, words in _SPELLINGS.items() for word in words.split()}
_YES_NO: dict[str, ImportedStatus] = {
    **dict.fromkeys(("yes", "y", "true", "1", "✓", "✔", "✅"), "kept"),
    **dict.fromkeys(("no", "n", "false", "0", "✗", "✘", "❌"), "discarded"),
}
_DIRECTIONS: dict[str, Direction] = {
    **dict.fromkeys(("lower", "low", "min", "minimize", "minimise", "smaller", "less", "down"), "minimize"),
    **dict.fromkeys(("higher", "high", "max", "maximize", "maximise", "larger", "more", "up"), "maximize"),
}


def is_absent(cell: str) -> bool:
    return cell.casefold() in _ABSENT


@lru_cache(maxsize=1024)
def status_of(cell: str, column: str = "") -> ImportedStatus:
    """Yes and no count only under a name like `kept`: under `status` they may just say that the run ended."""
    if "?" in cell:
        return "unknown"
    if fold(column) in YES_NO_NAMES and fold(cell) in _YES_NO:
        return _YES_NO[fold(cell)]
    if fold(cell) in _STATUSES:
        return _STATUSES[fold(cell)]
    words = re.findall(r"[^\W_]+", cell.casefold())
    said = {_STATUSES[word] for word in words if word in _STATUSES}
    if "kept" in said:  # "keep (marginal)" is a keep; "keep if it holds" and "keep (reverted)" are not
        plain = _STATUSES.get(fold(cell.partition("(")[0])) == "kept" and said <= {"kept", "baseline"}
        return "kept" if plain else "unknown"
    if "failed" in said and len(words) <= 3 and not {"no", "not"} & set(words):
        return "failed"
    return "discarded" if words and _STATUSES.get(words[0]) == "discarded" else "unknown"


def starts_a_status(cell: str) -> bool:
    return any(word.startswith(fold(cell)) for word in (*_STATUSES, *_YES_NO))


def direction_of(statement: str) -> Direction | None:
    return _DIRECTIONS.get(fold(statement).removesuffix("isbetter"))
