"""Runs an agent's program once: it gets a work package, and gives a validated reply or the cause of its failure."""

import json
import shlex
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from ledger.agents.command_lines import label, relocated
from ledger.agents.confining import CONFINED, for_agent
from ledger.agents.outages import Outage
from ledger.errors import InputError
from ledger.events import strict_json
from ledger.events.terms import RunOutcome
from ledger.events.times import Duration, parse_duration
from ledger.lab.harness import seconds_since
from ledger.lab.logs import last_line, shortened
from ledger.lab.plain_files import open_plain
from ledger.lab.processes import Failure, Stop, execute
from ledger.lab.sandbox.confinement import Grants
from ledger.lab.workspace import Workspace, empty_workspace
from ledger.queries.agents.traces import TraceStep, read_steps
from ledger.secrets.scanner import current_scanner
from ledger.secrets.variables import add_variables

MAX_REPLY_BYTES = 1 << 20
MAX_TRACE_BYTES = 4 << 20
MAX_OUTPUT_BYTES = 256 << 20
_MAX_STEPS = 5000
_MAX_CAUSE = 500
_EXCHANGED_FILES = {
    "LEDGER_PACKAGE": "package.json",
    "LEDGER_REPLY": "reply.json",
    "LEDGER_TRACE": "trace.jsonl",
    "LEDGER_OUTAGE": "outage.json",
}


class Answer(NamedTuple):
    outcome: RunOutcome
    cause: str  # Why the run did not finish, or else how it ended without a reply.
    reply: dict[str, Any] | None
    steps: list[TraceStep]
    log: bytes
    seconds: float
    outage: Outage | None = None


def published_schema(name: str) -> dict[str, Any]:
    """Load the schema of a reply from `schemas/replies`."""
    schema: dict[str, Any] = json.loads((files("ledger.schemas") / "replies" / f"{name}.schema.json").read_bytes())
    return schema


class Program:
    def __init__(
        self,
        command: Sequence[str],
        timeout: Duration,
        name: str | None = None,
        secrets: Mapping[str, str] | None = None,
        grants: Grants | None = None,
    ) -> None:
        """`secrets` are variables for the program alone, which evaluators do not get. `grants` widen its sandbox."""
        if isinstance(command, str) or not command:
            raise InputError("no_command", "An agent is a program and its arguments.", "Give them after --.")
        if shutil.which(command[0]) is None:
            message = f"{command[0]!r:.200} is not a program that can be run."
            raise InputError("no_command", message, "Give a program and its arguments after --, with no quotes around.")
        self.command, self.timeout = list(command), parse_duration(timeout)
        self.name = (name or "").strip()[:200] or label(command)
        self._home, self._secrets = Path.cwd(), dict(secrets or {})
        self._grants = grants or Grants()
        self.stop = Stop()  # This interrupts every run of the program.
        add_variables(self._secrets)

    def ask(
        self,
        package: Mapping[str, Any],
        markdown: str,
        schema: dict[str, Any],
        place: Workspace | None = None,
        *,
        limit: float | None = None,
        stop: Stop | None = None,
        more_variables: Mapping[str, str] | None = None,
    ) -> Answer:
        """Run the program in the workspace, or else an empty folder. Ctrl-C or `stop` interrupts it."""
        with ExitStack() as stack:
            place = place or stack.enter_context(empty_workspace(None, None))
            made = tempfile.TemporaryDirectory(prefix="agent-", dir=place.exchange, ignore_cleanup_errors=True)
            exchange = Path(stack.enter_context(made))
            log = stack.enter_context(tempfile.TemporaryFile())
            started = time.monotonic()
            paths = {name: exchange / file for name, file in _EXCHANGED_FILES.items()}
            paths["LEDGER_PACKAGE"].write_bytes(msgspec.json.encode({**package, "reply_schema": schema}))
            (exchange / "brief.md").write_text(markdown, encoding="utf-8")
            command = relocated(self.command, self._home, place.checkout, place)
            place = for_agent(place, self._grants, command)
            variables = place.variables() | self._secrets | {name: str(path) for name, path in paths.items()}
            interrupted, failure = False, None
            try:
                failure = execute(
                    command,
                    place.checkout,
                    variables | dict(more_variables or {}),
                    log,
                    limit=self.timeout if limit is None else limit,
                    scratch=place.scratch,
                    stdin=stack.enter_context((exchange / "brief.md").open("rb")),
                    stop=Stop(self.stop, stop),
                    most_output=MAX_OUTPUT_BYTES,
                    policy=place.policy(shlex.join(command)),
                    strays=place.strays,
                ).failure
            except (KeyboardInterrupt, CancelledError):
                interrupted = True
            # The reply is masked here, since its words go into fields where the gate would refuse them.
            scanner, labels = current_scanner(), set[str]()
            reply = scanner.mask_json(_read_up_to(paths["LEDGER_REPLY"], MAX_REPLY_BYTES + 1), labels)
            outage = scanner.mask_json(_read_up_to(paths["LEDGER_OUTAGE"], MAX_REPLY_BYTES), labels)
            steps = _steps(_read_up_to(paths["LEDGER_TRACE"], MAX_TRACE_BYTES + 1))
            output = scanner.finish_log(shortened(log), labels)
            answer = Answer("interrupted", "The worker was stopped.", None, steps, output, seconds_since(started))
        if interrupted:
            return answer
        answer = _with_outage(answer, outage) if outage.strip() else _with_outcome(answer, failure, reply, schema)
        is_hinted = answer.outcome == "crashed" and place.confinement is not None
        return answer._replace(cause=f"{answer.cause.rstrip('.')}. {CONFINED}") if is_hinted else answer


