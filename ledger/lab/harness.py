"""Makes an objective's checkouts, and runs its set-up, command, check and scorer in them.

Tries, plans, studies, integrations, agents and cluster workers all go through this, so they are confined alike.
"""

import hmac
import os
import re
import secrets
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

from msgspec.structs import replace

from ledger.api.ledger import Ledger
from ledger.errors import InputError
from ledger.lab.examples import read_examples
from ledger.lab.hidden_paths import input_paths, scorer_tree
from ledger.lab.linked_inputs import LinkedInputs
from ledger.lab.live_tree import check_linked_submodules, undo_installs
from ledger.lab.logs import check_room, last_line, shortened
from ledger.lab.plain_files import problem_with_output
from ledger.lab.processes import Limits, Stop, Usage, execute
from ledger.lab.reuse.checkouts import filled
from ledger.lab.sandbox.confinement import Confinement, Grants
from ledger.lab.sandbox.hints import sandbox_hint
from ledger.lab.sandbox.launch import sandbox_name
from ledger.lab.workspace import Parameters, Workspace, empty_workspace, link_inputs
from ledger.queries.direction import ObjectiveView
from ledger.secrets.variables import add_folder
from ledger.storage.places import state_folder
from ledger.storage.private_files import write_private
from ledger.target.repository import Target

MAX_CONFINED_LOG_BYTES = 1 << 30
_EXAMPLES = "examples"


class RunFailedError(Exception):
    """A run gives no numbers. Its message is the sample's failure."""

    def __init__(self, reason: str, seconds: float, *, timed_out: bool = False) -> None:
        super().__init__(reason)
        self.seconds, self.timed_out = seconds, timed_out


class Context(NamedTuple):
    """What the commands of one run share."""

    log: BinaryIO
    seed: int | None
    parameters: Parameters | None
    limit: Callable[[], float | None]  # This gives the seconds that the next command may take.
    stop: Stop | None = None
    variables: Mapping[str, str] = {}
    on_poll: Callable[[], None] | None = None


class Report(NamedTuple):
    """The output of whoever may state the run's numbers: the scorer if there is one, and else the command."""

    output: BinaryIO  # It is positioned where that program's output begins.
    place: Workspace  # The program ran here.

    def examples(self) -> dict[str, float]:
        return read_examples(self.place.exchange / _EXAMPLES)


