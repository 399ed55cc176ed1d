"""Trees and patches in the target. Its working tree, index, HEAD and stash are never changed."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

from msgspec.structs import replace

from ledger.api.inputs import Code
from ledger.errors import InputError
from ledger.storage.git_command import GitFailedError, git, run_git
from ledger.storage.places import StrPath, common_git_folder
from ledger.target.anchors import AnchorStore
from ledger.target.lending import furnish_git_folder, object_id
from ledger.target.neutral import SETTINGS, neutral_folder

# Without the last option, `ignore = all` in .gitmodules would hide a submodule's move.
_DIFF = ("diff-tree", "-r", "--no-renames", "--ignore-submodules=none")
DIFF_PATCH = (*_DIFF, "-p", "--binary", "--full-index", "--no-ext-diff", "--no-textconv", "-U3")
_APPLY = ("apply", "--cached", "--whitespace=nowarn")
_OBJECT_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_MAX_TOPIC_COMMITS = 50
_MAX_ANSWERS, _MAX_ANSWER_BYTES, _MAX_INDEXES = 256, 64 << 10, 4
_EXPORT = ("-c", "core.autocrlf=false", "-c", "core.symlinks=true", "-c", "core.splitIndex=false")
# A checkout gets this index too, so it has nothing that an evaluator's git library may not know.
_PLAIN_INDEX = tuple(
    part
    for setting in (
        "core.fsmonitor=false",
        "core.splitIndex=false",
        "core.untrackedCache=false",
        "index.skipHash=false",
        "index.sparse=false",
        "index.version=2",
    )
    for part in ("-c", setting)
)
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Target:
    """A git repository that is being researched."""

    def __init__(self, root: Path, variables: Mapping[str, str] | None = None, settings: Sequence[str] = ()) -> None:
        self.root = root
        self.variables = variables or {}  # These are added to the environment of every git command.
        self._settings = settings
        self._answers: dict[tuple[str, ...], str] = {}
        self._indexes: dict[str, bytes] = {}
        self._checkout_config: bytes | None = None

    @classmethod
    def around(cls, folder: StrPath | None = None) -> Self | None:
        """Return the working tree that holds the folder (by default the current one), or None."""
        root = cls(Path(folder or ".")).optional("rev-parse", "--show-toplevel")
        return cls(Path(root)) if root else None

    @classmethod
    def required(cls, folder: StrPath | None = None) -> Self:
        """Return the working tree that holds the folder, or raise `no_repository`."""
        target = cls.around(folder)
        if target is None:
            message = f"{Path(folder or '.').absolute()} is not in a git working tree."
            raise InputError("no_repository", message, "Run this inside the repository that you research.")
        return target

    def output(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """Run git in this repository and return what it prints."""
        return git(self.root, *self._settings, *arguments, stdin=stdin, env={**self.variables, **(env or {})})

    def attempt(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        """Run a git command whose output matters even if it fails."""
        return run_git(self.root, *self._settings, *arguments, env=self.variables)

    def text(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        """Run git and return its output as text, without the final newline."""
        return os.fsdecode(self.output(*arguments, stdin=stdin, env=env)).removesuffix("\n")

    def optional(self, *arguments: str) -> str | None:
        """Run git and return its output, or None if it fails. Git answers many questions with no by failing."""
        try:
            return self.text(*arguments)
        except GitFailedError:
            return None

    def names(self, *arguments: str, env: dict[str, str] | None = None) -> list[str]:
        """Run a git command that was given -z, and split its output at each NUL."""
        return self.text(*arguments, env=env).split("\0")[:-1]

    def resolve(self, revision: str, kind: str) -> str | None:
        """Return the id of the commit or tree that a revision names, or None."""
        return self.optional("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{{kind}}}")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.optional("merge-base", "--is-ancestor", older, newer) is not None

    def published_ancestor(self, commit: str) -> str | None:
        """Return the newest first-parent ancestor of the commit, itself included, that a remote is known to have."""
        if (found := self._first_published(commit, ["--remotes"])[0]) is None:
            return None
        # A topic branch may be squashed and deleted, so a main branch comes first, unless the patch would be huge.
        on_main, distance = self._first_published(
            commit, [f"--remotes=*/{name}" for name in ("HEAD", "main", "master")]
        )
        return on_main if on_main and distance <= _MAX_TOPIC_COMMITS else found

    def _first_published(self, commit: str, published: Sequence[str]) -> tuple[str | None, int]:
        """Return the newest first-parent ancestor that some refs have, and how many commits come after it."""
        since = self.text("rev-list", "--first-parent", "--parents", commit, "--not", *published, "--").splitlines()
        return next(iter(since[-1].split()[1:]), None) if since else commit, len(since)

    def diff(self, old: str, new: str) -> bytes:
        """Return the patch from one tree or commit to another. The same two always give the same patch."""
        with self.neutral() as view:
            return view.output(*DIFF_PATCH, self._id(old), self._id(new))

    def readable_diff(self, old: str, new: str) -> bytes:
        """Return a diff to read, which only names the binary files."""
        with self.neutral() as view:
            return view.output("-c", "core.quotePath=false", *_DIFF, "-p", "-U3", self._id(old), self._id(new))

    def changed_paths(self, old: str, new: str) -> list[str]:
        return self._compared(old, new, *_DIFF, "-z", "--name-only").split("\0")[:-1]

    def empty_tree(self) -> str:
        return object_id("tree", b"", self.object_format)

    def diffstat(self, old: str, new: str) -> str:
        return self._compared(old, new, "-c", "core.quotePath=false", *_DIFF, "--stat=100,60,20", "--no-color")

    def changes(self, old: str | None, new: str, patterns: Sequence[str]) -> dict[str, str]:
        """Map each changed file that a pattern matches to its new mode and id. With no `old`, every file is new."""
        if not patterns:
            return {}
        old = old or self.empty_tree()
        specs = [f":(top){pattern}" for pattern in patterns]
        fields = self._compared(old, new, *_DIFF, "-z", specs=specs).split("\0")[:-1]
        return {path: " ".join(change.split()[1:4:2]) for change, path in zip(fields[::2], fields[1::2], strict=True)}

    def overlay(self, tree: str, changes: dict[str, str]) -> str:
        """Return the tree with some entries replaced. `changes` has the form that the method `changes` returns."""
        lines = b"".join(os.fsencode(f"{entry}\t{path}\0") for path, entry in changes.items())
        with self._indexed(tree) as view:
            view.text("update-index", "-z", "--index-info", stdin=lines)
            return view.text("write-tree")

    def has_path(self, tree: str, path: str) -> bool:
        return self.optional("cat-file", "-e", f"{tree}:{path}") is not None

    def without(self, tree: str, paths: Sequence[str]) -> str:
        """Return the tree without some files or folders."""
        removals = self.changes(tree, self.empty_tree(), paths) if paths else {}
        return self.overlay(tree, removals) if removals else tree

    def keep(self, commit: str) -> None:
        """Keep a copy of a commit that this repository has, so that `recover` finds it after git has pruned it."""
        self._anchors.keep(commit)

    def recover(self, commit: str) -> str | None:
        """Return a commit's tree, from the kept copy if need be, or None. A commit with its parents comes back too."""
        return self.resolve(commit, "tree") or self._anchors.restore(commit)

    def can_rebuild(self, code: Code) -> bool:
        """Return whether this repository has a commit or tree from which the code's patches lead to the rest."""
        return bool(self.recover(code.anchor) or self.resolve(code.base, "tree") or self.resolve(code.tree, "tree"))

    def rebuild(self, code: Code) -> None:
        """Create the code's base and tree here from its anchor and patches, and check their ids."""
        options = ["--unidiff-zero"]  # A recorded patch may lack context. That is safe, as the results are checked.
        if start := self.recover(code.anchor):
            steps = [(code.base_patch, code.base), (code.patch, code.tree)]
        elif start := self.resolve(code.base, "tree"):
            steps = [(code.patch, code.tree)]
        elif start := self.resolve(code.tree, "tree"):
            steps, options = [(code.patch, code.base)], [*options, "--reverse"]
        else:
            message = f"This repository lacks the commit {code.anchor}, on which that code was built."
            hint = "Fetch it, or run this in the clone where that code was tried, which keeps a copy."
            raise InputError("anchor_missing", message, hint)
        for patch, expected in steps:
            start = self.apply(start, patch, *options)
            if start != expected:
                message = f"The recorded patches give the tree {start}, not the recorded {expected}."
                raise InputError("wrong_tree", message, "The record cannot be trusted: ask whoever signed it.")

    def code(self, anchor: str, base: str, tree: str, hidden: Sequence[str] = ()) -> Code:
        """Describe two trees by patches that are proved to rebuild them from the anchor, and keep that commit.

        If the patch to the base would publish a `hidden` path, the anchor becomes a commit that already has it.
        """
        if (start := self.recover(anchor)) is None:
            head = self.text("rev-parse", "--verify", "HEAD")
            return self.code(self.published_ancestor(head) or head, base, tree, hidden)
        if self.changes(start, base, hidden):
            return self.code(self._commit_with(base, hidden), base, tree)
        code = Code(anchor, base, tree, patch=self._proved_diff(base, tree), base_patch=self._proved_diff(start, base))
        self.keep(anchor)
        return code

    def with_trees(self, code: Code, base: str, tree: str, hidden: Sequence[str] = ()) -> Code:
        """Describe two other trees, with the anchor and the parameters of some code."""
        return replace(self.code(code.anchor, base, tree, hidden), params=code.params, base_params=code.base_params)

    def _commit_with(self, tree: str, paths: Sequence[str]) -> str:
        """Return a commit that has the tree's version of some paths."""
        changed = self.text("rev-list", f"-{_MAX_TOPIC_COMMITS}", "HEAD", "--", *(f":(top){one}" for one in paths))
        for commit in (*changed.split(), self.text("rev-parse", "HEAD")):
            if not self.changes(commit, tree, paths):
                return commit
        message = "The base's hidden files are those of no commit here, so its recorded patch would publish them."
        raise InputError("hidden_in_patch", message, "Commit them, and start from that code: --base HEAD")

    def apply(self, tree: str, patch: bytes, *options: str) -> str:
        """Return the tree that results from applying a patch. Use `merging` if the patch's own base is known."""
        if not patch:
            return self.text("rev-parse", "--verify", f"{tree}^{{tree}}")
        with self._indexed(tree) as view:
            try:
                view.text(*_APPLY, *options, stdin=patch)
            except GitFailedError as error:
                message = f"The patch does not apply to {tree[:12]}: {error.detail}"
                raise InputError("patch_failed", message, "Make it again from that code.") from None
            return view.text("write-tree")

    def contains(self, tree: str, patch: bytes) -> bool:
        """Return whether the patch's change is already in the tree."""
        with self._indexed(tree) as view:
            try:
                view.text(*_APPLY, "--reverse", "--check", stdin=patch)
            except GitFailedError:
                return False
        return True

    def export(self, tree: str, folder: Path) -> None:
        """Write the tree's files into a folder. The user's filters apply, since git-lfs is one."""
        folder.mkdir(parents=True, exist_ok=True)
        self._write_out(tree, folder, "--all")

    def export_files(self, tree: str, folder: Path, paths: Sequence[str]) -> None:
        """Write some of the tree's files into a folder, as `export` would."""
        if paths:
            self._write_out(tree, folder, "-z", "--stdin", stdin=os.fsencode("\0".join(paths)))

    def count_files(self, tree: str) -> int:
        return int.from_bytes(self._index_of(tree)[8:12])  # The index's header has the number.

    def lend_history(self, tree: str, folder: Path, *, as_copy: bool = False) -> None:
        """Make an exported folder a repository at that tree, for evaluators that ask git what they are running.

        `as_copy` gives it that tree's objects and no others, in place of a way into this repository's.
        """
        scratch, own = Target(folder), folder / ".git"
        if self._checkout_config is None:  # Git finds out what the file system can do, and once is enough.
            as_files = {"GIT_DEFAULT_REF_FORMAT": "files"}  # The evaluator's own git library may not know reftable.
            scratch.text("init", "--quiet", "--template=", f"--object-format={self.object_format}", env=as_files)
            self._checkout_config = (own / "config").read_bytes()
        else:
            own.mkdir()
            (own / "config").write_bytes(self._checkout_config)
        furnish_git_folder(own, tree, self._index_of(tree), self.git_folder / "objects", self.object_format)
        if as_copy:
            quickly = ("--quiet", "--revs", "--window=0", "--compression=0", "--threads=1")
            scratch.text("pack-objects", *quickly, ".git/objects/pack/pack", stdin=f"{tree}\n".encode())
            (own / "objects/info/alternates").unlink()

    @contextmanager
    def private_index(self, tree: str | None = None) -> Iterator[dict[str, str]]:
        """Yield the variables that make git use a temporary index in place of the user's. It may start with a tree."""
        with tempfile.TemporaryDirectory(prefix="ledger-index-") as folder:
            if tree is not None:
                Path(folder, "index").write_bytes(self._index_of(tree))
            yield {"GIT_INDEX_FILE": f"{folder}/index"}

    @contextmanager
    def neutral(self) -> Iterator["Target"]:
        """Yield this repository's objects without its refs, index, attributes or preferences. Name them by id."""
        with neutral_folder(self._objects, self.object_format, lender=self.git_folder) as variables:
            yield Target(self.root, variables, SETTINGS)

    @contextmanager
    def _indexed(self, tree: str) -> Iterator["Target"]:
        """Yield a neutral view whose index holds the tree."""
        with self.neutral() as view:
            view.text("read-tree", self._id(tree))
            yield view

    def _write_out(self, tree: str, folder: Path, *options: str, stdin: bytes = b"") -> None:
        """Run checkout-index in an empty working tree, since it prefers that tree's `.gitattributes` to the index's.

        In the user's, a candidate could convert the files of its base and of its scorer.
        """
        with self.private_index(tree) as env:
            (empty := Path(env["GIT_INDEX_FILE"]).with_name("empty")).mkdir()
            settings = (*_EXPORT, *self._filters_at_root(), f"--work-tree={empty}")
            command = ("checkout-index", "--force", f"--prefix={folder.absolute()}/", *options)
            self.text(*settings, *command, stdin=stdin, env={**env, "FILTER_ROOT": str(self.root.absolute())})

    def _filters_at_root(self) -> Iterator[str]:
        """Yield the options that make git's filters run in `$FILTER_ROOT`, since their paths may be relative."""
        listed = self.optional("config", "-z", "--get-regexp", r"^filter\..*\.(smudge|process)$") or ""
        for key, command in dict(entry.partition("\n")[::2] for entry in listed.split("\0")).items():
            if command:
                yield from ("-c", f'{key}=cd "$FILTER_ROOT" || exit; export GIT_WORK_TREE="$FILTER_ROOT"; {command}')

    def _proved_diff(self, old: str, new: str) -> bytes:
        if old == new:
            return b""
        patch = self.diff(old, new)
        try:
            problem = None if self.apply(old, patch) == new else "It gives other files."
        except InputError as error:
            problem = error.message
        if problem:
            message = f"Git's patch from {old[:12]} to {new[:12]} does not rebuild that code. {problem}"
            raise InputError("patch_failed", message, "Nothing was signed. `git fsck` may name a malformed tree.")
        return patch

    def _compared(self, old: str, new: str, *command: str, specs: Sequence[str] = ()) -> str:
        """Run a command on two trees. What it says of two ids cannot change, so a short answer is remembered."""
        arguments = (*command, old, new, "--", *specs)
        if (answer := self._answers.get(arguments)) is None:
            answer = self.text(*arguments)
            if _OBJECT_ID.fullmatch(old) and _OBJECT_ID.fullmatch(new) and len(answer) <= _MAX_ANSWER_BYTES:
                _remember(self._answers, arguments, answer, _MAX_ANSWERS)
        return answer

    def _index_of(self, tree: str) -> bytes:
        if (index := self._indexes.get(tree := self._id(tree))) is None:
            with self.private_index() as env:
                self.text(*_PLAIN_INDEX, "read-tree", tree, env=env)
                index = Path(env["GIT_INDEX_FILE"]).read_bytes()
            _remember(self._indexes, tree, index, _MAX_INDEXES)
        return index

    def _id(self, name: str) -> str:
        return name if _OBJECT_ID.fullmatch(name) else self.text("rev-parse", "--verify", "--end-of-options", name)

    @cached_property
    def git_folder(self) -> Path:
        """The git folder that all worktrees share."""
        return common_git_folder(self.root)

    @cached_property
    def object_format(self) -> str:
        return self.text("rev-parse", "--show-object-format")

    @property
    def _objects(self) -> Path:
        return Path(self.variables.get("GIT_OBJECT_DIRECTORY") or self.git_folder / "objects")

    @property
    def _anchors(self) -> AnchorStore:
        return AnchorStore(self.git_folder / "ledger-anchors", self.root, self._objects, self.object_format)


def _remember(memory: dict[_Key, _Value], key: _Key, value: _Value, most: int) -> None:
    if len(memory) >= most:
        memory.clear()  # Unlike dropping the oldest, this is safe while other threads add to it.
    memory[key] = value


def head_commit() -> str | None:
    """Return the HEAD commit of the repository around the current folder, or None."""
    return Target(Path()).resolve("HEAD", "commit")


def full_commits(names: Sequence[str]) -> list[str]:
    """Expand short ids and branch names in the repository around the current folder. Keep unknown names as given."""
    return [Target(Path()).resolve(name, "commit") or name for name in names]
