"""Measures each piece of hand-written plumbing beside a library's way, on the work whose speed target it serves."""

import compileall
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest.mock import patch

import click
import pygit2

from benchmarks import fleet, library_ways, tracker
from benchmarks.speed import GIT_COMMITS, StockGit, begin, run
from ledger import Ledger, verify
from ledger.storage import branch_file, store

OURS = "hand-written"
ROOT = Path(__file__).parent.parent
EXPERIMENTS_A_TURN = 16  # Their 64 commits start one merge of packs, which is charged to the same turn.
Action = Callable[[], object]


class Cost(NamedTuple):
    wall: float
    cpu: float  # This includes the child processes that have ended.


def clock() -> Cost:
    used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return Cost(time.perf_counter(), sum(one.ru_utime + one.ru_stime for one in used))


def alternate(ways: dict[str, tuple[Action, int]], rounds: int) -> dict[str, list[Cost]]:
    """Run every way once a round, in a shuffled order. Each cost is divided by the way's count of units of work."""
    costs, order = {name: [] for name in ways}, Random(0)
    for _ in range(rounds):
        for name in order.sample(list(ways), len(ways)):
            action, units = ways[name]
            before = clock()
            action()
            costs[name].append(Cost(*((end - start) / units for start, end in zip(before, clock(), strict=True))))
    return costs


def show(title: str, costs: dict[str, list[Cost]], target: float, *, at_most: bool = False) -> None:
    """Print medians over the rounds. The last way is the target's baseline, and each ratio is taken within a round."""

    def ratio(one: str, other: str, field: int = 0) -> float:
        return statistics.median(a[field] / b[field] for a, b in zip(costs[one], costs[other], strict=True))

    *_, baseline = costs
    print(f"\n{title}; target: at {'most' if at_most else 'least'} {target:g}x")
    print(f"{'':<24}{'wall':>12}{'CPU':>12}{'wall/ours':>11}{'CPU/ours':>10}{'to baseline':>13}")
    for name, taken in costs.items():
        wall, cpu = (statistics.median(side) * 1e3 for side in zip(*taken, strict=True))
        line = f"{name:<24}{wall:9.3f} ms{cpu:9.3f} ms"
        if name != baseline:
            reached = ratio(name, baseline) if at_most else ratio(baseline, name)
            met = reached <= target if at_most else reached >= target
            line += f"{ratio(name, OURS):10.2f}x{ratio(name, OURS, 1):9.2f}x{reached:12.2f}x"
            line += "  met" if met else "  MISSED"
        print(line, flush=True)


def measure_writes(folder: Path, rounds: int) -> None:
    random, scratch = Random(1), pygit2.init_repository(folder / "scratch", bare=True)
    swaps: dict[str, Callable[[Ledger], AbstractContextManager]] = {
        OURS: lambda book: nullcontext(),
        "pygit2 loose objects": lambda book: patch.object(
            store, "Pack", partial(library_ways.LooseObjects, pygit2.Repository(book.path))
        ),
        "pygit2 PackBuilder": lambda book: patch.object(store, "Pack", partial(library_ways.BuiltPack, scratch)),
        "pygit2 references": lambda book: patch.object(branch_file, "compare_and_swap", library_ways.move_reference),
    }
    books = {name: tracker.new_book(folder / name) for name in swaps}
    tracker.use_mlflow(folder)

    def turn(name: str) -> None:
        with swaps[name](books[name]), books[name]:
            for _ in range(EXPERIMENTS_A_TURN):
                tracker.experiment(books[name], random)

    ways = {name: (partial(turn, name), EXPERIMENTS_A_TURN) for name in swaps}
    ways["MLflow"] = (lambda: [tracker.mlflow_run(random) for _ in range(EXPERIMENTS_A_TURN)], EXPERIMENTS_A_TURN)
    show("An experiment in four commits", alternate(ways, rounds), 2.5)
    audits = [verify(book.path) for book in books.values()]
    if not all(audit.ok and audit.events == audits[0].events for audit in audits):
        raise click.ClickException("The ways did not all write a valid ledger of the same length.")


def command(module: str, name: str, replacement: str | None, *arguments: str | Path) -> Callable[[], str]:
    """Return a call of the `ledger` command, in which `replacement` from `library_ways` stands in for a name."""
    code = f"import {module} as module; from benchmarks import library_ways; "
    code += f"module.{name} = library_ways.{replacement}; " if replacement else ""
    return partial(run, sys.executable, "-c", code + "from ledger_cli.main import main; main()", *arguments, cwd=ROOT)


def imports() -> None:
    run(sys.executable, "-c", "import click, pydantic, pygit2")


def measure_verify(folder: Path, events: int, rounds: int) -> None:
    git = StockGit(folder / "git", folder / "keys" / fleet.ADMIN, b"x" * 500)
    for _ in range(GIT_COMMITS // 3):
        git.append()
    ways = {
        name: (command("ledger.storage.workers", "Pool", pool, "verify", folder / "book"), events)
        for name, pool in ((OURS, None), ("loky", "loky_pool"), ("threads", "thread_pool"))
    }
    ways["signed git"] = (git.verify, git.commits)
    show(f"verify, an event of {events:,}", alternate(ways, rounds), 130)


def measure_leaderboard(folder: Path, rounds: int) -> None:
    arguments = ("--ledger", folder / "book", "leaderboard", "--limit", "10")
    ways = {
        OURS: (command("ledger.stats.intervals", "t_quantile", None, *arguments), 1),
        "scipy.special": (command("ledger.stats.intervals", "t_quantile", "scipy_t_quantile", *arguments), 1),
        "rich": (command("ledger_cli.common.wrapping", "wrapped", "rich_wrapped", *arguments), 1),
    }
    if len({action() for action, _ in ways.values()}) != 1:
        raise click.ClickException("The ways printed different leaderboards.")
    show("leaderboard --limit 10", alternate({**ways, "imports": (imports, 1)}, rounds), 0.65, at_most=True)


def measure_lock(folder: Path, rounds: int) -> None:
    arguments = ("--ledger", folder / "book", "--key", folder / "keys/ideator-0", "propose", "An idea", "--objective")
    ways = {
        name: (command("ledger.storage.lock", "locked", lock, *arguments, "loss"), 1)
        for name, lock in ((OURS, None), ("filelock", "file_lock"))
    }
    ways[OURS][0]()  # The first command builds the index.
    show("propose", alternate({**ways, "imports": (imports, 1)}, rounds), 1.2, at_most=True)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["writes", "verify", "leaderboard", "lock"]))
@click.option("--events", default=20_000, show_default=True, help="The size of the ledger that commands run on.")
@click.option("--rounds", default=21, show_default=True, help="Turns for each way. `verify` takes a third as many.")
def main(parts: tuple[str, ...], events: int, rounds: int) -> None:
    begin(header=False)
    compileall.compile_file(library_ways.__file__, quiet=1)
    with tempfile.TemporaryDirectory(prefix="ledger-bench-") as scratch:
        folder = Path(scratch)
        measurements = {
            "writes": partial(measure_writes, folder / "writes", rounds),
            "verify": partial(measure_verify, folder, events, max(1, rounds // 3)),
            "leaderboard": partial(measure_leaderboard, folder, rounds),
            "lock": partial(measure_lock, folder, rounds),
        }
        if parts != ("writes",):
            fleet.build(folder, events)
        for part in parts or measurements:
            measurements[part]()


if __name__ == "__main__":
    main()
