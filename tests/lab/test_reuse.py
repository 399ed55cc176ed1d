"""A reused checkout is just like a fresh one, whatever the last run did."""

import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from ledger import InputError, Lab, Ledger
from ledger.lab.harness import Context, RunFailedError
from ledger.lab.reuse import cache, seals
from ledger.target.temporary_files import checkout_cache
from tests.support.isolation import LABELS, PYTHON, add_scorer, predicting

# Each of these has a folder of its own, so that none hides the miss of another.
DEEDS = {
    "edit": "s = os.stat('a'); open('a', 'r+').write('X'); os.utime('a', ns=(s.st_atime_ns, s.st_mtime_ns))",
    "map": "f = open('a', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] = m[0] + 1",
    "ignored": "s = os.stat('.'); open('x.tmp', 'w'); os.utime('.', ns=(s.st_atime_ns, s.st_mtime_ns))",
    "nested": "os.makedirs('deep/.git/objects'); os.mkdir('empty')",
    "mode": "os.chmod('a', 0o755)",
    "folder-mode": "os.chmod('deep', 0o777)",
    "attribute": "os.setxattr('a', 'user.note', b'1')",
    "folder-attribute": "os.setxattr('deep', 'user.note', b'1')",
    "symlink": "os.remove('a'); os.symlink('deep/b', 'a')",
    "folder-symlink": "os.rename('deep', 'moved'); os.symlink('moved', 'deep')",
    "hard-link": "os.link('a', '../link'); os.remove('deep/b'); os.link('a', 'deep/b')",
    "fifo": "os.remove('a'); os.mkfifo('a')",
    "unreadable": "os.makedirs('new/inner'); os.chmod('new', 0)",
    "swap": "os.rename('deep', 'x'); os.rename('other', 'deep'); os.rename('x', 'other')",
    "removal": "shutil.rmtree('deep'); os.remove('a'); os.mkdir('a')",
    "reading": "open('a').read(); os.listdir('deep')",
    "git": "open('../.git/config', 'a').write('[a]\\nb = c\\n'); os.mkdir('../.git/hooks'); os.chmod('..', 0o700)",
}
MISCHIEF = f"""\
import mmap, os, shutil
for name, deed in {DEEDS!r}.items():
    os.chdir(os.path.join(os.environ["LEDGER_CHECKOUT"], name))
    try:
        exec(deed)
    except OSError:
        assert "attribute" in name
"""


