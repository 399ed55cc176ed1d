"""Runs that were loaded at once tell the judge exactly what a query for each comparison would."""

from contextlib import closing
from random import Random

import pytest

from ledger.index.boards import BASELINE
from ledger.index.database import Database
from ledger.queries.experiments import runs
from ledger.queries.experiments.runs import Earlier, LoadedRuns, RunReader
from ledger.stats import judge

CODES = (BASELINE, "a", "b", "c", "d")


def fill(database, rng, seeds):
    """Record the runs of overlapping experiments, of which some repeat a value, are typed, or are retracted."""
    for seq in range(120):
        name, (code, base) = f"X{seq // 3 + rng.randrange(3)}", rng.sample(CODES[: 3 + seq // 40], 2)
        board, counted, seconds = rng.choice((1, 1, 1, 2)), rng.choice((-1, 0, 1, 1, 2)), rng.choice((None, 1.0, 1.0))
        for seed in rng.choices(seeds, k=rng.choice((1, 1, 2, 3))):
            for side, own, against in (("candidate", code, base), ("base", base, None))[: rng.choice((1, 2, 2))]:
                row = (board, own, counted, rng.randrange(4) / 7, seed, name, side, seq, name, against, None, seconds)
                database.execute(f"INSERT INTO samples VALUES (?{', ?' * 11})", row)


@pytest.mark.parametrize(("seeds", "window", "first"), [([None], 10, 150), ([1, 2, None], 40, 1), (range(30), 10, 1)])
def test_a_history_is_the_same_whatever_was_asked_before(seeds, window, first, monkeypatch):
    for module in (runs, judge):
        monkeypatch.setattr(module, "HISTORY_RUNS", window)
    rng, groups = Random(window), 0
    with closing(Database(None)) as database:
        database.prepare()
        fill(database, rng, seeds)
        queried, loaded = RunReader(database), LoadedRuns(database, first)
        for until in [*range(125), *rng.choices(range(125), k=50)]:
            own = queried.of_experiment(name := f"X{until // 3}")
            assert loaded.of_experiment(name) == own
            wanted = Earlier(
                rng.choice((1, 1, 2)), rng.choice(CODES), until, rng.random() < 0.3, rng.choice(((), {name}))
            )
            expected, found = (reader.history(wanted, [one.run for one in own]) for reader in (queried, loaded))
            assert (found.repeats, found.base) == (expected.repeats, expected.base)
            groups += len(found.repeats.runs)
    assert groups > 175
