"""Fetches and pushes the ledger's branch, and no other, through `git`, so that the user's ssh and logins apply."""

import os
import re
import signal
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

from pygit2.enums import ConfigLevel

from ledger.errors import UnavailableError
from ledger.events.times import format_duration, parse_duration
from ledger.storage import git_memory, store
from ledger.storage.disk import DURABLE_GIT
from ledger.storage.git_command import clean_environment
from ledger.storage.git_progress import output_unless_silent
from ledger.storage.places import hint_to_trust
from ledger.storage.repository import REF, Repository
from ledger.storage.urls import is_url, without_credentials

FETCHED = "refs/ledger/fetched"  # This ref holds what was last fetched, which is not yet verified.
REPLACED_BRANCH = "replaced-ledger-"
READ_SECONDS = 5
WRITE_SECONDS = 60
_SETTINGS = (
    "fetch.unpackLimit=1",
    "fetch.fsckObjects=false",  # A repair must be able to build on malformed commits.
    "fetch.writeCommitGraph=false",
    "maintenance.auto=false",
    "gc.auto=0",
    git_memory.STREAM_LARGE_BLOBS,
    *git_memory.SMALL_CACHES,
    # The user's hooks and push settings are meant for their code. An empty value clears the list of push options.
    f"core.hooksPath={os.devnull}",
    "push.gpgSign=false",
    "push.pushOption=",
    "push.negotiate=false",
    *(f"color.{part}=false" for part in ("advice", "push", "remote", "transport")),  # Git's messages are parsed.
)
_OWN_PUSH_SETTINGS = ("push.gpgsign", "push.pushoption")  # A host may need these, so the ledger's own config counts.
# An empty GIT_ASKPASS also hides core.askPass and SSH_ASKPASS from git. OpenSSH before 8.4 ignores SSH_ASKPASS_REQUIRE.
_NO_DIALOGS = {"GIT_ASKPASS": "", "SSH_ASKPASS": "false", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
_ONLY_THE_BRANCH = ("--progress", "--no-recurse-submodules")
_PROGRESS = re.compile(r"(\w+ing (objects|deltas)|Delta compression|Total \d|error: failed to push|hint:|To |From )")
_THROTTLED = re.compile(
    r"(returned error:|HTTP) 429|too many requests|rate limit exceeded|(was|been) rate.limited"
    r"|secondary rate limit|abuse detection mechanism"  # GitHub may send these with the status 403.
    r"|requested too many times|unable to handle this request due to load",  # GitLab sends these, over ssh too.
    re.IGNORECASE,
)


class UnreachableError(UnavailableError):
    """The remote cannot be used now. `silent` means that it timed out rather than refused."""

    def __init__(self, url: str, detail: str, *, silent: bool = False) -> None:
        super().__init__(
            "remote_unreachable",
            f"The remote {url} cannot be reached: {detail}",
            "Check the address, the network and your git login, then try again.",
        )
        self.silent = silent


class ThrottledError(UnreachableError):
    """The host turned a request away because it gets too many. It is left alone `until` that Unix time."""

    def __init__(self, url: str, detail: str, until: float = 0) -> None:
        super().__init__(url, "")
        self.code, self.message = "remote_throttled", f"The remote {url} is limiting requests: {detail}"
        self.hint = "Wait a minute, and try again."
        self.args = (self.code, self.message, self.hint)
        self.detail, self.until = detail, until


class UnusableHostError(UnreachableError):
    """The remote answered, but its repository cannot be used for a ledger as it is."""

    def __init__(self, url: str, cause: str, hint: str) -> None:
        super().__init__(url, "")
        self.code, self.message, self.hint = "bad_host", f"The remote {url} {cause}.", hint
        self.args = (self.code, self.message, self.hint)


class OversizedError(UnreachableError):
    """The remote holds an object too large to fetch within the memory limit."""

    def __init__(self, url: str, size: int) -> None:
        super().__init__(url, "")
        self.code = "object_too_large"
        self.message = f"The remote {url} holds a git object of about {size >> 20} MiB, so nothing was fetched."
        self.hint = (
            "Move the host's ledger branch back to the commit before that object, then run `ledger sync` in each copy. "
            f"Or, with memory to spare, run this again with GIT_ALLOC_LIMIT={(size >> 20) + 1}m set."
        )
        self.args = (self.code, self.message, self.hint)


class Pushed(NamedTuple):
    """How a push ended.

    It was `accepted`, it `lost_race` to another writer's push, or the host `refused` or `throttled` it. `unsent` means
    that nothing left this machine, and `unclear` that the host may or may not have taken it.
    """

    outcome: Literal["accepted", "lost_race", "refused", "throttled", "unsent", "unclear"]
    detail: str = ""


class Remote:
    """The remote copy of a ledger's branch. Callers must hold the local repository's lock."""

    def __init__(self, repository: Repository, url: str, progress: Callable[[int, int], None] | None = None) -> None:
        """`progress` is given the steps of a long fetch that are done, and their total."""
        self._progress = progress
        self._repository = repository
        self._url = url
        self.url = without_credentials(url)

    def fetch(self, *, for_reading: bool = False) -> str | None:
        """Fetch the branch and return its head, if any. With `for_reading`, give up soon and never prompt."""
        if not (self._url and self._url.isprintable()):
            hint = "Set it again: ledger remote URL"
            raise UnusableHostError("address", f"in {self._repository.path / 'remote-url'} is damaged", hint)
        (self._repository.path / f"{FETCHED}.lock").unlink(missing_ok=True)  # A killed fetch leaves this.
        store.drop_if_broken(self._repository, FETCHED)
        done = self._fetch_within_memory(for_reading)
        if done.returncode == 0:
            return self._repository.resolve(FETCHED)
        if f"couldn't find remote ref {REF}" in done.stderr:
            return None
        self._check_host(done.stderr)
        if limit := self._rate_limit(done.stderr):
            raise ThrottledError(self.url, limit)
        if for_reading and "terminal prompts disabled" in done.stderr:
            detail = "it wants a login, which reads never ask for. Use a git credential helper, or run: ledger sync"
            raise UnreachableError(self.url, detail)
        raise UnreachableError(self.url, _explanation(done.stderr).partition("\n")[0])

    def _fetch_within_memory(self, for_reading: bool) -> subprocess.CompletedProcess[str]:
        """Fetch under a limit on allocations, and retry once if the remote's object count justifies a higher one."""
        folders, serving = [self._repository.path], []
        if local := self._local_paths():
            # With a path, git's serving side runs here too. It inherits the limit, but none of the settings.
            folders += local
            serving = [f"--upload-pack=git -c {git_memory.STREAM_LARGE_BLOBS} upload-pack"]
        arguments = ("--no-tags", "--no-write-fetch-head", "--no-prune", *serving, "--", self._url, f"+{REF}:{FETCHED}")
        fetch = (*git_memory.small_buffers(self.url), "fetch", *_ONLY_THE_BRANCH)
        objects = sum(map(git_memory.packed_objects, folders))
        for last_try in (False, True):
            limit = os.environ.get("GIT_ALLOC_LIMIT") or str(git_memory.allocation_limit(objects))
            done = self._git(*fetch, *arguments, for_reading=for_reading, env={"GIT_ALLOC_LIMIT": limit})
            if done.returncode == 0 or not (refused := git_memory.refused_bytes(done.stderr)):
                break
            for leftover in self._repository.path.glob("objects/pack/tmp_pack_*"):  # Each failure leaves one.
                leftover.unlink(missing_ok=True)
            objects += git_memory.announced_objects(done.stderr)
            if last_try or refused > git_memory.allocation_limit(objects):
                raise OversizedError(self.url, refused)
        return done

    def folder(self) -> Path | None:
        """Return the remote's git folder, if it is on this machine."""
        return next((path for path in self._local_paths() if (path / "objects").is_dir()), None)

    def _local_paths(self) -> list[Path]:
        if is_url(self._url) and not self._url.startswith("file://"):
            return []
        host = Path(unquote(self._url.removeprefix("file://")) if is_url(self._url) else self._url)
        return [host / ".git", host, Path(f"{host}.git")]

    def replaced_branches(self) -> list[str]:
        """Return the branches in which the remote keeps histories that a person's forced push has replaced."""
        listed = self._git("ls-remote", "--heads", "--", self._url, f"{REPLACED_BRANCH}*").stdout
        return [line.partition("refs/heads/")[2] for line in listed.splitlines()]

    def wake_guard(self) -> None:
        """Make the host run its guard, by deleting a ref that never exists. The guard then finishes a purge there."""
        self._git(*self._own_push_settings(), "push", "--no-verify", "--", self._url, ":refs/ledger/purged")

    def push(self, commit: str, replacing: str | None = None) -> Pushed:
        """Push `commit` to the remote's branch. That is forced only if the branch is exactly at `replacing`."""
        # Over a path, this process is the host too, and git would not sync a small push to disk.
        durable = () if is_url(self._url) else (f"--receive-pack=git {' '.join(DURABLE_GIT)} receive-pack",)
        arguments = ("--porcelain", "--no-verify", "--no-follow-tags", *durable, "--", self._url, f"{commit}:{REF}")
        lease = [f"--force-with-lease={REF}:{replacing}"] if replacing else []
        try:
            done = self._git(*self._own_push_settings(), "push", *_ONLY_THE_BRANCH, *lease, *arguments)
        except UnreachableError as error:
            return Pushed("unclear", error.message)
        if done.returncode == 0:
            return Pushed("accepted")
        if "\t[rejected]" in done.stdout or " but expected " in done.stderr:
            return Pushed("lost_race")
        refusal = re.search(r"\t\[remote rejected\] (.*)", done.stdout)
        detail = _explanation(done.stderr)
        # Git reports progress as soon as it starts on a pack. With none, as after a failed login, nothing was sent.
        was_sent = re.search(r"ing objects: |Total \d", done.stderr)
        # A host may warn of its limit and still take the push, so the words count only beside a definite no.
        is_definite = refusal or not was_sent or "HTTP 429" in done.stderr
        if is_definite and (limit := self._rate_limit(f"{done.stderr}\n{refusal[1] if refusal else ''}")):
            return Pushed("throttled", limit)
        if refusal:
            return Pushed("refused", f"{detail}\n{refusal[1]}".strip())
        self._check_host(done.stderr)
        return Pushed("unclear" if was_sent else "unsent", detail)

    def _rate_limit(self, output: str) -> str | None:
        """Return the line in which the host says that it gets too many requests. Git does not show `Retry-After`."""
        lines = _explanation(output).splitlines()
        return next((line for line in lines if _THROTTLED.search(line.replace(self.url, ""))), None)

    def _own_push_settings(self) -> list[str]:
        """Return git options that repeat the push settings in the ledger's own config file."""
        own = (entry for entry in self._repository.git.config if entry.level == ConfigLevel.LOCAL)
        settings = (f"{one.name}={one.value or 'true'}" for one in own if one.name in _OWN_PUSH_SETTINGS)
        return [word for setting in settings for word in ("-c", setting)]

    def _check_host(self, stderr: str) -> None:
        """Raise if git failed because of the host's repository, so that the network is not blamed."""
        if re.search("mismatched algorithms|support this repository's hash algorithm", stderr):
            hint = "Give the ledger a SHA-1 repository of its own: git init --bare --object-format=sha1 FOLDER"
            raise UnusableHostError(self.url, "is a SHA-256 repository, which cannot hold a ledger", hint)
        if found := re.search(r"unknown repository extensions? found:\s+(\w+)", stderr):
            cause = f"uses the git extension {found[1]}, which the git that serves it lacks"
            raise UnusableHostError(self.url, cause, "Update that git. For a path, it is the one on this machine.")
        if not is_url(self._url) and (trust := hint_to_trust(stderr)):
            raise UnusableHostError(self.url, "belongs to another user", trust)

    def _git(
        self, *arguments: str, for_reading: bool = False, env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run git, and time out only if it goes silent. A long transfer keeps reporting its progress."""
        timeout = remote_timeout(for_reading=for_reading)
        may_prompt = not for_reading and os.isatty(2)
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        command = [
            "git",
            "--no-replace-objects",
            f"--git-dir={self._repository.path}",
            *DURABLE_GIT,
            *settings,
            *arguments,
        ]
        variables = {"LC_ALL": "C", **({} if may_prompt else {"GIT_TERMINAL_PROMPT": "0"}), **(env or {})}
        if for_reading:
            variables |= _NO_DIALOGS
        try:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**clean_environment(), **variables},
                start_new_session=not may_prompt,
            )
        except FileNotFoundError:
            raise UnavailableError("git_missing", "The git command was not found.", "Install git.") from None
        with child:
            try:
                output = output_unless_silent(child, timeout, self._progress)
            finally:
                if child.returncode is None:
                    with suppress(ProcessLookupError):  # Killing the group ends ssh and git's helpers too.
                        (os.kill if may_prompt else os.killpg)(child.pid, signal.SIGKILL)
        if output is None:
            raise UnreachableError(self.url, f"no answer in {format_duration(timeout)}", silent=True)
        out, err = (without_credentials(stream.decode(errors="replace")) for stream in output)
        return subprocess.CompletedProcess((), child.returncode, out, err)


def remote_timeout(*, for_reading: bool = False) -> float:
    """Return the seconds for which a remote may keep a command waiting."""
    return parse_duration(os.environ.get("LEDGER_REMOTE_TIMEOUT") or (READ_SECONDS if for_reading else WRITE_SECONDS))


def _explanation(stderr: str) -> str:
    """Return the lines of git's error output that explain a failure, without progress messages and prefixes."""
    lines = (line.removeprefix("remote:").strip() for line in stderr.splitlines())
    kept = [re.sub(r"^(fatal|error): ", "", line) for line in lines if line and not _PROGRESS.match(line)]
    return "\n".join(kept)[:2000]
