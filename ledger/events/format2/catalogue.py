"""Format 2 has everything that format 1 has, and the entries here, each of which adds a type or replaces one.

A model that replaces another subclasses it under a new name, and only adds optional fields or widens old ones. So
every older event is valid under it, which is all that upcasting needs.
"""

from ledger.events.declarations import Data, EventType, Format, Queueing, by_name, commit_subject, fields
from ledger.events.format1.catalogue import FORMAT_1
from ledger.events.format2.settings import SETTINGS
from ledger.events.terms import ROLES


def _widened(name: str, model_path: str) -> EventType:
    """Return format 1's entry with another model."""
    return FORMAT_1.types[name]._replace(model_path=model_path)


def _integration_and_commits(data: Data) -> list[str]:
    return [data["integration"], *map(commit_subject, data["commits"])]


_TYPES = by_name(
    *FORMAT_1.types.values(),
    _widened("config.set", "format2.direction:ConfigSet2"),
    _widened("actor.changed", "format2.actors:ActorChanged2"),
    EventType(
        "actor.restored",
        "format2.actors:ActorRestored",
        "restored {name} with a new key, as {role_list}",
        FORMAT_1.types["actor.added"].about,
    ),
    _widened("objective.set", "format2.objectives:ObjectiveSet2"),
    _widened("hypothesis.proposed", "format2.hypotheses:HypothesisProposed2"),
    _widened("hypothesis.revised", "format2.hypotheses:HypothesisRevised2"),
    _widened("hypothesis.reviewed", "format2.hypotheses:HypothesisReviewed2"),
    _widened("measurement.recorded", "format2.measurements:MeasurementRecorded2"),
    _widened("measurement.salvaged", "format2.measurements:MeasurementSalvaged2"),
    _widened("baseline.recorded", "format2.measurements:BaselineRecorded2"),
    _widened("changeset.submitted", "format2.integration:ChangeSetSubmitted2")._replace(about=_integration_and_commits),
    _widened("outcome.recorded", "format2.integration:OutcomeRecorded2")._replace(
        summary="recorded {integration} as {outcome}{target_commit}", about=_integration_and_commits
    ),
    EventType(
        "changeset.partly_reverted",
        "format2.integration:PartlyReverted",
        "recorded {integration} as partly reverted{target_commit}",
        _integration_and_commits,
        fields("paths", "reason"),
    ),
    _widened("plan.recorded", "format2.plans:PlanRecorded2"),
    _widened("campaign.started", "format2.plans:CampaignStarted2"),
    _widened("step.recorded", "format2.plans:StepRecorded2"),
    _widened("study.measured", "format2.studies:StudyMeasured2"),
    EventType("measurement.retracted", "format2.retractions:MeasurementRetracted", "retracted {retracted_numbers}"),
    EventType(
        "reproduction.recorded",
        "format2.repeats:ReproductionRecorded",
        "repeated {experiment} on fresh seeds, and {reproduction_outcome}: {repeated_runs}",
        fields("experiment"),
        queueing=Queueing("experiment"),
    ),
    EventType(
        "holdout.read",
        "format2.repeats:HoldoutRead",
        "read the holdout for {experiment}: {repeated_runs}",
        fields("experiment"),
        fields("note"),
        queueing=Queueing("experiment"),
    ),
    EventType("file.redacted", "format2.redactions:FileRedacted", "redacted {redacted_files}"),
    EventType("text.redacted", "format2.redactions:TextRedacted", "redacted the text of {redacted_events}"),
)

FORMAT_2 = Format(2, _TYPES, SETTINGS, ROLES)
