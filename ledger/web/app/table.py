"""The table of attempts, with the columns, filters and order that its address names, and a plot of what it selects."""

from ledger.errors import InputError, NotFoundError
from ledger.index.states import STATES
from ledger.queries.experiments.fields import OWN_FIELDS, Condition, field_names, indexed_cells
from ledger.queries.experiments.listing import ExperimentList, experiment_list, matching_ids
from ledger.queries.experiments.selection import Selection
from ledger.queries.search.full_text import experiments_mentioning
from ledger.web.app.visits import Screen, Visit

_PAGE = 50
_MOST_PARAMS_AT_FIRST = 4
_MOST_JUDGED = 2000  # Each gain is judged when it is asked for, and other screens wait meanwhile.
_OWN_COLUMNS = (
    "state",
    "value",
    "gain",
    "base",
    "runs",
    "assurance",
    "objective",
    "actor",
    "environment",
    "reason",
    "time",
)
_USUAL_COLUMNS = ("state", "value", "gain", "assurance", "time")


def experiments(visit: Visit) -> Screen:
    snapshot, fields = visit.snapshot, field_names(visit.snapshot)
    objectives = [one.id for one in snapshot.objectives()]
    usual = [*_USUAL_COLUMNS, *["objective"] * (len(objectives) > 1), *["actor"] * (not snapshot.is_solo)]
    usual += [name for name in fields if name.startswith("params.")][:_MOST_PARAMS_AT_FIRST]
    chosen = visit.params.getlist("col") or usual
    choices = [*_OWN_COLUMNS[:3], *fields, *_OWN_COLUMNS[3:]]
    found, error, pager = ExperimentList([]), None, visit.pager(_PAGE, 2**30)
    try:
        wanted = _selection(visit)._replace(limit=_PAGE, offset=pager.start)
        found = experiment_list(snapshot, visit.get("objective") or None, wanted)
    except (InputError, NotFoundError) as refusal:  # The form stays, so that the filter can be corrected.
        error = refusal
    context = {
        "found": found,
        "error": error,
        "pager": pager._replace(total=found.total),
        "columns": [name for name in choices if name in chosen],
        "choices": choices,
        "fields": fields,
        "sortable": {*OWN_FIELDS, *fields},
        "states": STATES,
        "objectives": objectives,
    }
    return Screen("experiments", "Experiments", context)


def plot(visit: Visit) -> Screen:
    from ledger.web.plots import scatters  # Matplotlib is slow to load.

    field = visit.get("plot")
    ids = set(matching_ids(visit.snapshot, visit.get("objective") or None, _selection(visit)._replace(sort=None)))
    rows = [row for row in visit.facts.rows if row.id in ids]
    plots = scatters(rows, field, indexed_cells(visit.snapshot, field), lambda row: visit.link(row.id))
    return Screen("plots", "", {"plots": plots, "nothing": "None of these rows has both a value and that field."})


def _selection(visit: Visit) -> Selection:
    words, sort = visit.get("q"), visit.get("sort") or None
    wanted = Selection(
        states=[state for state in visit.params.getlist("state") if state],
        actor=visit.get("actor") or None,
        search=words,
        also_found=experiments_mentioning(visit.snapshot, words) | {words.upper()},
        where=[one for one in map(str.strip, visit.get("where").split(",")) if one],
        sort=sort,
        reverse=sort is None or bool(visit.get("reverse")),  # With no order asked for, the newest comes first.
    )
    others = [one for one in wanted.where if Condition.parse(one).name != "gain"]
    if sort == "gain" or others != wanted.where:
        found = matching_ids(visit.snapshot, visit.get("objective") or None, wanted._replace(where=others, sort=None))
        if sum(name[0] == "X" for name in found) > _MOST_JUDGED:
            message = f"The table sorts and filters by gain among at most {_MOST_JUDGED} experiments."
            raise InputError("too_many", message, "Narrow it with another filter, or run: ledger list --sort gain")
    return wanted
