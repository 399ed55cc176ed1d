"""Trains the model on Python's own help text and prints its bits per character on a held-out part."""

import math
import os
import random
import time
from importlib import import_module
from pydoc_data.topics import topics

BLOCK = 500
TRAINING_BLOCKS = 160
HELD_OUT_BLOCKS = 100


def main() -> None:
    started = time.perf_counter()
    model = import_module("model")
    seed = int(os.environ.get("LEDGER_SEED", model.SEED))
    # The topics repeat each other, and a repeated line would leak from training into the held-out text.
    lines = dict.fromkeys(" ".join(line.split()) for name in sorted(topics) for line in topics[name].splitlines())
    text = "\n".join(lines).encode("ascii", "replace").decode()
    blocks = [text[start : start + BLOCK] for start in range(0, len(text) - BLOCK, BLOCK)]
    chosen = random.Random(seed).sample(blocks, TRAINING_BLOCKS + HELD_OUT_BLOCKS)
    trained = model.Model("".join(chosen[:TRAINING_BLOCKS]))
    bits = 0.0
    for done, block in enumerate(chosen[TRAINING_BLOCKS:], 1):
        bits -= sum(math.log2(trained.probability(block[max(0, at - 16) : at], block[at])) for at in range(BLOCK))
        print(f"\rscoring block {done} of {HELD_OUT_BLOCKS}", end="")
    print(f"\nMETRIC bpc={bits / (HELD_OUT_BLOCKS * BLOCK):.6f}")
    print(f"elapsed_seconds: {time.perf_counter() - started:.2f}")


if __name__ == "__main__":
    main()
