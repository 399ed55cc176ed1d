"""The screens that list one kind of record: events, search results, settings and verification."""

from ledger.audit.incremental import Verified
from ledger.events.terms import ROLES
from ledger.queries.direction import holds, setting_list
from ledger.queries.history.log import event_view, log
from ledger.queries.search import full_text
from ledger.rules.state import format_in_force
from ledger.web.app.visits import Screen, Visit

_PAGE = 100
_MOST_HITS = 100
_MOST_FILTERED = 1000


def history(visit: Visit) -> Screen:
    snapshot, actor, kind = visit.snapshot, visit.get("actor") or None, visit.get("type") or None
    if actor or kind:
        found = log(snapshot, None, actor, kind, _MOST_FILTERED).events[::-1]
        pager = visit.pager(_PAGE, len(found))
        events = found[pager.rows]
    else:
        pager = visit.pager(_PAGE, visit.facts.events)
        events = [event_view(snapshot, snapshot.event(seq)) for seq in range(snapshot.tip.seq, -1, -1)[pager.rows]]
    kinds = sorted({name.partition(".")[0] for name in format_in_force(snapshot.state).types})
    is_cut = bool(actor or kind) and pager.total == _MOST_FILTERED
    return Screen("history", "History", {"events": events, "pager": pager, "kinds": kinds, "is_cut": is_cut})


def search(visit: Visit) -> Screen:
    hits = full_text.search(visit.snapshot, visit.get("q"), _MOST_HITS).results if visit.get("q") else []
    return Screen("search", "Search", {"hits": hits, "is_cut": len(hits) == _MOST_HITS})


def settings(visit: Visit) -> Screen:
    snapshot = visit.snapshot
    context = {
        "settings": setting_list(snapshot).settings,
        "specs": format_in_force(snapshot.state).settings,
        "holds": {one.objective or "": one for one in holds(snapshot)},
        "scopes": ["", *(one.id for one in snapshot.objectives())],
        "roles": ROLES,
    }
    return Screen("settings", "Settings", context)


def verification(visit: Visit) -> Screen:
    visit.project.audit_once()
    audit = visit.project.audit
    return Screen("verification", "Verification", {"audit": audit and Verified.of(audit)})
