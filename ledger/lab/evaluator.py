"""One run of an objective's evaluator, in a fresh checkout of one tree."""

import hashlib
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ledger.api.inputs import Sample
from ledger.errors import InputError
from ledger.events.terms import Side
from ledger.events.times import format_duration
from ledger.lab.fingerprint import fingerprint
from ledger.lab.live_tree import check_commands, undo_installs
from ledger.lab.logs import last_line, metrics_part, shortened
from ledger.lab.metrics import read_for
from ledger.storage.git_command import clean_environment
from ledger.storage.lock import locked
from ledger.target.repository import Target
from ledger.views.direction import ObjectiveView

_WITHHELD = ("LEDGER_KEY", "LEDGER_TOKEN", "LEDGER_DIR", "OLDPWD")
# Outlives a killed runner just long enough to end its evaluator: the read returns when the runner's pipe closes.
_WATCHDOG = 'read -r _ || { kill -s KILL -- "-$1"; rm -rf -- "$2"; }'


class Run(NamedTuple):
    sample: Sample
    log: bytes


class Evaluator:
    def __init__(self, target: Target, objective: ObjectiveView, environment: str) -> None:
        if objective.command is None:
            hint = f'An administrator sets it: ledger objective set {objective.name} --command "python train.py"'
            raise InputError("no_command", f"The objective {objective.name} does not say how to measure.", hint)
        self.target = target
        self.objective = objective
        self.environment = environment
        self._steps = {"The set-up": objective.setup, "The command": objective.command}

    def check(self, tree: str) -> str:
        """Refuses whatever would measure the working tree in place of the checkout. Returns the fingerprint."""
        check_commands(self.target, self.objective, tree)
        return fingerprint(self.target, self.objective, tree)

    def run(self, tree: str, side: Side) -> Run:
        seed = secrets.randbelow(2**31)
        with self._turn(), tempfile.TemporaryDirectory(prefix="ledger-run-", ignore_cleanup_errors=True) as scratch:
            checkout = Path(scratch).resolve() / (self.target.root.name or "target")
            self._check_out(tree, checkout)
            with ExitStack() as stack:
                stack.callback(undo_installs, self.target, self.objective, checkout)
                log = stack.enter_context(tempfile.TemporaryFile())
                for label, command in self._steps.items():
                    if command is None:
                        continue
                    offset, started = log.seek(0, os.SEEK_END), time.monotonic()
                    if problem := self._execute(command, checkout, seed, log):
                        failure = f"{label} {problem}{last_line(log)}"
                        return Run(Sample({}, side, failure, seed, _since(started)), shortened(log))
                seconds = _since(started)
                try:
                    metrics = read_for(self.objective, metrics_part(log, offset)).metrics
                except InputError as error:
                    return Run(Sample({}, side, error.message, seed, seconds), shortened(log))
                return Run(Sample(metrics, side, None, seed, seconds), shortened(log))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        label = hashlib.sha256(self.environment.encode(errors="replace")).hexdigest()[:16]
        with locked(Path(tempfile.gettempdir(), f"ledger-turn-{os.getuid()}-{label}"), patience=float("inf")):
            yield

    def _check_out(self, tree: str, checkout: Path) -> None:
        self.target.export(tree, checkout)
        self.target.lend_history(tree, checkout)
        for link in sorted(self.objective.link):
            place = checkout / link
            if not place.parent.resolve().is_relative_to(checkout):
                continue  # under another link, which already brings it
            if place.is_dir() and not place.is_symlink():
                shutil.rmtree(place)
            place.unlink(missing_ok=True)
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(self.target.root / link)

    def _variables(self, checkout: Path, seed: int) -> dict[str, str]:
        variables = {name: value for name, value in clean_environment().items() if name not in _WITHHELD}
        for name in ("PATH", "PYTHONPATH"):
            entries = [
                self._in_checkout(entry, checkout) for entry in variables.get(name, "").split(os.pathsep) if entry
            ]
            first = [str(Path(__file__).with_name("redirect"))] if name == "PYTHONPATH" else []
            variables[name] = os.pathsep.join(first + entries)
        places = {"LEDGER_LIVE_TREE": self.target.root, "LEDGER_CHECKOUT": checkout, "PWD": checkout}
        unbuffered = {"PYTHONUNBUFFERED": "1"}  # or a run that is killed would take its last words with it
        return {
            **unbuffered,
            **variables,
            **{name: str(path) for name, path in places.items()},
            "LEDGER_SEED": str(seed),
        }

    def _in_checkout(self, entry: str, checkout: Path) -> str:
        if Path(entry).is_relative_to(self.target.root):
            there = checkout / Path(entry).relative_to(self.target.root)
            if there.exists() and not there.samefile(entry):
                return str(there)
        return entry

    def _execute(self, command: str, checkout: Path, seed: int, log: BinaryIO) -> str | None:
        """What went wrong, if anything. Whatever the command started ends with it."""
        limit, variables = self.objective.timeout_seconds, self._variables(checkout, seed)
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=checkout,
            env=variables,
            stdin=quiet,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        guard = ["/bin/sh", "-c", _WATCHDOG, "watchdog", str(process.pid), str(checkout.parent)]
        watchdog = subprocess.Popen(guard, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
        try:
            status = process.wait(limit)
        except subprocess.TimeoutExpired:
            return f"timed out after {format_duration(limit or 0)}"
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            watchdog.communicate(b"\n")
        if status < 0:
            return f"was killed by signal {-status}"
        return f"exited with status {status}" if status else None


def _since(started: float) -> float:
    return round(time.monotonic() - started, 3)
