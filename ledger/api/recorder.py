"""Records finished runs so that none is lost: each is on local disk before anything else is tried."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any, Self, TypeVar

import msgspec

from ledger.api.artifact_files import try_upload
from ledger.api.inputs import Code, Files, Measurement, is_stated, measurement_fields
from ledger.api.ledger import Ledger
from ledger.errors import LedgerError, RuleError, UnavailableError
from ledger.events.formats import LATEST, needs_upgrade
from ledger.events.terms import Role, Verdict
from ledger.queries.direction import ObjectiveView
from ledger.queries.experiments.measurements import MeasurementView
from ledger.queries.snapshot import Snapshot
from ledger.rules.actors import actor_for_key, check_role
from ledger.rules.repeats import REPEATERS
from ledger.rules.state import format_in_force
from ledger.sync.delivery import Delivery
from ledger.sync.gathering import Gathering
from ledger.sync.outbox import Opening, QueuedWrite, new_request
from ledger.sync.writer import writer_of

T = TypeVar("T")

RUN_AGAIN = "Run the command again to carry on under a new lease."


class Recorder:
    """Puts each result in the outbox, and then tries to deliver it. If that fails, the result waits there.

    A RuleError is raised only when more runs would be wasted: the lease has ended, or the rules refuse the result.
    """

    def __init__(self, book: Ledger, work: str | None = None, gathering: Gathering | None = None) -> None:
        """`work` is a token, or an id whose token is kept. Call this before the run, as it reads the ledger.

        Inside `with recorder.gathering`, short runs share a push. Several recorders may be given one gathering.
        """
        self.gathering = gathering or new_gathering(book)
        self._engine = book._engine
        self._key = self._engine.signer.key
        self._after, self._lease = self._engine.read(
            lambda snapshot: (snapshot.tip.seq, None if work is None else book._find_lease(snapshot, work))
        )
        self._opening: Opening | None = None
        self.experiment = self._lease.opened if self._lease else None
        self._is_uploading = True  # After one failure, later runs do not wait for the store again.
        writer_of(self._engine).outbox.reserve_space()

    @classmethod
    def of_queued_try(cls, book: Ledger, opening: Opening, gathering: Gathering | None = None) -> Self:
        recorder = cls(book, gathering=gathering)
        recorder._opening, recorder._after = opening, opening.after
        return recorder

    @property
    def is_waiting(self) -> bool:
        """Whether some result is still in the outbox."""
        return self.gathering.is_waiting

    def propose(self, code: Code, sweep: Mapping[str, Any] | None = None) -> None:
        """Queue the proposal that opens a queued try. That of a sweep's arm is delivered as a result is."""
        assert self._opening is not None
        opening, files = self._opening, Files()
        data = {"objective": opening.objective, "title": opening.title, "expect": opening.expect, "reserved": True}
        data |= files.add_change(code) | ({"sweep": dict(sweep)} if sweep else {})
        self._engine.new_gate().check_event(data, files)
        event = ("hypothesis.proposed", data, dict(files))
        queued = QueuedWrite(opening.request, self._key, self._after, None, [event], opening)
        if sweep is None:
            writer_of(self._engine).outbox.put(queued)
        else:
            self.gathering.add(queued, _check_recorded)

    def measure(self, measured: Measurement) -> None:
        fields, files = measurement_fields(measured)
        self._keep("measurement.recorded", {**fields, **self._about}, files)

    def attest(self, verdict: Verdict, reason: str, tree: str | None) -> None:
        """Queue an automatic verdict behind the runs that it rests on."""
        self._keep(
            "attestation.made",
            {**self._about, "verdict": verdict, "reason": reason, "tree": tree, "automatic": True},
            {},
        )

    def baseline(self, objective: ObjectiveView, measured: Measurement) -> None:
        fields, files = measurement_fields(measured)
        self._keep(
            "baseline.recorded",
            {**fields, "objective": objective.name, "objective_revision": objective.revision},
            files,
        )

    def step(self, run: Mapping[str, Any], log: bytes) -> None:
        files = Files()
        name = files.add(f"{run['step']}.log", log) if log else None
        artifacts = [msgspec.structs.asdict(one) for one in run.get("artifacts", ())]
        self._keep("step.recorded", {**run, **self._about, "log": name, "artifacts": artifacts}, files)

    def configuration(self, measured: Measurement) -> None:
        assert self._lease is not None
        fields, files = measurement_fields(measured)
        about = {"study": self._lease.subjects[0], "lease": self._lease.id, "sample": fields["samples"][0]}
        self._keep(
            "study.measured", about | {name: fields[name] for name in ("fingerprint", "environment", "sandbox")}, files
        )

    def reproduction(self, about: Mapping[str, Any], measured: Measurement) -> None:
        self._keep_repeat("reproduction.recorded", about, measured)

    def holdout(self, about: Mapping[str, Any], measured: Measurement) -> None:
        self._keep_repeat("holdout.read", about, measured)

    def check_delivered(self) -> None:
        """Deliver the results, and refuse to go on to a write that rests on them if they stay in the outbox."""
        self.gathering.deliver()
        if self.is_waiting:
            message = "The runs are saved, but wait in the outbox."
            raise UnavailableError("outbox_waiting", message, "Once `ledger sync` works, run the command again.")

    def waiting_measurements(self) -> list[MeasurementView]:
        """The runs of this experiment that an earlier process left in the outbox."""
        lease = self._lease.token_sha256 if self._lease else None
        waiting = writer_of(self._engine).outbox.of_key(self._key)
        return [
            view
            for one in waiting
            if (one.lease, one.opening) == (lease, self._opening)
            for view, _ in _measurements(one)
        ]

    @property
    def _about(self) -> dict[str, str | None]:
        return {} if self._opening else {"experiment": self.experiment}

    def _keep_repeat(self, event_type: str, about: Mapping[str, Any], measured: Measurement) -> None:
        fields, files = measurement_fields(measured)
        runs = {name: fields[name] for name in ("samples", "fingerprint", "environment", "sandbox")}
        self._keep(event_type, {**about, **runs}, files)

    def _keep(self, event_type: str, data: dict[str, Any], files: Mapping[str, bytes]) -> None:
        lease = self._lease.token_sha256 if self._lease else None
        event = (event_type, *self._engine.new_gate().masked(event_type, data, files, is_run=True))
        queued = QueuedWrite(new_request(), self._key, self._after, lease, [event], self._opening)
        self.gathering.add(queued, partial(self._settle, data.get("artifacts")), _seconds(data))

    def _settle(self, artifacts: list[dict[str, Any]] | None, delivery: Delivery) -> None:
        _check_recorded(delivery)
        if self._opening is not None and delivery.outcome == "recorded":
            self.experiment = delivery.subject
        if self._is_uploading and artifacts:
            self._is_uploading = try_upload(self._engine, {one["sha256"]: one["size"] for one in artifacts})


