"""Measures the ledger beside MLflow on SQLite: recording an experiment, and finding the best ten."""

import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

from benchmarks import prose
from benchmarks.speed import report, report_figure, seconds
from ledger import Ledger, Measurement, Sample, new_key

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="true")
import mlflow

logging.getLogger("mlflow").setLevel(logging.ERROR)

RANKED = 2000
TURNS, EACH_TURN = 10, 50
SEARCHES = 11


def new_book(folder: Path) -> Ledger:
    new_key(folder / "key")
    book = Ledger.init(folder / "book", key=folder / "key", name="bench")
    book.set_objective("loss", metric="loss", direction="minimize")
    return book


def use_mlflow(folder: Path) -> None:
    mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
    if mlflow.get_experiment_by_name("loss") is None:
        mlflow.create_experiment("loss", str(folder / "artifacts"))
    mlflow.set_experiment("loss")


def experiment(book: Ledger, random: Random) -> None:
    name = book.propose(prose.title(random), expect=prose.expectation(random)).hypothesis
    token = book.request_work("experimenter", on=name).token
    book.measure(token, Measurement([Sample({"loss": random.random()})], environment="h100"))
    book.attest(token, random.choice(("accepted", "rejected")), prose.finding(random, "Measured"))


def mlflow_run(random: Random) -> None:
    """Record in MLflow the same facts that `experiment` records in a ledger."""
    with mlflow.start_run(run_name=prose.title(random)):
        mlflow.log_params({"expect": prose.expectation(random), "environment": "h100"})
        mlflow.log_metric("loss", random.random())
        mlflow.set_tags(
            {"verdict": random.choice(("accepted", "rejected")), "reason": prose.finding(random, "Measured")}
        )


def measure_recording(folder: Path) -> None:
    random, book, batched = Random(1), new_book(folder / "single"), new_book(folder / "batched")
    use_mlflow(folder)

    def turn(action: Callable[[], object], finish: Callable[[], object] = lambda: None) -> float:
        return seconds(lambda: ([action() for _ in range(EACH_TURN)], finish())) / EACH_TURN

    # Closing waits for the merging of packs, so that none of it is left out or falls in the baseline's turn.
    turns = [
        (
            turn(partial(experiment, book, random), book.close),
            turn(partial(mlflow_run, random)),
            turn(partial(batched.atomically, partial(experiment, batched, random)), batched.close),
        )
        for _ in range(TURNS)
    ]
    report("an experiment, in four commits", [(ours, theirs) for ours, theirs, _ in turns], 2.5)
    report("  in one commit", [(ours, theirs) for _, theirs, ours in turns], None)
    with book:
        events = book.status().events
    used = sum(path.stat().st_blocks * 512 for path in (book.path / "objects").rglob("*"))
    report_figure(f"disk, an event of {events:,}", used / events / 1000, "KB", 2)


def fill(folder: Path) -> None:
    random = Random(2)
    with new_book(folder) as book, book.batch():
        for _ in range(RANKED):
            experiment(book, random)
    use_mlflow(folder)
    for _ in range(RANKED):
        mlflow_run(random)


def measure_ranking(folder: Path) -> None:
    """Time finding the best ten in both stores. `folder` is a copy of one that `fill` made."""
    use_mlflow(folder)
    best = partial(mlflow.search_runs, filter_string="tags.verdict = 'accepted'", order_by=["metrics.loss ASC"])
    whole, limited = [], []
    with Ledger.open(folder / "book") as book, Ledger.open(folder / "book", key=folder / "key") as writer:
        for _ in range(SEARCHES):
            writer.propose("A write empties the reader's cache")
            ours = seconds(partial(book.leaderboard, "loss", limit=10))
            whole.append((ours, seconds(lambda: best(output_format="list")[:10])))
            limited.append((ours, seconds(partial(best, max_results=10, output_format="list"))))
    report(f"top ten of {RANKED:,}", whole, 50)
    report("  given max_results=10", limited, 50)
