"""Measures how the ledger's costs grow with its length, and prints each figure with its target."""

import os
import shutil
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from random import Random
from typing import NamedTuple

import click
import psutil

from benchmarks import fleet, prose, tracker
from benchmarks.speed import LEDGER, begin, report, report_figure, run, seconds
from ledger import Ledger

SMALL, MEDIUM, LARGE, HUGE = 1000, 10_000, 100_000, 1_000_000
READS = ("status", "list", "leaderboard", "why")
COMMANDS = (*READS, "work request", "propose")
MIB = 1 << 20


class Cost(NamedTuple):
    seconds: float
    memory: int  # This is the peak of all its processes together, counting a shared page once.


def cost_of(*command: str | Path) -> Cost:
    started, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                sizes = [one.memory_full_info() for one in (process, *process.children(recursive=True))]
                peak = max(peak, sum(getattr(size, "pss", size.rss) for size in sizes))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.5)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return Cost(time.perf_counter() - started, peak)


def cached(folder: Path, build: Callable[[Path], None]) -> Path:
    if not folder.exists():
        click.echo(f"Building {folder}", err=True)
        shutil.rmtree(unfinished := folder.with_suffix(".part"), ignore_errors=True)
        build(unfinished)
        unfinished.rename(folder)
    return folder


def copied(folder: Path, scratch: Path) -> Path:
    """Bring a cached ledger's index up to date, and return a copy that measurements may write to."""
    run(LEDGER, "--ledger", folder / "book", "status")
    copy = shutil.copytree(folder, Path(tempfile.mkdtemp(dir=scratch)), dirs_exist_ok=True)
    os.sync()
    return copy


class TimedCopy(ExitStack):
    """A generated ledger on which commands are timed, and to which another actor writes before each one."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._random = folder, Random(3)
        self._books = {name: self.enter_context(self._open(name)) for name in ("ideator-0", "experimenter-0")}
        with self._open(fleet.ADMIN) as book:
            self._leader = book.leaderboard("loss", limit=1).boards[0].rows[0].hypothesis

    def _open(self, actor: str) -> Ledger:
        return Ledger.open(self._folder / "book", key=self._folder / "keys" / actor)

    def write(self, command: str) -> None:
        with self._open(fleet.ADMIN) as book, book.batch():
            name = book.propose(prose.title(self._random), objective="loss").hypothesis
            if command == "work request":
                book.decide(name, "accepted", "There must be work to ask for")

    def in_process(self, command: str) -> float:
        ideator, experimenter = self._books.values()
        calls = {
            "status": experimenter.status,
            "list": partial(experimenter.experiments, limit=40),
            "leaderboard": partial(experimenter.leaderboard, limit=10),
            "why": partial(experimenter.why, self._leader),
            "work request": partial(experimenter.request_work, "experimenter"),
            "propose": partial(ideator.propose, prose.title(self._random), objective="loss"),
        }
        return seconds(calls[command])

    def by_command(self, command: str, *options: str) -> float:
        arguments = {
            "list": ("--limit", "40"),
            "leaderboard": ("--limit", "10"),
            "why": (self._leader,),
            "work request": ("--role", "experimenter"),
            "propose": (prose.title(self._random), "--objective", "loss"),
        }.get(command, ())
        key = self._folder / "keys" / ("ideator-0" if command == "propose" else "experimenter-0")
        line = (*command.split(), *arguments, *options)
        return seconds(partial(run, LEDGER, "--ledger", self._folder / "book", "--key", key, *line))


def measure_commands(
    folders: list[Path], how: Callable[[TimedCopy, str], float], rounds: int, target: float | None
) -> None:
    times = defaultdict(lambda: ([], []))
    with TimedCopy(folders[0]) as large, TimedCopy(folders[1]) as small:
        for number in range(rounds):
            for command in COMMANDS:
                for side, copy in list(enumerate((large, small)))[:: 1 if number % 2 else -1]:
                    copy.write(command)
                    times[command][side].append(how(copy, command))
                    if command in READS:
                        times[f"  {command} again"][side].append(how(copy, command))
    for label, sides in times.items():
        report(label, list(zip(*sides, strict=True)), target, at_most=True)


def measure_past(folder: Path, rounds: int) -> None:
    with TimedCopy(folder) as copy:
        for command, back in product(("status", "list", "leaderboard"), (10, 1000, 4000)):
            past = partial(copy.by_command, command, "--at", str(LARGE - back))
            pairs = [(past(), copy.by_command(command)) for _ in range(rounds)]
            report(f"{command}, {back:,} events back", pairs, 3, at_most=True)


def measure_cloning(folder: Path, verifying: Cost, scratch: Path) -> None:
    """The host is `git daemon` on loopback. Its time counts, as the clone waits for it, but its memory does not."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = ("git", "daemon", "--export-all", "--listen=127.0.0.1", f"--port={port}", f"--base-path={folder}")
    copy, key = scratch / "clone", folder / "keys" / fleet.ADMIN
    with subprocess.Popen(serve, start_new_session=True) as host:
        try:
            time.sleep(1)
            cloning = cost_of(LEDGER, "--ledger", copy, "--key", key, "clone", f"git://127.0.0.1:{port}/book")
        finally:
            os.killpg(host.pid, signal.SIGTERM)
    status = cost_of(LEDGER, "--ledger", copy, "status")
    shutil.rmtree(copy)
    report("clone and the first status", [(cloning.seconds + status.seconds, verifying.seconds)], 2, at_most=True)
    report_figure("  peak memory", max(cloning.memory, status.memory) / MIB, "MiB", 1024)


