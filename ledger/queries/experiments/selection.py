"""Chooses a page of attempts from the index, so that only the rows that are shown are read in full."""

import json
from collections.abc import Callable, Container, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from ledger.errors import InputError
from ledger.events.times import timestamp
from ledger.index.states import STATES, state_of
from ledger.queries.experiments.fields import Cell, Condition, full_names, indexed_cells
from ledger.queries.snapshot import Snapshot
from ledger.rules.records import Actor, Experiment

GainsOf = Callable[[Sequence[str]], Mapping[str, float | None]]
_RERUN = "kind = 'baseline' AND title GLOB 'Rerun of *' AND code != ''"


class Selection(NamedTuple):
    """Which attempts to list, and in which order. `Ledger.experiments` describes the fields."""

    states: Sequence[str] = ()
    actor: str | None = None
    search: str | None = None
    since: str | datetime | None = None
    where: Sequence[str] = ()
    sort: str | None = None
    reverse: bool = False
    limit: int | None = None
    offset: int = 0
    also_found: Container[str] = ()  # These ids match `search`, whatever their titles.
    reruns: bool = True


class _Match(NamedTuple):
    id: str
    state: str
    title: str
    objective: str
    metric: str
    direction: str


def select(snapshot: Snapshot, objective: str | None, wanted: Selection, gains_of: GainsOf) -> tuple[list[str], int]:
    """Return the ids on the page, and how many attempts match in all."""

    def cells(field: str) -> Mapping[str, Cell | None]:
        return gains_of([one.id for one in matches]) if field == "gain" else indexed_cells(snapshot, field)

    conditions = sorted(map(Condition.parse, wanted.where), key=lambda one: one.name == "gain")
    for name in filter(None, [wanted.sort, *(one.name for one in conditions)]):
        if snapshot.database.one("SELECT 1 FROM attempts LIMIT 1"):
            full_names(snapshot, name)
    if not (conditions or wanted.sort or wanted.states or wanted.search):
        return _newest(snapshot, objective, wanted)
    matches = _matches(snapshot, objective, wanted)
    for condition in conditions:  # Those on the gain come last, since each gain has to be judged.
        if matches:
            cell_of = cells(condition.name).get
            matches = [one for one in matches if condition.holds(cell_of(one.id))]
    end = None if wanted.limit is None else wanted.offset + wanted.limit
    if wanted.sort is None or not matches:
        page = [one.id for one in matches[::-1][wanted.offset : end]]
        return page if wanted.reverse else page[::-1], len(matches)
    cell_of = cells(wanted.sort).get
    return [one.id for one in _sorted(matches, wanted, cell_of)[wanted.offset : end]], len(matches)


def _newest(snapshot: Snapshot, objective: str | None, wanted: Selection) -> tuple[list[str], int]:
    """Choose a page that needs no look at the other rows. The total is counted in one of SQLite's indexes."""
    which, values = _filter(snapshot, objective, wanted._replace(reruns=True))
    count = snapshot.database.one
    total = count(f"SELECT count(*) FROM attempts{f' WHERE {which}' if values else ''}", *values)
    if not wanted.reruns:
        total -= count(f"SELECT count(*) FROM attempts WHERE {_RERUN} AND {which}", *values)
    which, values = _filter(snapshot, objective, wanted)
    query = f"SELECT id FROM attempts WHERE {which} ORDER BY rowid DESC LIMIT ? OFFSET ?"
    page = snapshot.database.column(query, *values, -1 if wanted.limit is None else wanted.limit, wanted.offset)
    return page if wanted.reverse else page[::-1], total


def _filter(snapshot: Snapshot, objective: str | None, wanted: Selection) -> tuple[str, list[object]]:
    """Return the SQL for the filters on the objective, the actor, the time and reruns, with its values."""
    given: dict[str, object] = {
        "objective = ?": None if objective is None else snapshot.objective(objective).id,
        "actor = ?": None if wanted.actor is None else snapshot.require(Actor, wanted.actor).id,
        "seq >= ?": None if wanted.since is None else _first_seq(snapshot, wanted.since),
    }
    used = {test: value for test, value in given.items() if value is not None}
    return " AND ".join([*used, "1" if wanted.reruns else f"NOT ({_RERUN})"]), [*used.values()]


