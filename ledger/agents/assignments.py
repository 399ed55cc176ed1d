"""One lease in a worker's hands: asking the agent, keeping its trace, and giving the work back."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from ledger.agents.briefs import Task, brief
from ledger.agents.programs import Answer, Program, published_schema
from ledger.api.book import Ledger
from ledger.api.leases import Grant
from ledger.api.reader import clock
from ledger.errors import InputError, RuleError, UnavailableError
from ledger.events.terms import RunOutcome
from ledger.lab.trials import Lab
from ledger.lab.workspace import Workspace, workspace
from ledger.views.traces import TraceStep

T = TypeVar("T")
MAX_PATCH_BYTES = 16 << 10
_MOST_OBSERVED = 4000
_LONGEST_PAUSE = 30.0


class OutOfTimeError(Exception):
    """The worker's budget ended during the agent's run."""


@dataclass
class Assignment:
    book: Ledger
    grant: Grant
    program: Program
    lab: Lab | None  # None outside a repository
    base: str | None
    ask_verdict: bool
    max_runs: int
    deadline: float | None  # on the monotonic clock
    outcome: RunOutcome = "finished"  # of the last run that went wrong
    cause: str = ""  # why the work is not done, if it is not

    def ask_at(self, task: Task, tree: str | None, **more: Any) -> Answer:
        """In a checkout whose edits are thrown away, if there is code to look at."""
        if self.lab is None or tree is None:
            return self.ask(task, None, **more)
        with workspace(self.lab.target, self.grant.package.objective, tree) as place:
            return self.ask(task, place, **more)

    def ask(self, task: Task, place: Workspace | None, **more: Any) -> Answer:
        package, schema = self.book.package(self.grant.token), published_schema(self.grant.role)
        contents = {"task": task, **msgspec.structs.asdict(package), **more}
        left = None if self.deadline is None else max(0.0, self.deadline - time.monotonic())
        answer = self.program.ask(contents, brief(task, package, more, schema), schema, place, limit=left)
        if answer.outcome == "interrupted":
            self.keep(answer, once=True)
            raise KeyboardInterrupt
        if answer.outcome == "timed_out" and self.deadline is not None and time.monotonic() >= self.deadline:
            self.keep(answer._replace(outcome="interrupted", cause="The worker's budget ran out."), once=True)
            raise OutOfTimeError
        return answer

    def submit(self, answer: Answer, act: Callable[[dict[str, Any]], T]) -> T | None:
        """Acts on the reply, if there is one, and keeps the trace. A reply that the rules refuse is a bad one."""
        done = None
        if (reply := answer.reply) is not None:
            try:
                done = self.persistently(lambda: act(reply))
            except (RuleError, InputError) as refusal:
                if self.is_active():
                    answer = answer._replace(outcome="bad_reply", cause=f"The reply was refused: {refusal.message}")
                else:
                    answer = answer._replace(cause=f"The reply came too late: {refusal.message}")
        self.keep(answer)
        return done

    def keep(self, answer: Answer, *, patch: bytes = b"", protected: Sequence[str] = (), once: bool = False) -> None:
        """The run's last step is its exit, with its output and the workspace as it left it."""
        if answer.outcome != "finished":
            self.outcome = answer.outcome
        self.cause = answer.cause
        reply: Mapping[str, Any] = answer.reply or {}
        last = TraceStep(
            action="exit",
            arguments=dict(reply),
            observation=answer.log[-_MOST_OBSERVED:].decode(errors="replace"),
            patch=patch[: 1 << 20].decode(errors="replace"),
            seconds=max(0, round(answer.seconds - sum(step.seconds for step in answer.steps), 3)),
        )

        def record() -> None:
            self.book.record_trace(
                self.grant.token,
                self.program.name,
                [*answer.steps, last],
                seconds=answer.seconds,
                outcome=answer.outcome,
                cause=answer.cause,
                claims=reply.get("claims"),
                protected=protected,
                attach={"agent.log": answer.log} if answer.log else (),
            )

        if once:
            with suppress(UnavailableError):
                record()
        else:
            self.persistently(record)

    def give_back(self, reason: str) -> None:
        """If that cannot be done, the work returns at expiry."""
        with suppress(RuleError, UnavailableError):
            self.book.release(self.grant.token, reason)

    def is_active(self) -> bool:
        return self.book.package(self.grant.token).status == "active"

    def persistently(self, write: Callable[[], T]) -> T:
        """An agent's work is dear, so an outage is waited out for as long as the lease and the budget last."""
        pause = 1.0
        while True:
            try:
                return write()
            except UnavailableError:
                out_of_time = self.deadline is not None and time.monotonic() + pause > self.deadline
                if out_of_time or clock() >= self.book.package(self.grant.token).expires:
                    raise
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)


def patch_fields(patch: bytes, *, applied: bool) -> dict[str, Any]:
    cut = b"\n[The rest is left out.]\n" if len(patch) > MAX_PATCH_BYTES else b""
    return {"patch": (patch[:MAX_PATCH_BYTES] + cut).decode(errors="replace"), "patch_applied": applied}
