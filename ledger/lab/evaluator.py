"""One run of an objective's evaluator, in a fresh checkout of one tree."""

import hashlib
import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ledger.api.inputs import Sample
from ledger.errors import InputError
from ledger.events.terms import Side
from ledger.lab.fingerprint import fingerprint
from ledger.lab.live_tree import check_commands
from ledger.lab.logs import last_line, metrics_part, shortened
from ledger.lab.metrics import read_for
from ledger.lab.processes import execute
from ledger.lab.workspace import Parameters, workspace
from ledger.storage.lock import locked
from ledger.target.repository import Target
from ledger.views.direction import ObjectiveView


class Run(NamedTuple):
    sample: Sample
    log: bytes


def fresh_seed() -> int:
    return secrets.randbelow(2**31)


@contextmanager
def taking_turns(environment: str) -> Iterator[None]:
    """Runs that share a label on one machine would disturb each other."""
    label = hashlib.sha256(environment.encode(errors="replace")).hexdigest()[:16]
    with locked(Path(tempfile.gettempdir(), f"ledger-turn-{os.getuid()}-{label}"), patience=float("inf")):
        yield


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

    def run(self, tree: str, side: Side, parameters: Parameters | None = None) -> Run:
        seed, limit = fresh_seed(), self.objective.timeout_seconds
        with (
            taking_turns(self.environment),
            workspace(self.target, self.objective, tree) as place,
            tempfile.TemporaryFile() as log,
        ):
            for label, command in self._steps.items():
                if command is None:
                    continue
                offset, started = log.seek(0, os.SEEK_END), time.monotonic()
                variables = place.variables(seed, parameters)
                if problem := execute(command, place.checkout, variables, log, limit=limit, scratch=place.scratch):
                    failure = f"{label} {problem.words}{last_line(log)}"
                    return Run(Sample({}, side, failure, seed, seconds_since(started)), shortened(log))
            seconds = seconds_since(started)
            try:
                metrics = read_for(self.objective, metrics_part(log, offset)).metrics
            except InputError as error:
                return Run(Sample({}, side, error.message, seed, seconds), shortened(log))
            return Run(Sample(metrics, side, None, seed, seconds), shortened(log))


def seconds_since(started: float) -> float:
    return round(time.monotonic() - started, 3)