def _matches(snapshot: Snapshot, objective: str | None, wanted: Selection) -> list[_Match]:
    """Return the attempts that pass every filter but the conditions, oldest first."""
    if unknown := [one for one in wanted.states if one not in STATES]:
        raise InputError("bad_filter", f"{unknown[0]!r:.60} is not a state.", f"Use any of: {', '.join(STATES)}.")
    states = {*wanted.states, *(["adopted"] if "accepted" in wanted.states else [])}
    which, values = _filter(snapshot, objective, wanted)
    if states:
        which, values = (
            f"{which} AND state IN (SELECT value FROM json_each(?))",
            [*values, json.dumps([*states, "open"])],
        )
    query = f"SELECT {', '.join(_Match._fields)} FROM attempts WHERE {which} ORDER BY rowid"
    found = [*map(_Match._make, snapshot.database.execute(query, values))]
    if states:
        # The index still has as open the experiments whose leases ran out since the last event.
        ended = {one.id: state_of(snapshot.state, one) for one in snapshot.state.changed(Experiment)}
        found = [one for one in found if ended.get(one.id, one.state) in states]
    for word in (wanted.search or "").casefold().split():
        found = [one for one in found if word in one.title.casefold() or one.id in wanted.also_found]
    return found


def rerun_ids(snapshot: Snapshot, objective: str | None) -> set[str]:
    """Return the baselines that are single runs of a kept change or its base, made to measure its gain again."""
    query = f"SELECT id FROM attempts WHERE {_RERUN} AND (?1 IS NULL OR objective = ?1)"
    return set(snapshot.database.column(query, None if objective is None else snapshot.objective(objective).id))


def _first_seq(snapshot: Snapshot, since: str | datetime) -> int:
    """Return the seq of the first event at or after a time."""
    try:
        time = timestamp(datetime.fromisoformat(since.upper()) if isinstance(since, str) else since)
    except (ValueError, OverflowError):
        hint = "Give a time like 2026-03-08T21:04 (UTC unless it names a zone)."
        raise InputError("bad_time", f"{since!r:.60} is not a time.", hint) from None
    before = snapshot.database.one("SELECT seq FROM events WHERE time < ? ORDER BY seq DESC LIMIT 1", time)
    return 0 if before is None else int(before) + 1


def _sorted(matches: list[_Match], wanted: Selection, cell_of: Callable[[str], Cell | None]) -> list[_Match]:
    """Put the best first if the field has a better end, and otherwise the lowest. Those that lack it come last."""
    aims = {aim: place for place, aim in enumerate(dict.fromkeys(one[-3:] for one in reversed(matches)))}
    cells = {one.id: cell for one in matches if (cell := cell_of(one.id)) is not None}
    directions = {one.direction for one in matches if wanted.sort in (one.metric, f"metrics.{one.metric}")}
    is_turned = wanted.reverse != (wanted.sort == "gain" or directions == {"maximize"})

    def number(one: _Match) -> float:
        return float(cells[one.id]) * (-1 if wanted.sort == "value" and one.direction == "maximize" else 1)

    numbers = sorted((one for one in matches if isinstance(cells.get(one.id), float)), key=number, reverse=is_turned)
    if wanted.sort in ("value", "gain"):
        numbers.sort(key=lambda one: aims[one[-3:]])  # The values of different objectives or metrics are not mixed.
    texts = [one for one in matches if isinstance(cells.get(one.id), str)]
    texts.sort(key=lambda one: str(cells[one.id]).casefold(), reverse=is_turned)
    return [*numbers, *texts, *(one for one in matches if one.id not in cells)]