class Harness:
    """One objective's way of running code.

    Args:
        secret: The key and the ledger, which no confined command may reach.
        sandbox: By default the objective decides. True confines any objective, and False none. `Grants` confine
            it too, and take the place of its own, which a stranger may have chosen.
        variables: More variables for every command. `LEDGER_SPLIT` is `search` unless it is given here.
    """

    def __init__(
        self,
        target: Target,
        objective: ObjectiveView,
        secret: Sequence[Path] = (),
        *,
        sandbox: Grants | bool | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        add_folder(target.root)  # A cluster's worker masks its logs too.
        self.target, self.objective, self._secret = target, objective, tuple(secret)
        is_confined = objective.is_sandboxed if sandbox is None else sandbox is not False
        self.grants = sandbox if isinstance(sandbox, Grants) else Grants.of(objective) if is_confined else None
        self.variables = {"LEDGER_SPLIT": "search", **(variables or {})}
        self.may_reuse = True  # This is False where the target has no repository.
        self._visible_trees: dict[str, str] = {}

    @property
    def sandbox(self) -> str | None:
        """The name of the sandbox that confines runs, if any."""
        return None if self.grants is None else sandbox_name()

    def keep_secret(self, path: Path) -> None:
        """Put one more path out of every confined command's reach."""
        self._secret += (path,)

    def require_sandbox(self) -> None:
        """Refuse now, before anything is recorded, if runs must be confined and cannot be."""
        if self.grants is not None:
            sandbox_name()

    @cached_property
    def inputs(self) -> LinkedInputs:
        """The linked inputs as they were at first use, which is how the fingerprint and every run must see them."""
        check_linked_submodules(self.target, self.objective)
        return LinkedInputs(self.target.root, input_paths(self.target, self.objective))

    @cached_property
    def scorer_tree(self) -> str | None:
        return scorer_tree(self.target, self.objective)

    @cached_property
    def scorer_secret(self) -> bytes:
        """This clone's secret, from which the scorer's seeds are derived. So runs that share a seed share that too."""
        path = self.target.git_folder / "ledger-scorer-secret"
        with suppress(FileExistsError):
            write_private(path, secrets.token_bytes(32), replace=False)
        return path.read_bytes()

    def visible_tree(self, tree: str) -> str:
        """Return the tree without the hidden paths."""
        if tree not in self._visible_trees:
            self._visible_trees[tree] = self.target.without(tree, self.objective.hidden)
        return self._visible_trees[tree]

    def confinement(self, *, for_scorer: bool = False) -> Confinement | None:
        hidden = [] if for_scorer else [self.target.root / path for path in self.objective.hidden]
        return None if self.grants is None else Confinement(self.grants, (*self._secret, *self._git_folder, *hidden))

    def workspace(self, tree: str, *, needs_inputs: bool = True) -> AbstractContextManager[Workspace]:
        """Yield a temporary checkout of the tree, with the objective's inputs and without its hidden paths."""
        return self._workspace(tree, "candidate", needs_inputs=needs_inputs)

    @contextmanager
    def _workspace(self, tree: str, role: str | None, *, needs_inputs: bool = True) -> Iterator[Workspace]:
        target, objective, tree = self.target, self.objective, self.visible_tree(tree)
        with self._checkout(tree, role) as place:
            # The target's objects hold the hidden files, and are out of a confined command's reach.
            target.lend_history(tree, place.checkout, as_copy=bool(place.confinement or objective.hidden))
            link_inputs(place.checkout, target.root, objective.link, objective.hidden)
            try:
                yield place._replace(inputs=self._shown(objective.link, follow_links=needs_inputs))
            finally:
                if place.confinement is None:
                    undo_installs(target, objective, place.checkout)

    @contextmanager
    def _checkout(self, tree: str, role: str | None) -> Iterator[Workspace]:
        """Yield a workspace with the tree's files. They may come from an earlier one with the same role, if any."""
        hidden = self.objective.hidden
        with empty_workspace(self.target.root, self.confinement(for_scorer=role == "scorer")) as place:
            if role and self.may_reuse:
                with filled(self.target, tree, place, [role, hidden], private=hidden):
                    yield place
            else:
                self.target.export(tree, place.checkout)
                yield place

    def set_up(self, place: Workspace, context: Context) -> None:
        """Run the objective's set-up. In the sandbox it has the network, but no seed with which to work ahead."""
        if self.objective.setup is not None:
            before = context if place.confinement is None else context._replace(seed=None)
            self.run("The set-up", self.objective.setup, place.granting(network=True), before)
            if place.confinement is not None:
                place.clear_out()

    def run(self, label: str, command: str, place: Workspace, context: Context) -> Usage:
        """Run one of the candidate's commands, and return what it used. `label` starts the reason if it fails."""
        return self._run(
            label, command, place, context, Limits(self.objective.max_memory_mb, self.objective.max_processes)
        )

    def check(self, tree: str, context: Context) -> None:
        """Run the objective's check in a checkout of its own, so that it can leave nothing for a measured run."""
        if self.objective.check is not None:
            with self.workspace(tree) as place:
                self.set_up(place, context)
                self.run("The check", self.objective.check, place, context)

    @contextmanager
    def report(self, place: Workspace, context: Context, offset: int) -> Iterator[Report]:
        """Yield the report of a command that has ended. Its output began at `offset` in the log."""
        if self.objective.score is None:
            context.log.seek(offset)
            yield Report(context.log, place)
            return
        if problem := problem_with_output(place.out):
            raise RunFailedError(problem, 0)
        with self._scorers_workspace(context) as own, tempfile.TemporaryFile() as output:
            variables = {**context.variables, "LEDGER_OUT": str(place.out), "LEDGER_SCORER_SEED": self._seed(context)}
            reader, scoring = (
                own._replace(inputs=(place.out, *own.inputs)),
                context._replace(log=output, variables=variables),
            )
            try:
                self._run("The scorer", self.objective.score, reader, scoring, Limits(), is_scorer=True)
                output.seek(0)
                yield Report(output, own)
            finally:
                context.log.seek(0, os.SEEK_END)
                context.log.write(b"\n--- The scorer ---\n" + self._publishable(shortened(output)))
                context.log.flush()

    def unreadable(self, error: InputError) -> str:
        """Return the reason for a failure to read a report."""
        if error.code == "run_invalid" and self.objective.hidden:
            return f"The scorer declared the run invalid. {self._where_scorer_printed()}"
        return error.message if self.objective.score is None else f"Only the scorer's output counts. {error.message}"

    def _run(
        self, label: str, command: str, place: Workspace, context: Context, limits: Limits, *, is_scorer: bool = False
    ) -> Usage:
        log, policy, started = context.log, place.policy(command), time.monotonic()
        variables = place.variables(context.seed, context.parameters) | self.variables | dict(context.variables)
        if is_scorer or self.objective.score is None:  # Only the program that states the numbers gets these.
            variables["LEDGER_EXAMPLES"] = str(place.exchange / _EXAMPLES)
        log.seek(0, os.SEEK_END)
        failure, usage = execute(
            command,
            place.checkout,
            variables,
            log,
            limit=context.limit(),
            scratch=place.scratch,
            stop=context.stop,
            most_output=policy and MAX_CONFINED_LOG_BYTES,
            policy=policy,
            limits=limits,
            on_poll=context.on_poll,
            strays=place.strays,
        )
        check_room(log, has_failed=failure is not None, may_quote=not (is_scorer and self.objective.hidden))
        if failure is None:
            assert usage is not None
            return usage
        is_private = is_scorer and self.objective.hidden
        reason = f"{label} {failure.words}" + (f". {self._where_scorer_printed()}" if is_private else last_line(log))
        objective = replace(self.objective, hidden=[]) if is_scorer else self.objective
        if policy and (hint := sandbox_hint(objective, policy, command, variables, shortened(log))):
            reason = f"{reason.rstrip('.')}. {hint}"
        raise RunFailedError(reason, usage.seconds if usage else seconds_since(started), timed_out=failure.timed_out)

    @contextmanager
    def _scorers_workspace(self, context: Context) -> Iterator[Workspace]:
        """Yield a checkout of the objective's commit. It is made only once the candidate's processes have ended."""
        target, tree, inputs = self.target, self.scorer_tree or "", list(self.inputs.states)
        with ExitStack() as stack:
            if self._scorer_needs_set_up:  # The hidden paths are added only afterwards.
                place = stack.enter_context(self._workspace(tree, None))
                self.set_up(place, context)
                target.export(tree, place.checkout)
            else:
                place = stack.enter_context(self._checkout(tree, "scorer"))
            link_inputs(place.checkout, target.root, inputs, ())
            yield place._replace(confinement=self.confinement(for_scorer=True), inputs=self._shown(inputs))

    @cached_property
    def _scorer_needs_set_up(self) -> bool:
        """Whether the scorer's program is one that only the set-up can supply, such as .venv/bin/python."""
        program = os.path.normpath(first := (self.objective.score or "").split()[0])
        if self.objective.setup is None or not re.fullmatch(r"[\w.-]+(/[\w.-]+)+", first):
            return False
        is_input = any(map(Path(program).is_relative_to, self.inputs.states))
        return not is_input and not self.target.has_path(self.scorer_tree or "", program)

    def _shown(self, links: Sequence[str], *, follow_links: bool = True) -> tuple[Path, ...]:
        """Return the inputs that the sandbox must show, and what the symbolic links inside them lead to."""
        if self.grants is None:
            return ()
        inner = [path for link in links for path in self.inputs.states[link].symlinks] if follow_links else []
        return (*(self.target.root / link for link in links), *inner)

    def _seed(self, context: Context) -> str:
        message = f"{self.variables['LEDGER_SPLIT']} {secrets.token_hex() if context.seed is None else context.seed}"
        return str(int.from_bytes(hmac.digest(self.scorer_secret, message.encode(), "sha256")[:4]))

    def _publishable(self, output: bytes) -> bytes:
        """A scorer's output can quote the hidden files, so then it stays on this machine."""
        if not self.objective.hidden:
            return output
        with suppress(OSError):
            write_private(state_folder() / "scorer.log", output)
        return f"{self._where_scorer_printed()}\n".encode()

    @staticmethod
    def _where_scorer_printed() -> str:
        path = str(state_folder() / "scorer.log")
        shown = "~" + path.removeprefix(str(Path.home())) if path.startswith(f"{Path.home()}/") else shlex.quote(path)
        return f"Its output could quote hidden files, so it is kept only in {shown}, until the next run."

    @cached_property
    def _git_folder(self) -> tuple[Path, ...]:
        with suppress(InputError):  # A cluster's worker has no repository.
            return (self.target.git_folder,)
        return ()


def secrets_of(book: Ledger) -> tuple[Path, ...]:
    """Return the signing key, and the ledger's folder, which holds the tokens."""
    return book.key_path.absolute(), book.path.absolute()


def seconds_since(started: float) -> float:
    return round(time.monotonic() - started, 3)
