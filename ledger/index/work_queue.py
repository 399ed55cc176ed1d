"""Maintains the queue of items that need work, including those that are under a lease.

Leases, holds and the limit on attempts change with the clock and the settings, so they are checked when the queue is
read.
"""

from collections.abc import Iterator

from ledger.events.terms import WorkRole, hypothesis_of
from ledger.index.database import Database
from ledger.index.disputes import decided_under_suspicion
from ledger.rules.records import Actor, Experiment, Hypothesis, Integration, Revision
from ledger.rules.revisions import live_integration, newest_first, standing, unresolved_result
from ledger.rules.state import Changes, State, require
from ledger.rules.suspicion import may_review_again


def touched(database: Database, changes: Changes, event_type: str) -> set[str]:
    """Return the hypotheses whose work an event may have changed."""
    names: set[str] = set()
    if event_type == "ledger.upgraded" or any(kind is Actor for kind, _ in changes):
        names.update(hypothesis_of(getattr(one, "revision", one.id)) for one in decided_under_suspicion(database))
    for (kind, name), record in changes.items():
        if kind is Hypothesis or kind is Revision:
            names.add(hypothesis_of(name))
        elif kind is Experiment and record.status != "open":
            names.add(hypothesis_of(record.revision))
        elif kind is Integration:
            names.update(hypothesis_of(frozen.revision) for frozen in record.sets)
    return names


def update(database: Database, hypotheses: set[str]) -> None:
    for name in hypotheses:
        hypothesis = require(database, Hypothesis, name)
        database.execute("DELETE FROM work WHERE hypothesis = ?", (name,))
        for role, subject, urgency, since, spent in _needed_work(database, hypothesis):
            row = (name, subject, role, hypothesis.objective, urgency, hypothesis.priority, since, spent)
            database.execute("INSERT INTO work VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def _needed_work(state: State, hypothesis: Hypothesis) -> Iterator[tuple[WorkRole, str, bool, int, int]]:
    """Yield the work that a hypothesis needs.

    Each item is the role, the subject, whether it is a follow-up, the seq since which it has waited, and the attempts
    spent less those granted.
    """
    for number in range(1, hypothesis.revisions + 1):
        for result in newest_first(state, require(state, Revision, f"{hypothesis.id}.{number}")):
            if (again := may_review_again(state, result)) or result.status == "unresolved":
                yield "results-reviewer", result.id, again or result.answers is not None, result.evidence[-1][0], 0
    latest = require(state, Revision, hypothesis.latest)
    spent = latest.attempts_spent - latest.attempts_granted
    if hypothesis.status == "waiting" or (hypothesis.status == "rejected" and may_review_again(state, latest)):
        yield "hypothesis-reviewer", latest.id, False, latest.created, 0
    elif hypothesis.status == "sent_back":
        yield "ideator", latest.id, True, latest.created, 0
    elif hypothesis.status != "ready" or unresolved_result(state, latest):
        return
    elif latest.follow_up is not None:
        yield "experimenter", latest.id, True, latest.follow_up.requested, spent
    elif latest.standing is None:
        if not hypothesis.reserved:
            yield "experimenter", latest.id, False, latest.created, spent
    elif standing(state, latest) == "accepted":
        integration = live_integration(state, latest)
        if integration is None or integration.status == "preparing":
            yield "integrator", latest.id, False, latest.created, 0
