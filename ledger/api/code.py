"""Reading the code that events have recorded, and the values that it was measured at."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from ledger.api.base import Base
from ledger.api.inputs import Code
from ledger.errors import NotFoundError
from ledger.events.params import changed_params
from ledger.events.terms import number_of
from ledger.queries.experiments import samples
from ledger.queries.experiments.curves import ExperimentCurves, experiment_curves
from ledger.queries.experiments.details import experiment_view
from ledger.queries.experiments.hypotheses import revision_view
from ledger.queries.experiments.ids import attempt_id
from ledger.queries.experiments.imported import rows_in
from ledger.queries.experiments.measurements import CodeView, measurement_view
from ledger.queries.snapshot import At, Snapshot
from ledger.rules.records import Experiment


class CodeMethods(Base):
    def code(self, name: str) -> Code:
        """Read the code that an experiment ran.

        Args:
            name: The id of an experiment, a baseline or an imported row. A hypothesis's id gives the code of its last
                experiment that has any, or else the code that was proposed with it.

        Returns:
            The code, with its patches.

        Raises:
            NotFoundError: `no_code` if none was recorded.

        Example:
            print(book.code("X2").patch.decode())
        """
        return self._engine.read(lambda snapshot: self._code_named(snapshot, name))

    def change(self, hypothesis: str) -> Code | bytes | None:
        """Read the change that was proposed with a hypothesis.

        Args:
            hypothesis: The hypothesis's id, such as `H3`.

        Returns:
            A whole `Code`, the bytes of a bare patch, or None if it was proposed in words alone.

        Example:
            print(book.change("H1"))
        """
        return self._engine.read(lambda snapshot: self._proposed_change(snapshot, snapshot.revision(hypothesis).id))

    def stored_code(self, seq: int, code: CodeView) -> Code:
        """Read the patches of some code that a view names only by their file names.

        Args:
            seq: The number of the event that holds the patches.
            code: The `code` field of a view of that event.

        Returns:
            The code, with its patches.

        Example:
            measurement = book.experiment("X2").measurements[0]
            print(book.stored_code(measurement.seq, measurement.code).patch.decode())
        """
        return self._engine.read(lambda snapshot: self._with_patches(snapshot, seq, code))

    def same_edits(self, experiments: Sequence[str]) -> dict[str, list[str]]:
        """Find the experiments whose patches add and remove the same lines in the same files, on whatever base.

        Args:
            experiments: The ids of the experiments to find the likes of.

        Returns:
            For each of them, the ids of such experiments, including its own. It is empty for one with no code.

        Example:
            print(book.same_edits(["X2"])["X2"])
        """

        def find(snapshot: Snapshot) -> dict[str, list[str]]:
            groups, group_of = defaultdict[bytes, list[str]](list), {}
            for one in snapshot.database.every(Experiment):
                with suppress(NotFoundError):
                    group_of[one.id] = groups[_edits_digest(self._code_named(snapshot, one.id))]
                    group_of[one.id].append(one.id)
            return {name: sorted(group_of.get(name.upper(), []), key=number_of) for name in experiments}

        return self._engine.read(find)

    def kept(self, objective: str, *, retracted: bool = False) -> list[samples.Kept]:
        """List an objective's accepted experiments that still stand or await review.

        Args:
            objective: The objective's name.
            retracted: Whether to list those that were retracted too.

        Returns:
            The experiments, oldest first. Each has the tree that it attested, and says whether it is built on a
            retracted result or was judged by another metric or direction.

        Example:
            print([one.experiment for one in book.kept("loss")])
        """
        return self._engine.read(lambda snapshot: samples.kept(snapshot, objective, retracted=retracted))

    def values_by_tree(self, objective: str, metric: str, fingerprint: str, environment: str) -> dict[str, list[float]]:
        """Collect every unretracted value that one evaluator has given in one environment.

        Args:
            objective: The objective's name.
            metric: The objective's metric.
            fingerprint: The hash that identifies the evaluator, as a measurement records it.
            environment: The environment's label.

        Returns:
            The values of each measured git tree, by its id, or by `Code.key` if it ran with parameters. It is empty if
            nothing matches.

        Example:
            measurement = book.experiment("X2").measurements[0]
            print(book.values_by_tree("loss", "loss", measurement.fingerprint, measurement.environment))
        """
        return self._engine.read(
            lambda snapshot: samples.values_by_tree(snapshot, objective, metric, fingerprint, environment)
        )

    def curves(self, experiment: str, *, at: At = None) -> ExperimentCurves:
        """Read how an experiment's metrics moved while it ran, and how its base's did.

        Args:
            experiment: The experiment's id.
            at: An event's seq or a time, to see the ledger as it was then.

        Returns:
            The curves of each side's last run, by name. They are empty if no metric was printed with a step.

        Raises:
            NotFoundError: `not_found` if there is no such experiment.

        Example:
            for name, points in book.curves("X2").curves.items():
                print(name, points[-1])
        """

        def read(snapshot: Snapshot) -> ExperimentCurves:
            found = snapshot.require(Experiment, experiment.upper())
            return experiment_curves(snapshot, found, partial(self._engine.attachment, snapshot))

        return self._engine.read(read, at)

    def _code_named(self, snapshot: Snapshot, name: str) -> Code:
        if name[:1].isdigit() or ":" in name:
            return self._code_outside_experiments(snapshot, attempt_id(snapshot, name))
        is_experiment = name[:1] in ("X", "x")
        if is_experiment and (planned := self._planned_code(snapshot, name)):
            return planned
        names = [name.upper()] if is_experiment else snapshot.revision(name).experiments
        for experiment in (snapshot.require(Experiment, one) for one in reversed(names)):
            view = experiment_view(snapshot, experiment)
            for measurement in view.measurements:  # Only a tree's first measurement has to attach its patches.
                if measurement.code and view.tree in (None, measurement.code.tree):
                    return self._with_patches(snapshot, measurement.seq, measurement.code)
        revision = snapshot.require(Experiment, names[0]).revision if is_experiment else snapshot.revision(name).id
        if isinstance(change := self._proposed_change(snapshot, revision), Code):
            return change
        raise NotFoundError("no_code", f"No code was recorded for {name}.", "`ledger try` and `ledger run` record it.")

    def _planned_code(self, snapshot: Snapshot, name: str) -> Code | None:
        """Read the code that the plan names, for an experiment that measured no tree."""
        from ledger.queries.plans.details import plan_of

        experiment = snapshot.require(Experiment, name.upper())
        stated = None if any(one.tree for one in experiment.measured) else plan_of(snapshot, experiment.id)
        return self._with_patches(snapshot, stated.seq, stated.code) if stated and stated.code else None

    def _code_outside_experiments(self, snapshot: Snapshot, name: str) -> Code:
        """Read the code of a baseline or an imported row."""
        seq, _, place = name.partition(":")
        event = snapshot.event(int(seq))
        if code := (rows_in(event)[int(place) - 1] if place else measurement_view(event)).code:
            return self._with_patches(snapshot, event.seq, code)
        raise NotFoundError("no_code", f"No code was recorded for {name}.", f"See: ledger show {name}")

    def _proposed_change(self, snapshot: Snapshot, revision_id: str) -> Code | bytes | None:
        view = revision_view(snapshot, snapshot.revision(revision_id))
        if view.code is not None:
            return self._with_patches(snapshot, view.seq, view.code)
        return self._engine.attachment(snapshot, view.seq, view.patch) if view.patch else None

    def _with_patches(self, snapshot: Snapshot, seq: int, code: CodeView) -> Code:
        patch, base_patch = (
            self._engine.attachment(snapshot, seq, name) if name else b"" for name in (code.patch, code.base_patch)
        )
        return Code(code.anchor, code.base, code.tree, patch, base_patch, (), code.params, code.base_params)


def _edits_digest(code: Code) -> bytes:
    """Hash a patch without its context, line numbers and object ids, which depend on its base.

    Of the parameters only the names count, since another value is another attempt at the same change.
    """
    names = (name.encode() for name in changed_params(code.base_params, code.params))
    edits = (line for line in code.patch.split(b"\n") if line.startswith((b"+", b"-", b"diff --git ")))
    return hashlib.sha256(b"\n".join([*names, *edits])).digest()
