"""Packs code for a cluster's worker, and runs it there without the target repository."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ledger.errors import InputError
from ledger.events.terms import ParameterValue, Side
from ledger.lab.evaluator import Evaluator, Run
from ledger.lab.harness import Harness
from ledger.lab.keeping import Keeper
from ledger.lab.linked_inputs import LinkedInputs
from ledger.lab.processes import Stop
from ledger.lab.sandbox.confinement import Grants
from ledger.queries.direction import ObjectiveView
from ledger.storage.git_command import git
from ledger.target.repository import Target

MAX_CODE_BYTES = 256 << 20


class PackedTree(msgspec.Struct, frozen=True):
    """One tree, without its history."""

    tree: str
    pack: bytes
    filtered: dict[bytes, bytes]  # This is the output of git's filters, such as LFS, which a worker cannot run.


class RunRequest(msgspec.Struct, frozen=True):
    """Everything that is sent to a worker for one run."""

    packed: PackedTree
    objective: ObjectiveView
    side: Side
    parameters: dict[str, ParameterValue]
    environment: str
    working_tree: bytes
    inputs: dict[str, str]  # This maps each linked input to the hash of its content.
    is_parallel: bool
    seed: int | None
    is_check: bool  # It asks for the objective's check, and not for a measurement.
    grants: Grants | None
    variables: dict[str, str]
    scorer: tuple[PackedTree, bytes] | None  # These are the scorer's code, and the secret behind its seeds.
    keeper: Keeper | None = None


def pack_tree(target: Target, objective: ObjectiveView, tree: str) -> PackedTree:
    """Pack a tree's objects, and the filtered content of its files."""
    sizes = (line.split()[3] for line in target.names("ls-tree", "-r", "-l", "-z", tree))
    _check_size(sum(int(size) for size in sizes if size.isdigit()))
    objects = git(target.root, "rev-list", "--objects", "--no-object-names", tree)
    pack = git(target.root, "pack-objects", "--quiet", "--stdout", stdin=objects)
    with target.private_index(tree) as env, tempfile.TemporaryDirectory(prefix="ledger-cargo-") as folder:
        names = git(target.root, "ls-files", "-z", env=env)
        fields = target.text("check-attr", "--cached", "-z", "--stdin", "filter", stdin=names, env=env).split("\0")
        paths = [
            path
            for path, value in zip(fields[:-1:3], fields[2::3], strict=True)
            if value not in ("unspecified", "unset") and not any(map(Path(path).is_relative_to, objective.link))
        ]
        target.export_files(tree, Path(folder), paths)
        files = {path: file for path in paths if (file := Path(folder, path)).is_file() and not file.is_symlink()}
        _check_size(len(pack) + sum(file.stat().st_size for file in files.values()))
        return PackedTree(tree, pack, {os.fsencode(path): file.read_bytes() for path, file in files.items()})


def _check_size(size: int) -> None:
    if size > MAX_CODE_BYTES:
        message = f"The code is over {MAX_CODE_BYTES >> 20} MiB, which is too much to send with each run."
        raise InputError("code_too_large", message, "Take data out of the repository, and --link it in the objective.")


def run_request(request: RunRequest, worker: str, stop: Stop) -> Run:
    """Make the run on this worker, after checking that its linked inputs match the submitter's."""
    root = Path(os.environ.get("LEDGER_INPUTS") or os.fsdecode(request.working_tree)).resolve()

    def refusal(code: str, message: str, link: str) -> InputError:
        hint = f"Copy it to {root / link} there, or start the worker with LEDGER_INPUTS set to a folder that holds it."
        return InputError(code, message, hint)

    for link in request.inputs:
        if not (root / link).exists():
            raise refusal("link_missing", f"The objective links {link}, which the worker {worker} lacks.", link)
    inputs = LinkedInputs(root, list(request.inputs))
    for link, state in inputs.states.items():
        if state.content != request.inputs.get(link):
            raise refusal("link_differs", f"The linked input {link} on the worker {worker} is not like yours.", link)
    with _new_repository("sha1" if len(request.packed.tree) == 40 else "sha256") as store:
        packs = [request.packed, *(request.scorer[:1] if request.scorer else ())]
        for packed in packs:
            store.text("index-pack", "--stdin", stdin=packed.pack)
        (store.root / ".git/info").mkdir()
        (store.root / ".git/info/attributes").write_text("* -filter\n")
        target, tree = _ReceivedTarget(root, store, packs), request.packed.tree
        harness = Harness(target, request.objective, sandbox=request.grants or False, variables=request.variables)
        harness.inputs, harness.may_reuse = inputs, False
        if request.scorer:
            harness.scorer_tree, harness.scorer_secret = request.scorer[0].tree, request.scorer[1]
        evaluator = Evaluator(harness, request.environment)
        evaluator.keeper = request.keeper
        # The scheduler decides what shares a machine.
        if request.is_check:
            run = evaluator.check_unlocked(tree, request.parameters, stop)
        else:
            run = evaluator.run_unlocked(tree, request.side, request.parameters, stop, request.seed)
    return run.discarded_for(inputs.changed(any_write=request.is_parallel))


@contextmanager
def _new_repository(object_format: str) -> Iterator[Target]:
    with tempfile.TemporaryDirectory(prefix="ledger-cargo-") as folder:
        target = Target(Path(folder).resolve())
        target.text("init", "--quiet", "--template=", f"--object-format={object_format}")
        yield target


class _ReceivedTarget(Target):
    """A target whose code was sent to a worker. `root` serves only to find linked inputs and redirect imports."""

    def __init__(self, root: Path, store: Target, packs: Sequence[PackedTree]) -> None:
        super().__init__(root)
        self._store, self._filtered = store, {packed.tree: packed.filtered for packed in packs}

    def export(self, tree: str, folder: Path) -> None:
        self._store.export(tree, folder)
        for path, content in self._filtered.get(tree, {}).items():
            (folder / os.fsdecode(path)).write_bytes(content)

    def lend_history(self, tree: str, folder: Path, *, as_copy: bool = False) -> None:
        self._store.lend_history(tree, folder, as_copy=as_copy)

    def has_path(self, tree: str, path: str) -> bool:
        return self._store.has_path(tree, path)

    def without(self, tree: str, paths: Sequence[str]) -> str:
        return self._store.without(tree, paths)
