"""Fits a line by stochastic gradient descent. Each step of the example plans is one of its commands."""

import json
import os
import random
import statistics
import sys
from pathlib import Path

PARAMETERS = json.loads(os.environ.get("LEDGER_PARAMS", "{}"))


def points(seed: int, amount: int) -> list[tuple[float, float]]:
    draw = random.Random(seed)
    inputs = [draw.gauss(0, 1) for _ in range(amount)]
    return [(x, 3 * x - 2 + draw.gauss(0, 0.5)) for x in inputs]


def prepare() -> None:
    Path("points.json").write_text(json.dumps(points(1, 400)))


def train() -> None:
    data = json.loads(Path("points.json").read_text())
    draw = random.Random(os.environ.get("LEDGER_SEED"))
    rate, batch = PARAMETERS.get("rate", 0.005), PARAMETERS.get("batch", 1)
    slope = offset = 0.0
    for _ in range(PARAMETERS.get("steps", 100)):
        errors = [(x, slope * x + offset - y) for x, y in draw.sample(data, batch)]
        slope -= rate * statistics.fmean(x * error for x, error in errors)
        offset -= rate * statistics.fmean(error for _, error in errors)
    Path("line.json").write_text(json.dumps([slope, offset]))


def score() -> None:
    slope, offset = json.loads(Path("line.json").read_text())
    print(f"loss: {statistics.fmean((slope * x + offset - y) ** 2 for x, y in points(2, 1000)):.5f}")


def summarise() -> None:
    runs = json.loads(Path(os.environ["LEDGER_RESULTS"]).read_text())["runs"]
    print(f"worst_loss: {max(run['metrics']['loss'] for run in runs if run['kind'] == 'treatment')}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["prepare", "train", "score"]:
        {"prepare": prepare, "train": train, "score": score, "summarise": summarise}[name]()
