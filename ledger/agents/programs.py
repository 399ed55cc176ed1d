"""Asks any program one question: the package goes in, and a checked reply or the cause of failure comes out."""

import json
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from ledger.errors import InputError
from ledger.events import strict_json
from ledger.events.terms import RunOutcome
from ledger.events.times import Duration, parse_duration
from ledger.lab.evaluator import seconds_since
from ledger.lab.logs import last_line, shortened
from ledger.lab.processes import execute
from ledger.lab.workspace import Workspace, without_secrets
from ledger.views.traces import TraceStep, read_steps

MAX_REPLY_BYTES = 1 << 20
MAX_TRACE_BYTES = 4 << 20
_MOST_STEPS = 5000
_MOST_CAUSE = 500
_MAIL = {"LEDGER_PACKAGE": "package.json", "LEDGER_REPLY": "reply.json", "LEDGER_TRACE": "trace.jsonl"}


class Answer(NamedTuple):
    outcome: RunOutcome
    cause: str  # why the run did not finish, or else how it ended without a reply
    reply: dict[str, Any] | None
    steps: list[TraceStep]
    log: bytes
    seconds: float


def published_schema(name: str) -> dict[str, Any]:
    """The schema of a reply, as it is in `schemas/replies`."""
    schema: dict[str, Any] = json.loads((files("ledger.schemas") / "replies" / f"{name}.schema.json").read_bytes())
    return schema


class Program:
    def __init__(
        self,
        command: Sequence[str],
        timeout: Duration,
        name: str | None = None,
        secrets: Mapping[str, str] | None = None,
    ) -> None:
        """`secrets` are variables for the program alone, which evaluators do not get."""
        if isinstance(command, str) or not command:
            raise InputError("no_command", "An agent is a program and its arguments.", "Give them after --.")
        if shutil.which(command[0]) is None:
            message = f"{command[0]!r:.200} is not a program that can be run."
            raise InputError("no_command", message, "Give a program and its arguments after --, with no quotes around.")
        self.command, self.timeout = list(command), parse_duration(timeout)
        self.name = (name or "").strip()[:200] or _label(command)
        self._home, self._secrets = Path.cwd(), dict(secrets or {})

    def ask(
        self,
        package: Mapping[str, Any],
        markdown: str,
        schema: dict[str, Any],
        place: Workspace | None = None,
        *,
        limit: float | None = None,
    ) -> Answer:
        """Runs in the workspace, or else in an empty folder. Ctrl-C comes back as the outcome `interrupted`."""
        limit = self.timeout if limit is None else min(limit, self.timeout)
        with tempfile.TemporaryDirectory(prefix="ledger-agent-", dir=place and place.scratch) as made:
            mail, started = Path(made), time.monotonic()
            paths = {name: mail / file for name, file in _MAIL.items()}
            paths["LEDGER_PACKAGE"].write_bytes(msgspec.json.encode({**package, "reply_schema": schema}))
            (mail / "brief.md").write_text(markdown, encoding="utf-8")
            folder = place.checkout if place else Path(tempfile.mkdtemp(dir=mail))
            variables = place.variables() if place else without_secrets() | {"PWD": str(folder)}
            variables |= self._secrets | {name: str(path) for name, path in paths.items()}
            with tempfile.TemporaryFile() as log, (mail / "brief.md").open("rb") as brief:
                outcome: RunOutcome
                reply, scratch = None, place.scratch if place else mail
                try:
                    failure = execute(
                        self._at(folder), folder, variables, log, limit=limit, scratch=scratch, stdin=brief
                    )
                except KeyboardInterrupt:
                    outcome, cause = "interrupted", "The worker was stopped."
                else:
                    if failure:
                        outcome = "timed_out" if failure.timed_out else "crashed"
                        cause = f"The agent {failure.words}{last_line(log)}"
                    else:
                        try:
                            reply = _checked_reply(paths["LEDGER_REPLY"], schema)
                            outcome, cause = "finished", f"The agent gave no reply{last_line(log)}" * (reply is None)
                        except InputError as error:
                            outcome, cause = "bad_reply", f"The reply {error.message:.{_MOST_CAUSE}}"
                steps = _steps(paths["LEDGER_TRACE"])
                return Answer(outcome, cause, reply, steps, shortened(log), seconds_since(started))

    def _at(self, folder: Path) -> list[str]:
        """The program and its script are found where they were named, unless the folder has its own copy."""
        words = list(self.command)
        script = next((at for at, word in enumerate(words) if at and not word.startswith("-")), None)
        for at in ([0] if os.sep in words[0] else []) + ([script] if script else []):
            if os.path.isfile(self._home / words[at]) and not os.path.exists(folder / words[at]):
                words[at] = str(self._home / words[at])
        return words


def _label(command: Sequence[str]) -> str:
    """Only the program and its script: other arguments may be secrets, and what is recorded stays."""
    script = [Path(word).name for word in command[1:2] if Path(word).suffix and not word.startswith("-")]
    return shlex.join([Path(command[0]).name, *script])[:200]


def _start_of(path: Path, size: int) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def _checked_reply(path: Path, schema: dict[str, Any]) -> dict[str, Any] | None:
    content = _start_of(path, MAX_REPLY_BYTES + 1)
    if len(content) > MAX_REPLY_BYTES:
        raise InputError("bad_reply", "is over 1 MiB.", "")
    if not content.strip():
        return None
    try:
        reply: dict[str, Any] = strict_json.loads(content.decode("utf-8-sig").encode())
    except (InputError, UnicodeError) as error:
        raise InputError("bad_reply", f"is not usable JSON: {str(error).rpartition('JSON: ')[2]}", "") from None
    if fault := best_match(Draft202012Validator(schema).iter_errors(reply)):
        raise InputError("bad_reply", f"does not fit its schema at {fault.json_path}: {fault.message}", "")
    return reply


def _steps(path: Path) -> list[TraceStep]:
    content = _start_of(path, MAX_TRACE_BYTES + 1)
    lines = content.split(b"\n")[: -1 if len(content) > MAX_TRACE_BYTES else None]
    steps = read_steps(b"\n".join(lines[:_MOST_STEPS]))
    if len(content) > MAX_TRACE_BYTES or any(lines[_MOST_STEPS:]):
        steps.append(TraceStep(action="cut", observation="The rest of the trace is past its limit, and left out."))
    return steps
