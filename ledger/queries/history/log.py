"""The log, and finding what a name refers to."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ledger.errors import NotFoundError
from ledger.events.declarations import actor_subject, objective_subject
from ledger.index.stored_events import StoredEvent
from ledger.queries.direction import ActorView, ObjectiveView, actor_view, objective_view
from ledger.queries.experiments.details import ExperimentView, experiment_view
from ledger.queries.experiments.hypotheses import HypothesisView, hypothesis_view
from ledger.queries.experiments.ids import imported_id
from ledger.queries.experiments.listing import ExperimentRow, attempt_row
from ledger.queries.history.narrative import describe
from ledger.queries.integration.details import IntegrationView, integration_view
from ledger.queries.leases import LeaseView, lease_view
from ledger.queries.snapshot import SHORT_ID, Snapshot, View
from ledger.rules.plans.campaigns import Campaign
from ledger.rules.records import Actor, Experiment, Hypothesis, Integration, Lease, Objective, Record, Revision
from ledger.rules.studies.records import Study


class EventView(View, frozen=True):
    seq: int
    id: str
    time: str
    actor: str
    type: str
    data: dict[str, Any]
    summary: str
    reason: str | None
    suspect: bool  # signed after its actor's key was compromised


class Log(View, frozen=True):
    events: list[EventView]


if TYPE_CHECKING:
    from ledger.queries.plans.campaigns import CampaignView
    from ledger.queries.studies.findings import StudyView

    Details = (
        HypothesisView
        | ExperimentView
        | ExperimentRow
        | LeaseView
        | IntegrationView
        | ObjectiveView
        | ActorView
        | EventView
        | CampaignView
        | StudyView
    )

_KINDS: dict[str, type[Record]] = {"H": Hypothesis, "L": Lease, "X": Experiment, "I": Integration, "S": Study}


def event_view(snapshot: Snapshot, event: StoredEvent) -> EventView:
    summary, reason = describe(snapshot, event), event.data.get("reason") or None
    suspect = snapshot.is_suspect(event.actor, event.seq)
    return EventView(event.seq, event.id, event.time, event.actor, event.type, event.signed, summary, reason, suspect)


def find(snapshot: Snapshot, name: str) -> Record | StoredEvent:
    """Look up a short id, an objective, an actor, or an event by its seq, the start of its id or a row of it."""
    candidates: list[tuple[type[Record], str]] = [(Objective, name), (Actor, name), (Campaign, name.upper())]
    if SHORT_ID.fullmatch(name):
        short_id = (Revision if "." in name else _KINDS[name[0].upper()], name.upper())
        candidates.insert(0 if name.isupper() else 2, short_id)
    for kind, record_id in candidates:
        if (record := snapshot.state.get(kind, record_id)) is not None:
            return record
    if row := imported_id(snapshot, name):
        return snapshot.event(int(row.partition(":")[0]))
    if re.fullmatch("[0-9]{1,7}", name):
        return snapshot.event(snapshot.locate(name)[0])
    if re.fullmatch("[0-9a-f]{8,64}", name):
        seqs = snapshot.database.column("SELECT seq FROM events WHERE id BETWEEN ?1 AND ?1 || 'g' LIMIT 2", name)
        if len(seqs) == 1:
            return snapshot.event(seqs[0])
    raise NotFoundError(
        "not_found",
        f"Nothing here is called {name!r:.80}.",
        "Give an id such as H3, X12, L7 or I2, an objective, an actor or an event's seq. Or try: ledger search TEXT",
    )


def show(snapshot: Snapshot, name: str) -> Details:
    if row := imported_id(snapshot, name):
        return attempt_row(snapshot, row)
    match find(snapshot, name):
        case Hypothesis() | Revision() as found:
            return hypothesis_view(snapshot, snapshot.revision(found.id))
        case Experiment() as experiment:
            return experiment_view(snapshot, experiment)
        case Lease() as lease:
            return lease_view(snapshot, lease)
        case Integration() as integration:
            return integration_view(snapshot, integration)
        case Campaign() as campaign:
            from ledger.queries.plans.campaigns import campaign_view

            return campaign_view(snapshot, campaign.id)
        case Study() as study:
            from ledger.queries.studies.findings import findings, study_inputs  # These load a dozen modules.

            return findings(study_inputs(snapshot, study.id))
        case Objective() as objective:
            return objective_view(snapshot, objective.current)
        case Actor() as actor:
            return actor_view(actor)
        case event:
            assert isinstance(event, StoredEvent)
            return event_view(snapshot, event)


def seqs_about(snapshot: Snapshot, found: Record | StoredEvent) -> list[int]:
    if isinstance(found, StoredEvent):
        return [found.seq]
    spell = {Actor: actor_subject, Objective: objective_subject}.get(type(found), str)
    return snapshot.database.column("SELECT seq FROM mentions WHERE subject = ? ORDER BY seq", spell(found.id))


def holders_of(snapshot: Snapshot, found: Record | StoredEvent, file: str) -> Iterator[StoredEvent]:
    """Yield the events in which an item's file may be, the newest first."""
    # Later work on a result has logs and patches of its own, under the same names.
    only_its_own = isinstance(found, Experiment | Hypothesis | Revision) and file.endswith((".log", ".patch"))
    for event in map(snapshot.event, reversed(seqs_about(snapshot, found))):
        if not (only_its_own and event.type.startswith(("changeset.", "reproduction.", "study."))):
            yield event


def log(snapshot: Snapshot, about: str | None, actor: str | None, event_type: str | None, limit: int | None) -> Log:
    """List matching events, oldest first. A limit keeps the newest."""
    if actor is not None:
        snapshot.require(Actor, actor)
    wanted = "(?1 IS NULL OR actor = ?1) AND (?2 IS NULL OR type = ?2 OR instr(type, ?2 || '.') = 1)"
    values: list[object] = [actor, event_type, -1 if limit is None else limit]
    if about:
        wanted += " AND seq IN (SELECT value FROM json_each(?4))"
        values.append(json.dumps(seqs_about(snapshot, find(snapshot, about))))
    seqs = snapshot.database.column(f"SELECT seq FROM events WHERE {wanted} ORDER BY seq DESC LIMIT ?3", *values)
    return Log([event_view(snapshot, snapshot.event(seq)) for seq in reversed(seqs)])