def _with_outage(answer: Answer, content: bytes) -> Answer:
    try:
        outage = msgspec.json.decode(content, type=Outage)
    except (ValueError, RecursionError) as error:
        return answer._replace(outcome="bad_reply", cause=f"$LEDGER_OUTAGE is not usable: {error!s:.{_MAX_CAUSE}}")
    outage = msgspec.structs.replace(outage, reason=outage.reason[:_MAX_CAUSE])
    return answer._replace(outcome="interrupted", cause=outage.error().message, outage=outage)


def _with_outcome(answer: Answer, failure: Failure | None, content: bytes, schema: dict[str, Any]) -> Answer:
    final_line = last_line(BytesIO(answer.log))
    if failure:
        outcome: RunOutcome = "timed_out" if failure.timed_out else "crashed"
        return answer._replace(outcome=outcome, cause=f"The agent {failure.words}{final_line}")
    if not content.strip():
        return answer._replace(outcome="finished", cause=f"The agent gave no reply{final_line}")
    try:
        return answer._replace(outcome="finished", cause="", reply=_checked_reply(content, schema))
    except InputError as error:
        return answer._replace(outcome="bad_reply", cause=f"The reply {error.message:.{_MAX_CAUSE}}")


def _read_up_to(path: Path, size: int) -> bytes:
    """The agent may have left a link to a file that only the worker can read."""
    if (file := open_plain(path, path.parent)) is None:
        return b""
    with file:
        return file.read(size)


def _checked_reply(content: bytes, schema: dict[str, Any]) -> dict[str, Any]:
    if len(content) > MAX_REPLY_BYTES:
        raise InputError("bad_reply", "is over 1 MiB.", "")
    try:
        reply: dict[str, Any] = strict_json.loads(content.decode("utf-8-sig").encode())
    except (InputError, UnicodeError) as error:
        # The message of `bad_json` speaks of an event, so give the parser's own error, from which it was raised.
        detail = f"{error.__context__}." if isinstance(error, InputError) and error.code == "bad_json" else error
        raise InputError("bad_reply", f"is not usable JSON: {detail}", "") from None
    if fault := best_match(Draft202012Validator(schema).iter_errors(reply)):
        raise InputError("bad_reply", f"does not fit its schema at {fault.json_path}: {fault.message}", "")
    return reply


def _steps(content: bytes) -> list[TraceStep]:
    lines = content.split(b"\n")[: -1 if len(content) > MAX_TRACE_BYTES else None]
    steps = read_steps(b"\n".join(lines[:_MAX_STEPS]))
    if len(content) > MAX_TRACE_BYTES or any(lines[_MAX_STEPS:]):
        steps.append(TraceStep(action="cut", observation="The rest of the trace is past its limit, and left out."))
    return steps
