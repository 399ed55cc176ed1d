"""What a lab holds: its ledger, its target, and where and how its code runs."""

from collections.abc import Callable, Mapping
from functools import cached_property

from ledger.api.inputs import Code, Measurement
from ledger.api.ledger import Ledger
from ledger.api.secret_checks import check_code
from ledger.lab.comparison import Comparer, Notify
from ledger.lab.environment import hardware_label
from ledger.lab.evaluator import Evaluator
from ledger.lab.harness import Harness, secrets_of
from ledger.lab.keeping import Keeper
from ledger.lab.runners import cluster_label
from ledger.lab.sandbox.confinement import Grants
from ledger.queries.direction import ObjectiveView
from ledger.target.repository import Target


class LabBase:
    book: Ledger
    target: Target
    jobs: int | None
    cluster: str | None
    stop_early: bool
    chosen_environment: str | None
    notify: Notify

    @cached_property
    def environment(self) -> str:
        """The label that runs get: the one given, else that of the cluster's workers, else this machine's.

        Raises:
            InputError: `mixed_cluster` if the workers' labels differ, or `bad_address`.
            UnavailableError: `cluster_unreachable`, `cluster_lost`, `no_workers` or `worker_not_ready`.

        Example:
            print(lab.environment)
        """
        return self.chosen_environment or (hardware_label() if self.cluster is None else cluster_label(self.cluster))

    def evaluator(
        self,
        objective: ObjectiveView,
        *,
        sandbox: Grants | bool | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> Evaluator:
        """Make an evaluator, which runs an objective's command on one tree and records nothing.

        Args:
            objective: The objective, as `Ledger.objective` returns it.
            sandbox: By default the objective decides. True confines the runs of any objective, and False of none.
                `Grants` confine them too, and replace the objective's own `network`, `env` and `read`, which a stranger
                may have chosen.
            variables: More environment variables for the command and the scorer, such as `LEDGER_SPLIT`.

        Returns:
            An evaluator whose `run(tree, side)` gives a sample and its log.

        Raises:
            InputError: `no_command` if the objective has no command.
            UnavailableError: `no_sandbox` if the runs must be confined, and this machine cannot do that.

        Example:
            run = lab.evaluator(book.objective()).run(book.code("X1").tree, "candidate")
        """
        may_relabel = self.chosen_environment is not None
        harness = Harness(self.target, objective, secrets_of(self.book), sandbox=sandbox, variables=variables)
        if self.cluster is None:
            harness.require_sandbox()
        return Evaluator(harness, self.environment, may_relabel=may_relabel, notify=self.notify)

    def comparer(
        self, objective: ObjectiveView, code: Code, record: Callable[[Measurement], object], *, keep_files: bool = False
    ) -> Comparer:
        """Make a comparer, which runs a change and its base in turn until it has advice.

        Args:
            objective: The objective, as `Ledger.objective` returns it.
            code: The change and its base. Both trees must exist in the target.
            record: A function that is given each run's measurement as soon as the run ends.
            keep_files: Whether to store the files that the objective keeps, and name them in the measurements.

        Returns:
            A comparer whose `run` gives the advice, the gain and its interval.

        Raises:
            InputError: `no_command`, `link_missing` or `live_tree`.

        Example:
            finding = lab.comparer(book.objective(), book.code("X1"), print).run(6, reuse_candidate=False)
        """
        evaluator = self.evaluator(objective)
        evaluator.keeper = Keeper.of(self.book, objective) if keep_files else None
        check_code(self.book, code)
        return Comparer(
            self.book,
            evaluator,
            code,
            record,
            self.notify,
            jobs=self.jobs,
            cluster=self.cluster,
            stop_early=self.stop_early,
        )
