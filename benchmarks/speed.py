"""Measures the ledger beside stock git in one run, and prints each ratio with its target."""

import compileall
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import ledger_cli

import ledger
from ledger import Ledger, Measurement, Sample, new_key

LEDGER = str(Path(sys.executable).with_name("ledger"))
GIT_COMMITS = 300
BATCH = 2000
VERIFY_ROUNDS = 7
COMMAND_ROUNDS = 41


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def run(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


class StockGit:
    """The baseline, which makes one SSH-signed git commit for each event, with core.fsync=all."""

    def __init__(self, folder: Path, key: Path, event: bytes) -> None:
        self.folder, self.event, self.commits = folder, event, 0
        run("git", "init", folder)
        (folder / ".git/signers").write_text(f"* {Path(f'{key}.pub').read_text()}")
        settings = {
            "core.fsync": "all",
            "gpg.format": "ssh",
            "gpg.ssh.allowedSignersFile": str(folder / ".git/signers"),
            "user.signingKey": str(key),
            "user.name": "bench",
            "user.email": "bench@example.invalid",
        }
        for name, value in settings.items():
            run("git", "config", name, value, cwd=folder)

    def append(self) -> None:
        self.commits += 1
        name = f"{self.commits}.json"
        (self.folder / name).write_bytes(self.event + b"%d" % self.commits)
        run("git", "add", name, cwd=self.folder)
        run("git", "commit", "-S", "-m", name, cwd=self.folder)

    def verify(self) -> None:
        if run("git", "log", "--format=%G?", cwd=self.folder).split() != ["G"] * self.commits:
            raise SystemExit("git did not verify its own signatures")


def write_events(book: Ledger) -> Iterator[None]:
    """Write one event at each step, in endless rounds of propose, lease, measure with a log, and attest."""
    number = 0
    while True:
        number += 1
        name = book.propose(f"Scale layer {number % 97} by {number}", expect="A lower loss").hypothesis
        yield
        token = book.request_work("experimenter", on=name).token
        yield
        loss = 1 + number * 7919 % 1000 / 1000
        book.measure(token, Measurement([Sample({"loss": loss})], attach={"run.log": f"loss: {loss}\n".encode() * 20}))
        yield
        book.attest(token, "rejected" if number % 5 else "accepted", "Compared with the base")
        yield


def report(label: str, pairs: list[tuple[float, float]], target: float | None, *, at_most: bool = False) -> None:
    """Print the median ratio. Each pair is our time and the baseline's, taken together since machines drift."""
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    ratio = statistics.median(one / other if at_most else other / one for one, other in pairs)
    figures = f"{ours * 1e3:9.3f} ms{theirs * 1e3:9.3f} ms{ratio:8.2f}x"
    print(f"{label:<34}{figures}  {_verdict(ratio, target, 'x', at_most)}", flush=True)


def report_figure(label: str, value: float, unit: str, most: float | None) -> None:
    print(f"{label:<34}{value:9.2f} {unit:<23}  {_verdict(value, most, f' {unit}', True)}", flush=True)


def _verdict(value: float, target: float | None, unit: str, at_most: bool) -> str:
    if target is None:
        return ""
    goal = f"{'at most' if at_most else 'at least'} {target:g}{unit}"
    return f"{goal:<18}{'met' if (value <= target if at_most else value >= target) else 'MISSED'}"


def begin(*, header: bool = True) -> None:
    """Prepare the packages and git's settings, and print what the machine is."""
    for package in (ledger, ledger_cli):  # Installing a wheel compiles them too.
        compileall.compile_dir(package.__path__[0], quiet=1)
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {run('git', 'version')}")
    if header:
        print(f"{'':<34}{'ledger':>12}{'baseline':>12}{'ratio':>9}  target")


def measure_writes(book: Ledger, git: StockGit, events: int) -> None:
    steps, ours, theirs = write_events(book), [], []
    for number in range(events):
        ours.append(seconds(lambda: next(steps)))
        if number % max(1, events // GIT_COMMITS) == 0:  # Taking turns gives both sides the same disk load.
            theirs.append(seconds(git.append))
    report("one durable append (median)", [(statistics.median(ours), statistics.median(theirs))], 2)
    report("  mean, with packing", [(statistics.mean(ours), statistics.mean(theirs))], 2)


def measure_batch(book: Ledger, git: StockGit) -> None:
    def batch() -> None:
        with book.batch():
            for number in range(BATCH):
                book.propose(f"Batched idea {number}", expect="A lower loss")

    ours, theirs = [], []
    for _ in range(3):
        ours.append(seconds(batch) / BATCH)
        theirs.append(statistics.median(seconds(git.append) for _ in range(20)))
    report(f"an append in a batch of {BATCH}", list(zip(ours, theirs, strict=True)), 60)


def measure_verify(book: Ledger, git: StockGit) -> None:
    events, ours, theirs = book.status().events, [], []
    for _ in range(VERIFY_ROUNDS):
        ours.append(seconds(lambda: run(LEDGER, "verify", book.path)) / events)
        theirs.append(seconds(git.verify) / git.commits)
    report(f"verify, an event of {events}", list(zip(ours, theirs, strict=True)), 130)


def measure_commands(book: Ledger, key: Path) -> None:
    common = partial(run, LEDGER, "--ledger", book.path, "--key", key)
    best = book.leaderboard(limit=1).boards[0].rows[0].hypothesis
    reads = ("status", "list --limit 40", f"why {best}", "leaderboard --limit 10")
    times = defaultdict(list)
    for _ in range(COMMAND_ROUNDS):
        token = book.request_work("experimenter", on=book.propose("An idea to attest").hypothesis).token
        book.close()
        commands = {
            "imports": partial(run, sys.executable, "-c", "import click, pydantic, pygit2"),
            **{line: partial(common, *line.split()) for line in reads},
            "propose": partial(common, "propose", "One more idea"),
            "attest": partial(common, "attest", "--token", token, "--reject", "--metric", "loss=2", "-m", "Worse"),
        }
        for name, command in commands.items():
            times[name].append(seconds(command))
    baseline = times.pop("imports")
    for name, ours in times.items():
        report(name, list(zip(ours, baseline, strict=True)), 0.65 if name in reads else 1.2, at_most=True)


@click.command()
@click.option("--events", default=20_000, show_default=True, help="The ledger's size, in single appends.")
@click.option("--keep", type=click.Path(path_type=Path), help="Work in this new folder, and leave it.")
def main(events: int, keep: Path | None) -> None:
    begin()
    with tempfile.TemporaryDirectory(prefix="ledger-bench-") as scratch:
        folder = (keep or Path(scratch)).absolute()
        new_key(key := folder / "key")
        with Ledger.init(folder / "book", key=key, name="bench") as book:
            book.set_objective("loss", metric="loss", direction="minimize")
            git = StockGit(folder / "git", key, b"x" * 500)
            measure_writes(book, git, events)
            measure_verify(book, git)
            measure_batch(book, git)
            measure_commands(book, key)


if __name__ == "__main__":
    main()
