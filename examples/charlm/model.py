"""A character-level language model: counts of what follows each short context, backing off to shorter ones."""

from collections import Counter

ORDER = 1  # characters of context

SMOOTHING = 2.0  # the weight of the shorter context's opinion

SEED = 0  # chooses the held-out text, unless LEDGER_SEED is set


class Model:
    def __init__(self, text: str) -> None:
        self.counts: Counter[str] = Counter({"": len(text)})
        for length in range(1, ORDER + 2):
            self.counts.update(text[start : start + length] for start in range(len(text) - length + 1))

    def probability(self, history: str, character: str) -> float:
        estimate = 1 / 256
        for length in range(min(ORDER, len(history)) + 1):
            context = history[len(history) - length :]
            estimate = (self.counts[context + character] + SMOOTHING * estimate) / (self.counts[context] + SMOOTHING)
        return estimate
