"""The screens that show the report's own sections: the overview, the results, and every project at a glance."""

from typing import NamedTuple

from ledger.api.access import ReadAccess
from ledger.errors import LedgerError, NotFoundError
from ledger.queries.experiments.listing import experiment_list
from ledger.queries.experiments.selection import Selection
from ledger.queries.status import Fault, Status, status
from ledger.web.app import inbox
from ledger.web.app.projects import Project
from ledger.web.app.visits import Screen, Visit

_LATEST = 8
_MOST_SCORED = 3000  # Scoring judges every experiment, and would start again with each new event.
_SECTIONS = {
    "wins": "Kept changes",
    "leaderboards": "Leaderboards",
    "adoption": "Adoption",
    "plans": "Plans",
    "work": "Work",
    "scorecards": "Scorecards",
}


class Glance(NamedTuple):
    project: Project
    status: Status | None
    fault: Fault | None
    problem: str = ""


def overview(visit: Visit) -> Screen:
    latest = experiment_list(visit.snapshot, None, Selection(reverse=True, limit=_LATEST, reruns=False))
    return Screen("overview", "Overview", {"latest": latest, "queues": inbox.queues(visit)})


def progress(visit: Visit) -> Screen:
    from ledger.web.charts import chart  # Matplotlib is slow to load.

    drawn = enumerate(visit.facts.series.shown)
    charts = [
        chart(series, str(place), lambda row: None if row.id == "base" else visit.link(row.id))
        for place, series in drawn
    ]
    return Screen("progress", "", {"charts": charts})


def results(visit: Visit, section: str) -> Screen:
    if section not in _SECTIONS:
        raise NotFoundError("not_found", f"There are no results called {section!r:.60}.", "Choose from the menu.")
    return Screen("results", _SECTIONS[section], {"section": section, "sections": _SECTIONS})


def scorecards(visit: Visit) -> Screen:
    is_too_large = sum(visit.facts.status.experiments.values()) > _MOST_SCORED
    return Screen("scorecards", "", {"is_too_large": is_too_large})


def projects(visit: Visit) -> Screen:
    return Screen("projects", "Projects", {"glances": [_glance(one) for one in visit.projects]})


def _glance(project: Project) -> Glance:
    project.fetch_soon()
    reader = project.readers["other"]
    try:
        return Glance(project, ReadAccess(reader).read(status), project.fault(reader))
    except LedgerError as error:
        return Glance(project, None, None, f"{error} {error.hint}")