def measure_growth(label: str, how: Callable[[Path], Cost], ledgers: dict[int, Path], rounds: int) -> dict[int, Cost]:
    """Report what each size costs beyond the smallest, which leaves start-up out. A million is run once."""
    taken = defaultdict(list)
    for number in range(rounds):
        for size, folder in ledgers.items():
            if size < HUGE or number == rounds // 2:
                taken[size].append(how(folder))
    costs = {size: statistics.median_low(taken[size]) for size in ledgers}
    added = {
        size: (cost.seconds - costs[SMALL].seconds) / (size - SMALL) for size, cost in costs.items() if size > SMALL
    }
    for smaller, size in pairwise(added):
        report(f"{label}, an event of {size:,}", [(added[size], added[smaller])], 1.2, at_most=True)
        report_figure("  in all", costs[size].seconds, "s", None)
        report_figure("  peak memory", costs[size].memory / MIB, "MiB", 1024)
    return costs


def cost_of_indexing(folder: Path) -> Cost:
    (folder / "book/index.sqlite").unlink(missing_ok=True)
    return cost_of(LEDGER, "--ledger", folder / "book", "status")


@click.command()
@click.option("--cache", type=click.Path(path_type=Path), help="Keep the generated ledgers here for later runs.")
@click.option("--million", is_flag=True, help="Verify and clone 1,000,000 events too.")
@click.option("--reindex", is_flag=True, help="Measure building the index from nothing too.")
@click.option("--rounds", default=15, show_default=True, help="Pairs of timings for each command.")
def main(cache: Path | None, million: bool, reindex: bool, rounds: int) -> None:
    with tempfile.TemporaryDirectory(prefix="ledger-bench-") as name:
        scratch = Path(name)
        cache = (cache or scratch).absolute()
        sizes = (SMALL, MEDIUM, LARGE, HUGE) if million else (SMALL, MEDIUM, LARGE)
        ledgers = {size: cached(cache / str(size), partial(fleet.build, events=size)) for size in sizes}
        ranked = cached(cache / "ranked", tracker.fill)
        begin()
        for title, how, target in (
            ("Commands", TimedCopy.by_command, 1.2),
            ("In process", TimedCopy.in_process, None),
        ):
            print(f"{title}, right after a write: at {LARGE:,} events, beside {SMALL:,}")
            measure_commands([copied(ledgers[size], scratch) for size in (LARGE, SMALL)], how, rounds, target)
        print(f"With --at, beside the same view now, at {LARGE:,} events")
        measure_past(copied(ledgers[LARGE], scratch), 5)
        print("Beside MLflow on SQLite")
        tracker.measure_recording(scratch)
        tracker.measure_ranking(copied(ranked, scratch))
        print("Beside a ledger a tenth as long")
        verifying = measure_growth("verify", lambda folder: cost_of(LEDGER, "verify", folder / "book"), ledgers, 3)
        print(f"Beside verify, at {sizes[-1]:,} events")
        measure_cloning(ledgers[sizes[-1]], verifying[sizes[-1]], scratch)
        if reindex:
            measure_growth("indexing", cost_of_indexing, ledgers, 1)


if __name__ == "__main__":
    main()
