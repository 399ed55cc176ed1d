"""Measures the CPU time of `ledger try` in a large repository, with reused checkouts and with fresh ones.

Each try changes one file and makes four runs, which import some of the code and so leave `__pycache__` folders. It
exits with 1 if a try gives the wrong answer.
"""

import json
import os
import random
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import click

TARGET_RATIO = 4
_AUTHOR = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0")
_EVALUATOR = "import model, src.p0.m0.f0, src.p0.m1.f50\nprint('loss:', model.LOSS)\n"


class Project:
    """A repository of small files, 50 to a folder, with a ledger that one Python's `ledger` writes."""

    def __init__(self, root: Path, files: int) -> None:
        self._root, self._losses, numbers = root, count(999, -1), random.Random(0)
        for number in range(files):
            (folder := root / f"src/p{number // 2500}/m{number // 50}").mkdir(parents=True, exist_ok=True)
            (folder / f"f{number}.py").write_text("".join(f"x{line} = {numbers.random()}\n" for line in range(40)))
        (root / "evaluate.py").write_text(_EVALUATOR)
        (root / "model.py").write_text("LOSS = 1000\n")
        for command in ("init --quiet", "add .", "commit --quiet -m Start", "gc --quiet"):
            subprocess.run(["git", *_AUTHOR, *command.split()], cwd=root, check=True)

    def found(self, python: str, *options: str) -> dict[str, str]:
        """Make a ledger with an objective, and return the variables that choose it."""
        variables = {"LEDGER_DIR": f"{tempfile.mkdtemp()}/ledger"}
        command = ("--command", f"{shlex.quote(sys.executable)} -S evaluate.py", "--protect", "evaluate.py")
        self._ledger(python, variables, "init", "--as", "benchmark")
        self._ledger(
            python, variables, "objective", "set", "loss", "--metric", "loss", "--minimize", *command, *options
        )
        return variables

    def cost_of_try(self, python: str, variables: dict[str, str]) -> float:
        (self._root / "model.py").write_text(f"LOSS = {(loss := next(self._losses))}\n")
        before = _cpu_seconds()
        trial = json.loads(self._ledger(python, variables, "try", f"Lower the loss to {loss}", "--attest", "--json"))
        if (trial["advice"], trial["value"]) != ("better", loss):
            raise click.ClickException(f"The try of {loss} gave {trial}")
        return _cpu_seconds() - before

    def _ledger(self, python: str, variables: dict[str, str], *arguments: str) -> bytes:
        command = [python, "-m", "ledger_cli", *arguments]
        done = subprocess.run(command, cwd=self._root, env=os.environ | variables, capture_output=True)
        if done.returncode:
            raise click.ClickException(f"ledger {arguments[0]} failed: {(done.stdout + done.stderr).decode()}")
        return done.stdout


def _cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


@click.command(help=__doc__)
@click.option("--files", default=50_000, show_default=True, type=click.IntRange(100))
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1), help="Tries of each kind.")
@click.option("--sandbox", is_flag=True, help="Confine the runs.")
@click.option("--other", metavar="PYTHON", help="Also measure the release that this Python has installed.")
def main(files: int, rounds: int, sandbox: bool, other: str | None) -> None:
    with tempfile.TemporaryDirectory(prefix="ledger-checkouts-") as scratch:
        for name in [name for name in os.environ if name.startswith(("LEDGER_", "GIT_", "XDG_", "PYTHONDONT"))]:
            del os.environ[name]
        (temporary := Path(scratch, "tmp")).mkdir()
        os.environ.update(HOME=scratch, TMPDIR=(name := str(temporary)))
        tempfile.tempdir = name
        project = Project(Path(scratch, "target"), files)
        variables = project.found(sys.executable, *["--sandbox"] * sandbox)
        kinds = {
            "fresh checkouts": (sys.executable, variables | {"LEDGER_REUSE_CHECKOUTS": "never"}),
            "later tries": (sys.executable, variables),
        }
        if other:
            kinds["the other release"] = (other, project.found(other))
        print(f"{files:,} files. The first try: {project.cost_of_try(sys.executable, variables):.1f} s of CPU")
        costs: dict[str, list[float]] = {kind: [] for kind in kinds}
        for _ in range(rounds):
            for kind, how in kinds.items():
                costs[kind].append(project.cost_of_try(*how))
        usual = {kind: statistics.median(found) for kind, found in costs.items()}
        for kind, found in costs.items():
            ratio = f", {usual[kind] / usual['later tries']:.1f}x a later try (target: {TARGET_RATIO}x)"
            print(
                f"{kind}: {usual[kind]:.1f} s ({min(found):.1f} to {max(found):.1f}){ratio * (kind != 'later tries')}"
            )


if __name__ == "__main__":
    main()
