"""A scratch checkout of one tree, and the environment and the sandbox that commands get there."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ledger.events.params import param_variables
from ledger.events.terms import ParameterValue
from ledger.lab.dask_variables import without_dask_defaults
from ledger.lab.sandbox.confinement import Confinement, furnish_home
from ledger.lab.sandbox.policy import Policy
from ledger.lab.sandbox.system import installation
from ledger.storage.git_command import clean_environment

Parameters = Mapping[str, ParameterValue]
_WITHHELD = ("LEDGER_KEY", "LEDGER_TOKEN", "LEDGER_DIR", "LEDGER_SCORER_SEED", "OLDPWD")


def without_secrets() -> dict[str, str]:
    """Return this process's environment without ledger credentials or inherited run parameters."""
    inherited = clean_environment().items()
    return {name: value for name, value in inherited if name not in _WITHHELD and not name.startswith("LEDGER_PARAM")}


class Workspace(NamedTuple):
    checkout: Path
    live_tree: Path | None  # This is None for an empty folder that stands in for a checkout.
    strays: threading.Event  # This is set once a command here may have left a process behind.
    confinement: Confinement | None = None
    inputs: tuple[Path, ...] = ()  # The sandbox shows these read-only.

    @property
    def scratch(self) -> Path:
        """The temporary folder that holds the checkout and is removed with it."""
        return self.checkout.parent

    @property
    def out(self) -> Path:
        """The folder $LEDGER_OUT, in which a command leaves what the scorer reads."""
        return self.scratch / "ledger.out"

    @property
    def exchange(self) -> Path:
        """A folder for files that pass between the ledger and commands here. Read them with `open_plain`."""
        return self.scratch / "ledger.exchange"

    def variables(self, seed: int | None = None, parameters: Parameters | None = None) -> dict[str, str]:
        """Return the environment for a command, with search paths pointing at the checkout."""
        variables = without_dask_defaults(without_secrets())
        if self.confinement is not None:
            own = {"HOME": str(self._home), "TMPDIR": str(self._temporary)}
            variables = own | self.confinement.passed(variables)
        variables["PWD"] = str(self.checkout)
        if self.live_tree is None:
            return variables
        for name in ("PATH", "PYTHONPATH"):
            entries = [self._in_checkout(entry) for entry in variables.get(name, "").split(os.pathsep) if entry]
            first = [str(Path(__file__).with_name("redirect"))] if name == "PYTHONPATH" else []
            variables[name] = os.pathsep.join(first + entries)
        variables.setdefault("PYTHONUNBUFFERED", "1")  # Otherwise a killed run would lose its last output.
        places = {"LEDGER_LIVE_TREE": self.live_tree, "LEDGER_CHECKOUT": self.checkout, "LEDGER_OUT": self.out}
        variables |= {name: str(path) for name, path in places.items()}
        if seed is not None:
            variables["LEDGER_SEED"] = str(seed)
        variables |= param_variables(parameters or {})
        return variables

    def policy(self, command: str) -> Policy | None:
        """Return what a command may reach from here, or None if it is not confined."""
        if self.confinement is None:
            return None
        writable = (self.out, self.exchange, self._home, self._temporary)
        readable = [*self.inputs, *(path for one in self.inputs for path in installation(one))]
        policy = self.confinement.policy(command, self.checkout, self.live_tree, readable, writable)
        if not self._home.exists():  # Once a command has run, the folder is not safe to write in.
            self._home.mkdir()
            self._temporary.mkdir()
            furnish_home(self._home, policy)
        return policy

    def granting(self, **grants: bool | Sequence[str]) -> "Workspace":
        """Return this workspace with some of its sandbox's `Grants` replaced."""
        if self.confinement is None:
            return self
        wider = self.confinement.grants._replace(**grants)  # type: ignore[arg-type]
        return self._replace(confinement=self.confinement._replace(grants=wider))

    def clear_out(self) -> None:
        self.out.rename(tempfile.mkdtemp(dir=self.scratch))  # It goes with the rest, whatever its permissions.
        self.out.mkdir()

    @property
    def _home(self) -> Path:
        return self.scratch / "ledger.home"

    @property
    def _temporary(self) -> Path:
        return self.scratch / "ledger.tmp"

    def _in_checkout(self, entry: str) -> str:
        if self.live_tree and Path(entry).is_relative_to(self.live_tree):
            there = self.checkout / Path(entry).relative_to(self.live_tree)
            if there.exists() and not (Path(entry).exists() and there.samefile(entry)):
                return str(there)
        return entry


@contextmanager
def empty_workspace(live_tree: Path | None, confinement: Confinement | None) -> Iterator[Workspace]:
    """Yield a workspace whose checkout is still an empty folder."""
    with tempfile.TemporaryDirectory(prefix="ledger-run-", ignore_cleanup_errors=True) as scratch:
        checkout = Path(scratch).resolve() / ((live_tree and live_tree.name) or "target")
        place = Workspace(checkout, live_tree, threading.Event(), confinement)
        for folder in (place.checkout, place.out, place.exchange):
            folder.mkdir()
        yield place


def link_inputs(checkout: Path, live_tree: Path, links: Iterable[str], hidden: Sequence[str]) -> None:
    """Link inputs into a checkout. A folder with a hidden path inside is made anew, and its other entries linked."""
    for link in sorted(links):
        place = checkout / link
        if any(map(PurePosixPath(link).is_relative_to, hidden)):
            continue
        if not Path(os.path.realpath(place.parent)).is_relative_to(checkout):
            continue  # It lies under another link, which already provides it.
        if place.is_dir() and not place.is_symlink():
            shutil.rmtree(place)
        place.unlink(missing_ok=True)
        place.parent.mkdir(parents=True, exist_ok=True)
        if any(PurePosixPath(path).is_relative_to(link) for path in hidden) and (live_tree / link).is_dir():
            place.mkdir()
            link_inputs(checkout, live_tree, (f"{link}/{name}" for name in os.listdir(live_tree / link)), hidden)
        else:
            place.symlink_to(live_tree / link)