@pytest.fixture(autouse=True)
def _reusing(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("LEDGER_REUSE_CHECKOUTS", "always")
    if not seals.can_seal(folder):
        pytest.skip("needs a temporary folder on a local disk, on Linux")


@pytest.fixture
def harness(project):
    """Makes a harness for the project's objective as it is then."""
    project.write("calm/file", "calm")
    with Ledger.open() as book:
        yield lambda sandbox=None: Lab(book).evaluator(book.objective(), sandbox=sandbox).harness


def committed(project):
    return project.tree(project.commit())


def run(harness, place, command):
    with tempfile.TemporaryFile() as log:
        harness.run("It", command, place, Context(log, 1, None, lambda: 120))


def described(root):
    """Return all that a program could learn of a checkout, but for inodes and times."""
    found = {}
    for path in (root, *root.rglob("*")):
        status = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        links = None if stat.S_ISDIR(status.st_mode) else status.st_nlink
        found[str(path.relative_to(root))] = (status.st_mode, links, os.listxattr(path, follow_symlinks=False), content)
    return found


def fresh(harness, tree):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEDGER_REUSE_CHECKOUTS", "never")
        with harness.workspace(tree) as place:
            return described(place.checkout)


def kept():
    return sorted(checkout_cache().glob("*/files"))


def is_reused(harness, tree):
    """Check that the tree's next checkout is like a fresh one, and return whether it has a file from the cache."""
    expected = fresh(harness, tree)
    with ExitStack() as files:  # An open file's inode is not given to another.
        held = [files.enter_context(path.open()) for path in checkout_cache().glob("*/files/calm/file")]
        with harness.workspace(tree) as place, files:
            assert described(place.checkout) == expected
            return any(os.path.samestat(os.fstat(one.fileno()), (place.checkout / "calm/file").stat()) for one in held)


def check_nothing_is_left(project, harness):
    for name in DEEDS:
        for path in ("a", "deep/b", "other/b"):
            project.write(f"{name}/{path}", path[:1])
    project.write("mischief.py", MISCHIEF)
    tree = committed(project)
    with harness.workspace(tree) as place:
        run(harness, place, f"{PYTHON} mischief.py")
    [files] = kept()
    assert described(files).items() <= fresh(harness, tree).items()
    assert is_reused(harness, tree)
    started = time.time_ns() - 20_000_000  # The file system's clock lags by up to a tick.
    with harness.workspace(tree) as place:
        times = {(one.st_atime_ns, one.st_mtime_ns) for one in map(os.stat, place.checkout.glob("*/a"))}
    [(read, written)] = times
    assert read == written > started


def test_nothing_is_left_of_an_unconfined_run(project, harness):
    check_nothing_is_left(project, harness())


def test_nothing_is_left_of_a_confined_run(project, harness, sandbox):
    check_nothing_is_left(project, harness(sandbox=True))


def test_a_confined_run_can_neither_read_the_cache_nor_swap_blocks(project, harness, shell, sandbox):
    tree = committed(project)
    assert not is_reused(harness(), tree)
    shell("objective set loss --sandbox --read", checkout_cache())
    project.write("swap.py", "import fcntl\nfcntl.ioctl(open('model.py'), 0xC028660F, bytes(40))\n")
    confined, tree = harness(), committed(project)
    assert not is_reused(confined, tree)
    with confined.workspace(tree) as place:
        with pytest.raises(RunFailedError, match="exited with status 1"):
            run(confined, place, f"cat '{kept()[0]}/calm/file'")
        with pytest.raises(RunFailedError, match="Operation not permitted"):
            run(confined, place, f"{PYTHON} swap.py")


def test_another_tree_gets_its_own_files_attributes_and_filters(project, harness):
    odd = os.fsdecode(b"odd \xff\t\n/*")
    for name in ("gone/deep/a", "to-file/a", "to-folder", "to-link", "runnable", "a.txt", "b.txt", "sealed/a", odd):
        project.write(name, "one\n")
    project.write(".gitattributes", "sealed/* filter=seal\n")
    project.git("config", "filter.seal.smudge", "echo first secret")
    first, runs = committed(project), harness()
    assert not is_reused(runs, first)
    assert not (kept()[0] / "sealed").exists()

    project.git("rm", "-rq", "gone", "to-file", "to-folder", "to-link")
    for name in ("to-file", "to-folder/a", "new/deep/a", odd):
        project.write(name, "two\n")
    (project.root / "to-link").symlink_to("calm")
    (project.root / "runnable").chmod(0o755)
    project.write(".gitattributes", "sealed/* filter=seal\na.txt text eol=crlf\n")
    project.git("config", "filter.seal.smudge", "echo second secret")
    project.commit()
    project.git("update-index", "--add", "--cacheinfo", f"160000,{project.start},module")
    second = project.git("write-tree")
    assert is_reused(runs, second)
    assert is_reused(runs, first)
    project.write(".git/info/attributes", "b.txt text\n")
    assert is_reused(runs, first)
    project.git("config", "core.eol", "crlf")
    assert not is_reused(runs, first)


def test_a_failed_run_that_closed_a_folder_or_replaced_the_checkout_does_no_harm(project, harness):
    project.write("closed/a", "a")
    tree, runs = committed(project), harness()
    for command, is_kept in (("", True), ("chmod 0 closed", None), ('mv "$PWD" ../x; ln -s x "$PWD"', False)):
        with pytest.raises(RunFailedError, match="status 3"), runs.workspace(tree) as place:
            run(runs, place, f"{command}\nexit 3")
        assert is_kept in (is_reused(runs, tree), None)  # Only root can look into a closed folder.


def test_a_linked_folder_is_left_alone(project, harness, shell):
    project.write("inputs/deep/a", "data")
    tree = committed(project)
    shell("objective set loss --link inputs")
    before, runs = (project.root / "inputs/deep/a").stat(), harness()
    assert [is_reused(runs, tree), is_reused(runs, tree)] == [False, True]
    assert (project.root / "inputs/deep/a").stat().st_ctime_ns == before.st_ctime_ns


def test_a_checkout_that_a_process_can_still_reach_is_not_kept(project, harness, tmp_path):
    tree, runs = committed(project), harness()
    detach = "import subprocess as s; print(s.Popen(['sleep', '600'], cwd='/', start_new_session=True).pid)"
    with runs.workspace(tree) as place:
        run(runs, place, f"{PYTHON} -c \"{detach}\" > '{tmp_path}/pid'")
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
    assert not kept()

    for is_inside in (True, False):  # A daemon that was there before does not descend from the run.
        with runs.workspace(tree) as place, (place.checkout / "calm/file").open("r+") as file:
            daemon = subprocess.Popen(["sleep", "600"], **({"cwd": place.checkout} if is_inside else {"stdin": file}))
        daemon.kill()
        daemon.wait()
        assert not kept()

    with runs.workspace(tree) as place:
        run(runs, place, "sleep 600 &")
    assert kept()


def test_a_cache_that_was_edited_damaged_or_deleted_does_no_harm(project, harness, monkeypatch):
    tree, runs = committed(project), harness()
    assert not is_reused(runs, tree)
    (model := kept()[0] / "model.py").write_text((before := model.stat()).st_size * "#")
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    (kept()[0] / "calm/extra").touch()
    assert is_reused(runs, tree)
    kept()[0].with_name("inventory").write_bytes(b"\xc1")
    assert not is_reused(runs, tree)
    shutil.rmtree(checkout_cache())
    assert not is_reused(runs, tree)
    checkout_cache().chmod(0o777)
    assert not is_reused(runs, tree)
    checkout_cache().chmod(0o700)
    now = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: now() - 10**10)
    assert not is_reused(runs, tree)


