"""Recording what an agent did."""

from collections.abc import Mapping, Sequence

import msgspec

from ledger.api.base import Receipt, command, receipt
from ledger.api.inputs import Attachments, Files
from ledger.api.leases import LeaseMethods
from ledger.events.terms import RunOutcome
from ledger.views.traces import TraceStep


class TraceMethods(LeaseMethods):
    @command
    def record_trace(
        self,
        token: str,
        agent: str,
        steps: Sequence[TraceStep],
        *,
        seconds: float,
        outcome: RunOutcome = "finished",
        cause: str = "",
        claims: Mapping[str, float] | None = None,
        protected: Sequence[str] = (),
        attach: Attachments = (),
    ) -> Receipt:
        """Keeps one run of the set-up named `agent`, during its lease or after. `claims` are numbers that it stated."""
        files = Files()
        name = files.add("trace.jsonl", msgspec.json.Encoder().encode_lines(steps)) if steps else None
        files.add_all(attach)
        event = self._append(
            "trace.recorded",
            files,
            lease=self._lease(token).id,
            agent=agent,
            outcome=outcome,
            cause=cause,
            seconds=float(seconds),
            steps=len(steps),
            input_tokens=sum(step.input_tokens for step in steps),
            output_tokens=sum(step.output_tokens for step in steps),
            claims={metric: float(value) for metric, value in (claims or {}).items()},
            protected=list(protected),
            trace=name,
        )
        return receipt(event)
