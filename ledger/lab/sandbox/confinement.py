"""Decides what a command in a scratch checkout may reach: its paths and its environment variables."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from ledger.lab.sandbox.policy import Policy, is_within, real
from ledger.lab.sandbox.system import SYSTEM, SYSTEM_SECRETS, interpreters, own_interpreter
from ledger.queries.direction import ObjectiveView
from ledger.storage.places import default_key_path, state_folder
from ledger.target.temporary_files import checkout_cache, temporary_folder

_BASIC_VARIABLES = frozenset(
    """PATH PYTHONPATH LD_LIBRARY_PATH LANG LANGUAGE LC_ALL LC_CTYPE LC_NUMERIC TZ TERM USER LOGNAME SHELL
    VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV PYENV_ROOT PYENV_VERSION JAVA_HOME
    CUDA_HOME CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES
    OMP_NUM_THREADS MKL_NUM_THREADS OPENBLAS_NUM_THREADS""".split()  # noqa: SIM905
)
_CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
)
_NETWORK_PATHS = (*_CERTIFICATES, "PIP_FIND_LINKS")
_NETWORK_VARIABLES = (
    *_NETWORK_PATHS,
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_NO_INDEX", "UV_INDEX_URL", "UV_DEFAULT_INDEX"),
    *("NPM_CONFIG_REGISTRY", "GOPROXY"),
)
_LEDGER_OWN = (Path(__file__).parent, Path(__file__).parent.with_name("redirect"))


class Grants(NamedTuple):
    """What the sandbox lets through, beyond the system, the interpreters, the checkout and its linked inputs."""

    network: bool = False
    env: Sequence[str] = ()
    read: Sequence[str] = ()  # A relative path starts at the target's root.
    write: Sequence[str] = ()

    @classmethod
    def of(cls, objective: ObjectiveView) -> Self:
        return cls(objective.network, tuple(objective.env), tuple(objective.read))


class Confinement(NamedTuple):
    grants: Grants
    secret: tuple[Path, ...] = ()  # These are the key, the ledger and the target's git folder.

    def passed(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return those of the user's variables that a command gets. An address with a password is not basic."""
        return {
            name: value
            for name, value in variables.items()
            if name in _BASIC_VARIABLES
            or name in self.grants.env
            or (self.grants.network and name.upper() in _NETWORK_VARIABLES and "@" not in value)
        }

    def policy(
        self,
        command: str,
        checkout: Path,
        live_tree: Path | None,
        readable: Iterable[Path],
        writable: Iterable[Path],
    ) -> Policy:
        """Return the policy for one command. The working tree is closed, since it holds other code and hidden paths."""
        closed = (temporary_folder(), *filter(None, [live_tree]))
        read, write = ([_located(path, live_tree) for path in paths] for paths in (self.grants.read, self.grants.write))
        found = [*own_interpreter(), *interpreters(os.environ, command)]
        if self.grants.network:
            found += [Path(os.environ[name]) for name in _NETWORK_PATHS if os.path.isabs(os.environ.get(name, ""))]
        private = [real(one) for one in (*closed, Path.home())]
        places = {path: real(path) for path in found if os.path.exists(path)}
        found = [
            path
            for path, place in places.items()
            if not (any(is_within(one, place) for one in private) or _is_code(place, live_tree, checkout))
        ]
        named = [Path(os.environ[name]).absolute() for name in ("LEDGER_KEY", "LEDGER_DIR") if os.environ.get(name)]
        secret = (
            *SYSTEM_SECRETS,
            default_key_path().parent,
            state_folder(),
            checkout_cache(),
            Path.home() / ".ssh",
            *named,
            *self.secret,
        )
        return Policy(
            readable=(*SYSTEM, *_LEDGER_OWN, *found, *readable, *read),
            writable=(checkout, *writable, *write),
            closed=closed,
            secret=tuple(path for path in secret if not (live_tree and is_within(live_tree, real(path)))),
            network=self.grants.network,
            mirror=None if live_tree is None else (live_tree, checkout),
        )


def furnish_home(home: Path, policy: Policy) -> None:
    """Link into a new private home folder whatever the policy grants in the real one, so that `~/.cache` finds it."""
    own, linked = Path.home(), list[Path]()
    for path in sorted({one for one in (*policy.readable, *policy.writable) if is_within(one, own)}):
        if ".." not in path.parts and not any(is_within(path, one) for one in linked):
            if path == own or not os.path.exists(path) or is_within(path, home.parent):
                continue
            with suppress(OSError):
                (place := home / path.relative_to(own)).parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(path)
                linked.append(path)


def _located(path: str, live_tree: Path | None) -> Path:
    return (live_tree or Path.cwd()) / os.path.expanduser(path)


def _is_code(place: Path, live_tree: Path | None, checkout: Path) -> bool:
    """Return whether a search path leads to the working tree's own code, for which the checkout stands in."""
    if live_tree is None or not is_within(place, live_tree):
        return False
    there = checkout / place.relative_to(live_tree)
    return os.path.lexists(there) and real(there) != place