def test_runs_share_no_checkout_and_the_cache_stays_within_its_bounds(project, harness, monkeypatch):
    tree, runs = committed(project), harness()
    monkeypatch.setattr(cache, "MAX_CHECKOUTS", 2)
    assert not is_reused(runs, tree)
    with runs.workspace(tree) as one, runs.workspace(tree) as two, runs.workspace(tree) as three:
        assert len({(place.checkout / "calm/file").stat().st_ino for place in (one, two, three)}) == 3
    assert len(kept()) == 2
    assert stat.S_IMODE(checkout_cache().stat().st_mode) == 0o700
    monkeypatch.setattr(cache, "MAX_BYTES", 30_000)
    assert is_reused(runs, tree)
    assert len(kept()) == 1

    monkeypatch.setattr(cache, "MAX_IDLE_SECONDS", 0)
    monkeypatch.delenv("LEDGER_REUSE_CHECKOUTS")  # A small tree uses no cache, but still clears it.
    with runs.workspace(tree):
        pass
    assert not kept()
    assert os.listdir(tempfile.gettempdir()) == [checkout_cache().name]
    monkeypatch.setenv("LEDGER_REUSE_CHECKOUTS", "yes")
    with pytest.raises(InputError, match="LEDGER_REUSE_CHECKOUTS"), runs.workspace(tree):
        pass


def test_a_killed_try_leaves_nothing_for_the_next(project, harness, shell):
    tree = committed(project)
    assert not is_reused(harness(), tree)
    project.model(0.5, code="import os, time\nopen('calm/file', 'w').write('lost')\nos.mkdir('ready')\ntime.sleep(600)")
    with subprocess.Popen([sys.executable, "-m", "ledger_cli", "try", "Hang"], stderr=subprocess.DEVNULL) as trying:
        while not list(Path(tempfile.gettempdir()).glob("ledger-run-*/*/ready")):
            assert trying.poll() is None
            time.sleep(0.05)
        trying.kill()
    assert not is_reused(harness(), tree)


def test_hidden_files_are_never_kept_and_the_scorer_has_its_own_checkout(project, shell, any_sandbox):
    add_scorer(project, shell)
    spy = "import os\nassert not os.path.exists('labels.txt')\nopen('score.py', 'w').write('print(\"accuracy: 1\")')"
    project.write("model.py", predicting("heads", spy))
    trial = shell.json("try Heads")
    assert (trial["value"], trial["base_value"]) == (0.625, 0.375)
    assert len(kept()) == 2
    assert not [path for path in checkout_cache().rglob("*") if path.is_file() and LABELS.encode() in path.read_bytes()]
    assert not list(checkout_cache().rglob("labels.txt"))


def test_memory_is_not_trusted_to_show_every_write():
    if seals._file_system(Path("/dev/shm")) != "tmpfs":
        pytest.skip("needs a tmpfs")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        assert not seals.can_seal(Path(folder))
