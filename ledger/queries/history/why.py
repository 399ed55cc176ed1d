"""Explains the status of a hypothesis, experiment or the like in words, with the events that led to it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ledger.errors import NotFoundError
from ledger.events.declarations import commit_subject
from ledger.events.terms import number_of
from ledger.index.stored_events import StoredEvent
from ledger.queries.experiments.details import ExperimentView, experiment_view
from ledger.queries.experiments.flags import Flag, distinct
from ledger.queries.experiments.hypotheses import HypothesisView
from ledger.queries.experiments.listing import ExperimentRow
from ledger.queries.experiments.repeats import holdout_in_words, reproduction_in_words
from ledger.queries.gain_text import gain_in_words
from ledger.queries.history.log import EventView, event_view, find, seqs_about, show
from ledger.queries.integration.commits import commits_starting
from ledger.queries.integration.details import IntegrationView, integration_view
from ledger.queries.integration.provenance import Provenance, ResultProvenance, provenance
from ledger.queries.plain_text import count, number
from ledger.queries.snapshot import Snapshot, View, events_about
from ledger.rules.records import Experiment, Hypothesis, Integration, Lease, Revision
from ledger.rules.studies.records import Study


class Why(View, frozen=True):
    subject: str
    summary: list[str]
    flags: list[Flag]
    events: list[EventView]
    commit: str | None = None  # This and `integrations` are set only if the subject is a commit of the target.
    integrations: Sequence[Provenance] = ()


class CommitFacts(NamedTuple):
    """What the target's repository shows about a commit, beyond what the ledger records."""

    integrations: Sequence[str] = ()
    results: Sequence[str] = ()  # If it holds only some of the integrations' results, these are the ones.
    remarks: Sequence[str] = ()
    flags: Sequence[Flag] = ()
    committer_of: Callable[[str], str | None] = lambda commit: None


def why(snapshot: Snapshot, name: str) -> Why:
    try:
        found = find(snapshot, name)
    except NotFoundError:
        if len(commits := commits_starting(snapshot, name)) != 1:
            raise
        return why_commit(snapshot, commits[0], CommitFacts())
    seqs = set(seqs_about(snapshot, found))
    if isinstance(found, Experiment):
        seqs.update(seq for seq, _ in snapshot.require(Revision, found.revision).evidence)
        if found.answers is not None:
            seqs.add(found.answers.requested)
    elif isinstance(found, Integration):
        seqs.update(seq for frozen in found.sets for seq, _ in frozen.events)
    events = [snapshot.event(seq) for seq in sorted(seqs)]
    if isinstance(found, Hypothesis | Revision | Experiment | Integration):
        events = [event for event in events if not event.is_routine]
    details = show(snapshot, name)
    summary: list[str] = []
    if isinstance(details, HypothesisView):
        summary += _about_hypothesis(snapshot, details)
    elif isinstance(details, ExperimentView):
        summary += [f'{details.experiment} tested {details.revision}, "{details.title}".', _outcome(snapshot, details)]
        summary += _about_repeats(details)
        summary += [f"Its plan was {details.plan}."] if details.plan else []
    elif isinstance(details, ExperimentRow):
        summary.append(f'{details.id}, "{details.title}", is {details.state} in the imported log {details.source}.')
    elif isinstance(details, IntegrationView):
        summary.append(_about_integration(details))
    elif isinstance(found, Study):
        from ledger.queries.studies.findings import StudyView, in_words

        summary += in_words(details) if isinstance(details, StudyView) else []
    elif isinstance(found, Lease):
        summary.append(f"{found.id}, held by {found.holder} until {found.expires}, is {found.status}.")
    views = [event_view(snapshot, event) for event in events]
    return Why(found.id, summary, getattr(details, "flags", []), views)


def why_commit(snapshot: Snapshot, commit: str, facts: CommitFacts) -> Why:
    """Tell who proposed, measured, reviewed and merged what a commit of the target holds."""
    naming = events_about(snapshot, commit_subject(commit))
    summary = [*(f"Commit {commit[:10]} {_part_played(event)}." for event in naming), *facts.remarks]
    flags, events, origins = list(facts.flags), dict[int, EventView](), []
    for name in sorted({*facts.integrations, *(event.data["integration"] for event in naming)}, key=number_of):
        origin = provenance(snapshot, name, facts.results if name in facts.integrations else ())
        if origin.merge_commit and not origin.merged_by:
            origin = replace(origin, merged_by=facts.committer_of(origin.merge_commit))
        told = why(snapshot, name)
        summary += [sentence for result in origin.results for sentence in _about_origin(snapshot, result)]
        summary += [*told.summary, f"{name}'s evidence has the digest {origin.digest}.", _about_merge(origin)]
        flags += told.flags
        events |= {event.seq: event for event in told.events}
        origins.append(origin)
    return Why(commit, summary, distinct(flags), [events[seq] for seq in sorted(events)], commit, origins)


