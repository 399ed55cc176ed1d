"""`try` and `run`: measures a change, records it as an experiment, and gives advice."""

from ledger.api.ledger import Ledger
from ledger.errors import InputError
from ledger.lab.assessing import VERDICTS, AssessingMethods, Trial
from ledger.lab.comparison import Notify
from ledger.lab.pacing import USUAL_MAX_RUNS
from ledger.lab.params import GivenParams
from ledger.lab.preparing import Prepared, PreparingMethods
from ledger.lab.runners import check_jobs
from ledger.secrets.variables import add_folder
from ledger.storage.places import StrPath
from ledger.target.repository import Target

__all__ = ["VERDICTS", "Lab", "Prepared", "Trial"]


class Lab(AssessingMethods, PreparingMethods):
    """Runs a ledger's evaluators on a target repository, and records the results.

    Args:
        book: The ledger to record in.
        target: A folder in the target repository. By default it is the current folder.
        environment: The label that runs get. Only runs with the same label are compared. By default it describes the
            hardware.
        notify: A function that is given each line of progress.
        jobs: How many runs go at once. By default it is one, or as many as the cluster can take.
        cluster: The address of a Dask scheduler whose workers make the runs.
        stop_early: Whether to stop a candidate's run once its curve is hopeless beside the base's.

    Raises:
        InputError: `no_repository` if the folder is not in a git working tree, `bad_jobs`, or
            `cannot_stop_early` on a cluster.

    Example:
        lab = Lab(book, notify=print, jobs=2)
    """

    def __init__(
        self,
        book: Ledger,
        target: StrPath | None = None,
        *,
        environment: str | None = None,
        notify: Notify | None = None,
        jobs: int | None = None,
        cluster: str | None = None,
        stop_early: bool = False,
    ) -> None:
        check_jobs(jobs)
        if stop_early and cluster is not None:
            message = "A cluster's runs cannot be stopped early, since their curves arrive only when they end."
            raise InputError("cannot_stop_early", message, "Leave out --stop-early or --cluster.")
        self.book = book
        self.target = Target.required(target)
        add_folder(self.target.root)
        self.jobs, self.cluster, self.stop_early = jobs, cluster, stop_early
        self.chosen_environment = environment or None
        self.notify = notify or (lambda line: None)

    def try_change(
        self,
        title: str,
        *,
        objective: str | None = None,
        expect: str = "",
        base: str | None = None,
        attest: bool = False,
        max_runs: int | None = USUAL_MAX_RUNS,
        budget: float | None = None,
        params: GivenParams | None = None,
    ) -> Trial:
        """Propose the working tree as a change, measure it against its base, and give advice.

        Calling it again with the same title and code resumes an interrupted try. It is `prepare` followed by `finish`.

        Args:
            title: What the change is, in one line.
            objective: The objective's name. It may be left out if the ledger has only one.
            expect: What you expect the change to do.
            base: The commit, experiment or hypothesis to compare with. By default it is the last accepted code on this
                branch, or else the commit where the work started.
            attest: Whether to sign the verdict that the advice suggests. Otherwise the experiment stays open.
            max_runs: The most runs of the candidate, and the most new runs of the base. By default it is 6, or 1,000
                if there is a budget.
            budget: The seconds to spend on runs. No further pair starts once it would not fit.
            params: Parameters for the candidate, beside the kept ones. A run reads each as text, in
                `$LEDGER_PARAM_NAME`. None unsets a kept one.

        Returns:
            The trial, with its `advice` (`better`, `worse`, `unclear` or `failed`), `gain` and `next` command. The
            advice is None if the hypothesis awaits review.

        Raises:
            InputError: `no_change` if the code equals its base, `no_command` if the objective has no command,
                `bad_base`, `no_commit`, `link_missing`, `submodule_changed`, or `live_tree` if the command would load
                the working tree's code.
            RuleError: `protected_path` if the change touches a protected or linked path, `already_run` if another
                process has just finished the experiment, or `lease_expired` or `lease_ended` if the lease was lost.

        Example:
            trial = lab.try_change("Double the learning rate", attest=True)
            print(trial.advice, trial.gain)
        """
        return self.finish(
            self.prepare(title, objective=objective, expect=expect, base=base, params=params),
            attest=attest,
            max_runs=max_runs,
            budget=budget,
        )

    def run(
        self,
        work: str,
        *,
        base: str | None = None,
        worktree: bool = False,
        attest: bool = False,
        max_runs: int | None = USUAL_MAX_RUNS,
        budget: float | None = None,
    ) -> Trial:
        """Measure an existing hypothesis against its base, and give advice. It is `take_up` followed by `finish`.

        Args:
            work: An experimenter's token, or the id of a hypothesis to lease.
            base: The commit, experiment or hypothesis to compare with. By default recorded code keeps its own base.
            worktree: Whether to measure the working tree in place of the hypothesis's own code.
            attest: Whether to sign the verdict that the advice suggests. Otherwise the experiment stays open.
            max_runs: The most runs of the candidate, and the most new runs of the base. By default it is 6, or 1,000
                if there is a budget.
            budget: The seconds to spend on runs. No further pair starts once it would not fit.

        Returns:
            The trial, as from `try_change`.

        Raises:
            InputError: As for `take_up`.
            RuleError: As for `take_up` and `finish`.

        Example:
            trial = lab.run("H3", attest=True)
        """
        return self.finish(
            self.take_up(work, base=base, worktree=worktree), attest=attest, max_runs=max_runs, budget=budget
        )
