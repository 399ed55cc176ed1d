"""The ledger at one moment: what every view reads from."""

import re
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec

from ledger.errors import InputError, NotFoundError, VerificationError
from ledger.events.terms import hypothesis_of, number_of
from ledger.events.times import timestamp
from ledger.index.database import Database
from ledger.index.stored_events import StoredEvent
from ledger.rules.actors import all_actors
from ledger.rules.lease_ends import expire
from ledger.rules.records import ONLY, Actor, Hypothesis, Objective, Record, Revision, Tip
from ledger.rules.state import Draft, R, require

At = int | str | datetime | None
SHORT_ID = re.compile(r"[LXIS][0-9]+|H[0-9]+(\.[0-9]+)?", re.IGNORECASE)


def is_hypothesis_id(name: str) -> bool:
    return SHORT_ID.fullmatch(name) is not None and name[0] in "Hh"


class View(msgspec.Struct, frozen=True):
    """Base of everything that the library returns. `ledger.to_json` turns one into plain dicts and lists."""


def to_json(view: object) -> Any:
    """Turn a result into the plain dicts and lists that its command prints with `--json`.

    Args:
        view: Anything that the library returned, or a list of such things.

    Returns:
        Data that `json.dumps` accepts.

    Example:
        print(to_json(book.status())["events"])
    """
    return msgspec.json.decode(msgspec.json.encode(view))


class Snapshot:
    """The index as of the time `now`, with the leases that have run out by then already ended.

    `state` includes those endings, and `database` does not. `fault` is what stopped reading before the branch's head.
    """

    def __init__(self, database: Database, now: str, fault: VerificationError | None = None) -> None:
        self.database = database
        self.fault = fault
        tip = database.get(Tip, ONLY)
        self.now = max(now, tip.time) if tip else now
        self.state = Draft(database)
        self.outdated_boards: dict[str, Any] = {}  # `queries.outdated` caches its answer for each objective here.
        self.judged: dict[tuple[object, ...], Any] = {}  # `queries.experiments.gains` caches its judgements here.
        self.run_reader: Any = None  # And here it keeps the runs that it has loaded.
        expire(self.state, self.now)

    def require(self, kind: type[R], record_id: str) -> R:
        return require(self.state, kind, record_id)

    @property
    def tip(self) -> Tip:
        return self.require(Tip, ONLY)

    @cached_property
    def compromised(self) -> dict[str, Actor]:
        """Return the actors who have had a key compromised, by name."""
        return {actor.id: actor for actor in all_actors(self.state) if actor.suspect_spans}

    @cached_property
    def is_solo(self) -> bool:
        """Whether nobody but the founder has been enrolled."""
        return len(list(all_actors(self.state))) == 1

    def is_suspect(self, actor: str, seq: int) -> bool:
        return actor in self.compromised and self.compromised[actor].is_suspect(seq)

    def event(self, seq: int) -> StoredEvent:
        return self.database.event(seq)

    def ids(self, kind: type[Record]) -> list[str]:
        """Return the short ids of all records of one kind, such as hypotheses, oldest first."""
        return sorted(self.database.column("SELECT id FROM records WHERE kind = ?", kind.__name__), key=number_of)

    def objectives(self) -> list[Objective]:
        return [self.require(Objective, stored.id) for stored in self.database.every(Objective)]

    def objective(self, name: str | None) -> Objective:
        """Return the named objective. With no name, return the only one, or raise if there is not exactly one."""
        if name is not None:
            return self.require(Objective, name)
        objectives = self.objectives()
        if len(objectives) == 1:
            return objectives[0]
        if objectives:
            names = ", ".join(objective.id for objective in objectives)
            raise InputError("objective_needed", "There are several objectives.", f"Pass --objective, one of: {names}")
        raise NotFoundError(
            "no_objective",
            "This ledger has no objective yet.",
            "An administrator sets one: ledger objective set NAME --metric METRIC --minimize|--maximize",
        )

    def revision(self, name: str) -> Revision:
        """Return the revision with an id like `H3.2`, or the latest revision for an id like `H3`."""
        name = name.upper()
        return self.require(Revision, name if "." in name else self.require(Hypothesis, name).latest)

    def hypothesis(self, name: str) -> Hypothesis:
        return self.require(Hypothesis, hypothesis_of(self.revision(name).id))

    def wording(self, revision_id: str) -> dict[str, Any]:
        """Return the revision's title, expectation, detail and code, from the event that created it."""
        data = self.database.event(self.require(Revision, revision_id).created).data
        wording: dict[str, Any] = data.get("rewrite") or data
        return wording

    def title(self, revision_id: str) -> str:
        return str(self.wording(revision_id)["title"])

    def locate(self, at: int | str | datetime) -> tuple[int, str]:
        """Turn a seq or a time into the last seq that a view then includes, and the time that it uses as now."""
        time = _seq_or_time(at)
        if isinstance(time, int):
            if not 0 <= time <= self.tip.seq:
                raise NotFoundError("not_found", f"There is no event {time}.", f"Give a seq from 0 to {self.tip.seq}.")
            return time, self.database.event(time).time
        seq = self.database.one("SELECT seq FROM events WHERE time <= ? ORDER BY seq DESC LIMIT 1", time)
        if seq is None:
            hint = f"Give a time from {self.database.event(0).time} on."
            raise NotFoundError("not_found", f"The ledger did not exist at {time}.", hint)
        return seq, time

    def first_since(self, since: int | str | datetime) -> int:
        """Return a seq as it is, and for a time the first event from then on, which may be the next one."""
        time = _seq_or_time(since)
        if isinstance(time, int):
            return time
        if time > self.now:
            raise InputError("bad_time", f"{time} is in the future.", "A time is in UTC unless it names a zone.")
        seq = self.database.one("SELECT seq FROM events WHERE time >= ? ORDER BY seq LIMIT 1", time)
        return self.tip.seq + 1 if seq is None else int(seq)


def _seq_or_time(given: int | str | datetime) -> int | str:
    if isinstance(given, int) or (isinstance(given, str) and re.fullmatch(r"-?[0-9]{1,18}", given)):
        return int(given)
    try:
        return timestamp(datetime.fromisoformat(given.upper()) if isinstance(given, str) else given)
    except (ValueError, OverflowError):
        hint = "Give an event's seq, or a time like 2026-03-08T21:04 (UTC unless it names a zone)."
        raise InputError("bad_time", f"{given!r:.60} is neither a seq nor a time.", hint) from None


def events_about(snapshot: Snapshot, subject: str) -> list[StoredEvent]:
    """Return the events that are indexed under a subject, such as `X3`, oldest first."""
    seqs = snapshot.database.column("SELECT seq FROM mentions WHERE subject = ? ORDER BY seq", subject)
    return [snapshot.event(seq) for seq in seqs]


def events_of_type(snapshot: Snapshot, event_type: str) -> list[StoredEvent]:
    """Return every event of one type, oldest first."""
    seqs = snapshot.database.column("SELECT seq FROM events WHERE type = ? ORDER BY seq", event_type)
    return [snapshot.event(seq) for seq in seqs]
