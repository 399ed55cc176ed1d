"""Finds the texts most like a given one, without visiting every text that shares a common word with it.

FTS5's own ranking does visit them all. Here each query stops at its newest few matches: those of a single word tell
how rare it is, and those of several rare words together reach back to the start of the ledger.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations

from ledger.views.database import Database

MOST_WORDS = 32
_NEWEST = 24
_MOST_JOINED = 5


def most_alike(database: Database, text: str) -> list[int]:
    """Ids in `texts`, by the rarity of the words that each is found to share, and then the newest first."""
    words = list(dict.fromkeys(re.findall(r"\w{3,}|\d+", text.lower())))[:MOST_WORDS]
    last = database.one("SELECT max(id) FROM texts")
    shared: dict[int, set[str]] = defaultdict(set)

    def newest_with(group: Iterable[str]) -> list[int]:
        query = "SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid DESC LIMIT ?"
        found = database.column(query, " ".join(map(quoted, group)), _NEWEST)
        for one in found:
            shared[one].update(group)
        return found

    rarity = {}
    for word in words:
        if found := newest_with([word]):
            span = last - found[-1] + 1 if len(found) == _NEWEST else last
            rarity[word] = math.log(1 + span / len(found))
    # All the texts that hold a very rare word are in hand already, and asking for it too would shut out the others.
    common = [word for word in rarity if sum(word in held for held in shared.values()) == _NEWEST]
    joined = sorted(common, key=rarity.__getitem__, reverse=True)[:_MOST_JOINED]
    if len(joined) > 1 and len(newest_with(joined)) < _NEWEST and len(joined) > 2:
        for group in combinations(joined, len(joined) - 1):
            newest_with(group)
    return sorted(shared, key=lambda one: (math.fsum(rarity[word] for word in shared[one]), one), reverse=True)


def quoted(word: str) -> str:
    return '"' + word.replace('"', '""') + '"'