def _part_played(event: StoredEvent) -> str:
    name = event.data["integration"]
    if event.type == "changeset.submitted":
        return f"was submitted in {name} by {event.actor}"
    if event.type == "changeset.partly_reverted":
        return f"undid part of {name}, in {', '.join(event.data['paths'])}, as {event.actor} recorded"
    return f"is where {name} was {event.data['outcome']}, as {event.actor} recorded"


def _about_origin(snapshot: Snapshot, one: ResultProvenance) -> Iterator[str]:
    steps = {"proposed": one.proposed_by, "revised": one.revised_by, "screened": one.screened_by}
    yield (
        f'{one.hypothesis}, "{one.title}", was '
        + ", ".join(f"{did} by {who}" for did, who in steps.items() if who)
        + "."
    )
    yield _outcome(snapshot, experiment_view(snapshot, snapshot.require(Experiment, one.experiment)))
    reviewer = f"its own experimenter, {one.reviewed_by}" if one.reviewed_by == one.measured_by else one.reviewed_by
    repeated = f", by {', '.join(one.reproduced_by)}" if one.reproduced_by else ""
    yield f"{one.experiment} was reviewed by {reviewer or 'nobody'}. Its assurance is {one.assurance}{repeated}."


def _about_merge(origin: Provenance) -> str:
    if origin.merge_recorded_by is None:
        return f"No merge of {origin.integration} is recorded. To look for one: ledger integrate scan"
    where = f" in {origin.merge_commit[:10]}" if origin.merge_commit else ", in a commit that is not named"
    who = f" by {origin.merged_by}" if origin.merged_by else ""
    return f"{origin.integration} was merged{where}{who}, and {origin.merge_recorded_by} recorded that."


def _about_hypothesis(snapshot: Snapshot, view: HypothesisView) -> Iterator[str]:
    revision = next(one for one in view.revisions if one.revision == view.revision)
    if revision.standing is not None:
        state = f"stands {revision.standing}, on {revision.result}"
    elif view.status == "ready" and revision is view.revisions[-1]:
        state = "has no standing result" + ("" if revision.attempts_left else " and no attempts left")
    else:
        state = {
            "waiting": "awaits review",
            "sent_back": "was sent back for revision",
            "rejected": "was rejected at review",
            "withdrawn": "was withdrawn",
            "superseded": f"was combined into {view.superseded_by}",
        }.get(view.status if revision is view.revisions[-1] else "", "was revised with no standing result")
    yield f'{view.revision if view.revisions[1:] else view.hypothesis}, "{view.title}", {state}.'
    for experiment in revision.experiments:
        yield _outcome(snapshot, experiment)
        yield from _about_repeats(experiment)
    for name in revision.integrations:
        yield _about_integration(integration_view(snapshot, snapshot.require(Integration, name)))
    if revision.standing == "accepted" and not view.adopted:
        yield "The target has not adopted it."
    for earlier in view.revisions[: view.revisions.index(revision)]:
        if earlier.standing is not None:
            yield f'Earlier, {earlier.revision}, "{earlier.title}", was {earlier.standing}, on {earlier.result}.'
        for name in earlier.integrations:
            yield _about_integration(integration_view(snapshot, snapshot.require(Integration, name)))


def _outcome(snapshot: Snapshot, view: ExperimentView) -> str:
    text = f"{view.experiment}: {view.experimenter} "
    if view.value is None:
        text += f"has no sample of {view.metric}"
    else:
        text += f"measured {view.metric} {number(view.value, view.base_value)} in {count(view.n, 'run')}"
        text += f" ({view.assurance})"
    if view.base_value is not None:
        text += f" against {number(view.base_value, view.value)} in {count(view.base_n, 'run')} of its base"
        text += f", {gain_in_words(view)}" if view.gain is not None else ""
    if view.attested is None:
        lease = snapshot.require(Lease, view.lease)
        ending = {
            "active": f"holds the lease until {lease.expires}",
            "expired": f"the lease expired at {lease.expires}",
        }
        return f"{text}, and {ending.get(lease.status, f'the lease was {lease.status}')}."
    text += f", and {'automatically ' if view.automatic else ''}attested it {view.attested}"
    if view.decided_by is not None:
        text += f"; {view.decided_by} " + (
            "upheld that" if view.verdict == view.attested else f"made it {view.verdict}"
        )
    endings = {"unresolved": f"; it is {view.state}, and awaits a decision.", "retracted": "; it was retracted."}
    return text + endings.get(view.status, ".")


def _about_repeats(view: ExperimentView) -> Iterator[str]:
    yield from (f"{view.experiment}: {reproduction_in_words(one)}." for one in view.reproductions)
    if view.holdout:
        yield f"{view.experiment} on the holdout: {holdout_in_words(view.holdout)}."


def _about_integration(view: IntegrationView) -> str:
    state = {
        "preparing": "its change set is being prepared",
        "lapsed": "its lease ended with no change set",
    }.get(view.status, f"its change set, {view.ref}, was {view.status}")
    return f"{view.integration}: {view.integrator} froze {', '.join(view.results)}, and {state}."
