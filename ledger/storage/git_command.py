"""Runs the `git` command, for what libgit2 cannot do."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.errors import UnavailableError

if TYPE_CHECKING:
    import subprocess

# Git sets these for hooks, where they would point a command at the wrong repository.
_REPOSITORY_VARIABLES = frozenset(
    "GIT_" + name
    for name in (
        "ALTERNATE_OBJECT_DIRECTORIES",
        "COMMON_DIR",
        "DIR",
        "GRAFT_FILE",
        "IMPLICIT_WORK_TREE",
        "INDEX_FILE",
        "NAMESPACE",
        "OBJECT_DIRECTORY",
        "PREFIX",
        "QUARANTINE_PATH",
        "SHALLOW_FILE",
        "WORK_TREE",
    )
)
# These change what git's plumbing prints or matches, whatever options it is given.
_BEHAVIOUR_VARIABLES = frozenset(
    "GIT_" + name
    for name in (
        "ATTR_SOURCE",
        "CONFIG",
        "DIFF_OPTS",
        "GLOB_PATHSPECS",
        "ICASE_PATHSPECS",
        "LITERAL_PATHSPECS",
        "NOGLOB_PATHSPECS",
    )
)
# These keep the output of `rev-list` and `reflog` in the form that is parsed.
_SETTINGS = ("-c", "i18n.logOutputEncoding=UTF-8", "-c", "log.showSignature=false")


class GitFailedError(UnavailableError):
    """The `git` command exited with an error. `detail` is what it printed."""

    def __init__(self, detail: str) -> None:
        super().__init__("git_failed", f"git failed: {detail}", "Mend the cause and run the command again.")
        self.detail = detail


def clean_environment() -> dict[str, str]:
    """Return this process's environment without the variables that point git at a particular repository."""
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


def git(folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    """Run git in `folder` and return its output. `env` adds to the clean environment."""
    done = run_git(folder, *arguments, stdin=stdin, env=env)
    if done.returncode != 0:
        raise GitFailedError(done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}")
    return done.stdout


def run_git(
    folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Run git as `git` does, but leave its exit status to the caller."""
    import subprocess  # Most commands that only read start no process.

    inherited = {name: value for name, value in clean_environment().items() if name not in _BEHAVIOUR_VARIABLES}
    bare = ("-c", "safe.bareRepository=all") if _is_own_git_folder(folder) else ()
    try:
        return subprocess.run(
            ["git", "--no-replace-objects", "-C", folder, *_SETTINGS, *bare, *arguments],
            input=stdin,
            capture_output=True,
            env={**inherited, **(env or {})},
        )
    except FileNotFoundError:
        raise UnavailableError("git_missing", "The git command was not found.", "Install git.") from None


def _is_own_git_folder(folder: Path) -> bool:
    """Return whether the folder is itself a git folder, and did not come as the tracked files of another repository.

    `safe.bareRepository=explicit` guards against the config of such a stranger's repository, so that stays refused.
    Unlike `--git-dir`, lifting the setting for the others keeps git's check of who owns the folder.
    """
    if not (os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects")):
        return False
    place = folder.resolve()
    around = next((parent for parent in place.parents if os.path.exists(parent / ".git")), None)
    if around is None or place.is_relative_to(around / ".git"):
        return True
    listed = run_git(around, "ls-files", "--", f":(literal){place.relative_to(around) / 'HEAD'}")
    return not listed.stdout
