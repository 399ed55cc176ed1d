"""The language model with six switches, which a study sets through LEDGER_PARAMS. study.sh uses it as model.py."""

import json
import os
from collections import Counter

_ON = json.loads(os.environ.get("LEDGER_PARAMS", "{}"))
ORDER = 6 if _ON.get("long_context") else 3
SMOOTHING = 8.0 if _ON.get("more_smoothing") else 0.5
WITTEN_BELL = _ON.get("witten_bell")  # in place of SMOOTHING, smooth by how many characters have followed the context
DISCOUNT = 0.75 if _ON.get("discount") else 0.0  # taken from each count and given to the shorter context
ADAPT = _ON.get("adapt")  # go on counting the held-out text, once it has been scored
ALPHABET = 96 if _ON.get("small_alphabet") else 256

SEED = 0  # chooses the held-out text, unless LEDGER_SEED is set


class Model:
    def __init__(self, text: str) -> None:
        self.counts: Counter[str] = Counter()
        for length in range(1, ORDER + 2):
            self.counts.update(text[start : start + length] for start in range(len(text) - length + 1))
        self.followers = Counter(seen[:-1] for seen in self.counts)
        self.totals: Counter[str] = Counter()
        for seen, count in self.counts.items():
            self.totals[seen[:-1]] += count

    def probability(self, history: str, character: str) -> float:
        estimate = 1 / ALPHABET
        for length in range(min(ORDER, len(history)) + 1):
            context = history[len(history) - length :]
            count, total, followers = self.counts[context + character], self.totals[context], self.followers[context]
            if total:
                weight = followers if WITTEN_BELL else SMOOTHING
                estimate = (max(count - DISCOUNT, 0) + (weight + DISCOUNT * followers) * estimate) / (total + weight)
            if ADAPT:
                self.counts[context + character] += 1
                self.totals[context] += 1
                self.followers[context] += not count
        return estimate