def _check_recorded(delivery: Delivery) -> None:
    if delivery.outcome == "refused":
        raise RuleError(delivery.code or "refused", delivery.note, "Mend the cause, and run the command again.")
    if delivery.code is not None:
        raise RuleError(delivery.code, f"{delivery.note} It is event {delivery.seq}.", RUN_AGAIN)


def _seconds(data: Mapping[str, Any]) -> float:
    """Return how long the run of a measurement, or of a step, took."""
    return max((one.get("seconds") or 0 for one in data.get("samples", [data])), default=0)


def new_gathering(book: Ledger) -> Gathering:
    return Gathering(book._engine)


def fetching_once(book: Ledger) -> AbstractContextManager[None]:
    """Of this thread's reads in the block, let only the first ask the remote. Writes always do."""
    return writer_of(book._engine).fetching_once()


def check_may_repeat(book: Ledger, feature: str, roles: tuple[Role, ...] = REPEATERS) -> None:
    """Refuse before any run if the runs could not then be recorded. `feature` starts the message."""

    def check(snapshot: Snapshot) -> None:
        if "reproduction.recorded" not in (in_force := format_in_force(snapshot.state)).types:
            raise needs_upgrade(feature, in_force.number)
        check_role(actor_for_key(snapshot.state, book._engine.signer.key), roles)

    book._engine.read(check)


