"""What the events of every experiment say that a scorecard needs, read in one pass over the index."""

from collections import defaultdict

import msgspec

from ledger.events.terms import Side
from ledger.queries.experiments.plan_summaries import PlanSummary, plan_summary
from ledger.queries.snapshot import Snapshot, events_about
from ledger.rules.records import WHOLE, Revision


class CountedRun(msgspec.Struct, frozen=True, gc=False):
    metrics: dict[str, float]
    side: Side
    seconds: float | None = None


class _Measured(msgspec.Struct, frozen=True):
    samples: list[CountedRun]


class Attested(msgspec.Struct, frozen=True, gc=False):
    automatic: bool
    reason: str


class _Proposed(msgspec.Struct, frozen=True, gc=False):
    expect: str


class _Planned(msgspec.Struct, frozen=True):
    pass


_SHAPES = {
    "measurement.recorded": _Measured,
    "measurement.salvaged": _Measured,
    "attestation.made": Attested,
    "hypothesis.proposed": _Proposed,
    "plan.recorded": _Planned,
}


class Accounts:
    """`runs` and `attested` are by experiment. Retracted runs are left out."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, database = snapshot, snapshot.database
        self._data = dict(database.data_as(_SHAPES))
        self._planned: set[str] = set()
        self.runs: dict[str, list[CountedRun]] = defaultdict(list)
        self.attested: dict[str, Attested] = {}
        retracted = set(database.column("SELECT seq FROM retractions WHERE row = ?", WHOLE))
        for name, seq in database.execute("SELECT * FROM mentions WHERE subject GLOB 'X*' ORDER BY subject, seq"):
            data = self._data.get(seq)
            if isinstance(data, _Measured) and seq not in retracted:
                self.runs[name] += data.samples
            elif isinstance(data, Attested):
                self.attested.setdefault(name, data)
            elif isinstance(data, _Planned):
                self._planned.add(name)

    def plan(self, experiment: str) -> PlanSummary | None:
        return plan_summary(events_about(self._snapshot, experiment)) if experiment in self._planned else None

    def expectation(self, revision: Revision) -> str:
        data = self._data.get(revision.created)
        return data.expect if isinstance(data, _Proposed) else str(self._snapshot.wording(revision.id)["expect"])