def dry_run(book: Ledger, action: Callable[[], T]) -> T:
    """Return what `action` would return, judged by this copy alone. Nothing is recorded."""
    return writer_of(book._engine).dry_run(action)


def queued_try(
    book: Ledger,
    objective: ObjectiveView,
    title: str,
    expect: str,
    code: Code,
    sweep: Mapping[str, Any] | None = None,
    gathering: Gathering | None = None,
) -> Opening:
    """Find this very try in the outbox if it has no verdict there yet, or else queue its proposal."""
    waiting = _own_queue(book)
    decided = {one.opening for one in waiting if one.events[0][0] == "attestation.made"}
    for one in waiting:
        if (opening := one.opening) and opening.request == one.request and opening not in decided:
            stated = one.events[0][1]["code"]
            same_aim = (opening.objective, opening.objective_revision) == (objective.name, objective.revision)
            if same_aim and opening.title == title and is_stated(code, stated):
                return opening
    after = book._engine.read(lambda snapshot: snapshot.tip.seq)
    opening = Opening(new_request(), after, objective.name, objective.revision, title, expect)
    Recorder.of_queued_try(book, opening, gathering).propose(code, sweep)
    return opening


def has_queued_tries(book: Ledger) -> bool:
    return any(one.opening for one in _own_queue(book))


def unrecorded_acceptances(book: Ledger, objective: str) -> list[Code]:
    """Deliver the outbox if that can be done, and return the code of the acceptances that still wait, oldest first."""
    if not _own_queue(book):
        return []
    with suppress(LedgerError):
        book._engine.exclusively(writer_of(book._engine).deliver)
    waiting, accepted = _own_queue(book), []
    for queued in waiting:
        event_type, data, _ = queued.events[-1]
        if event_type != "attestation.made" or data["verdict"] != "accepted" or not data.get("tree"):
            continue
        aim = queued.opening.objective if queued.opening else book.experiment(data["experiment"]).objective
        if aim == objective and (code := _queued_code(book, queued, waiting, data["tree"])):
            accepted.append(code)
    return accepted


def _own_queue(book: Ledger) -> list[QueuedWrite]:
    outbox = writer_of(book._engine).outbox
    return outbox.of_key(book._engine.signer.key) if outbox.paths() else []


def _queued_code(book: Ledger, verdict: QueuedWrite, waiting: list[QueuedWrite], tree: str) -> Code | None:
    """Only the first measurement of a tree has its patches, and that one may have been delivered already."""
    related = (one for one in waiting if (one.lease, one.opening) == (verdict.lease, verdict.opening))
    for view, files in (pair for one in related for pair in _measurements(one)):
        if (code := view.code) and code.tree == tree and (code.patch or code.base == tree):
            patches = files.get(code.patch or "", b""), files.get(code.base_patch or "", b"")
            return Code(code.anchor, code.base, tree, *patches, (), code.params, code.base_params)
    if verdict.opening is not None:
        return None
    with suppress(LedgerError):
        return book.code(verdict.subject)
    return None


def _measurements(queued: QueuedWrite) -> list[tuple[MeasurementView, dict[str, bytes]]]:
    model, found = LATEST.types["measurement.recorded"].model, []
    for event_type, data, files in queued.events:
        if event_type == "measurement.recorded":
            listed = [
                {"name": name, "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
                for name, content in files.items()
            ]
            filled = model.model_validate({"experiment": "X1", **data, "files": listed}).model_dump()  # Any id will do.
            found.append((msgspec.convert({**filled, "seq": -1, "salvaged": False}, MeasurementView), files))
    return found
