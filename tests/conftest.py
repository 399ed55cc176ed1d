import os
import shlex
import shutil
import signal
import sys
import tempfile
from contextlib import closing

# Set before pygit2 is imported, since libgit2 finds the home folder once.
_HOME = tempfile.mkdtemp(prefix="ledger-tests-")
_NEW_GIT = os.environ.get("LEDGER_TEST_NEW_GIT", "")
_OLD_SQLITE = os.environ.get("LEDGER_TEST_OLD_SQLITE", "")
for _name in [name for name in os.environ if name.startswith(("GIT_", "LEDGER_", "MPL", "SSH_", "XDG_"))]:
    del os.environ[_name]
for _name in ("PYTHONDONTWRITEBYTECODE", "FORCE_COLOR", "NO_COLOR", "COLUMNS"):
    os.environ.pop(_name, None)
sys.dont_write_bytecode = False  # Hundreds of processes would otherwise each compile the product again.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # A background job ignores Ctrl-C, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.update(
    HOME=_HOME,
    no_proxy="127.0.0.1",
    LEDGER_TEST_NEW_GIT=_NEW_GIT,  # xdist's workers inherit this environment
    LEDGER_TEST_OLD_SQLITE=_OLD_SQLITE,
    GIT_CONFIG_NOSYSTEM="1",
    GIT_CEILING_DIRECTORIES=tempfile.gettempdir(),
    GIT_AUTHOR_NAME="tester",
    GIT_AUTHOR_EMAIL="tester@example.invalid",
    GIT_COMMITTER_NAME="tester",
    GIT_COMMITTER_EMAIL="tester@example.invalid",
)

import pytest  # noqa: E402

pytest.register_assert_rewrite("tests.support")

from ledger.lab.sandbox.launch import sandbox_problem  # noqa: E402
from tests.support.hosting import Host, WebHost  # noqa: E402
from tests.support.isolation import use_sandbox  # noqa: E402
from tests.support.new_git import put_first_on_path  # noqa: E402
from tests.support.project import Project  # noqa: E402
from tests.support.shell import Shell  # noqa: E402
from tests.support.targets import Codebase  # noqa: E402
from tests.support.team import Team  # noqa: E402


def pytest_unconfigure():
    shutil.rmtree(_HOME, ignore_errors=True)


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def new_git(tmp_path_factory, monkeypatch):
    """Puts a recent git first on PATH, or skips. List it before the fixtures that should use that git."""
    return put_first_on_path(_NEW_GIT, tmp_path_factory.mktemp("new-git"), monkeypatch)


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox(request, monkeypatch):
    """Runs a test under each sandbox."""
    return use_sandbox(request.param, monkeypatch)


@pytest.fixture
def any_sandbox(monkeypatch):
    return use_sandbox("landlock" if sandbox_problem("bubblewrap") else "bubblewrap", monkeypatch)


@pytest.fixture
def team(tmp_path):
    """A ledger with the objective `loss` and an actor for each role. It must verify when the test ends."""
    with Team(tmp_path) as made:
        yield made
        if made.must_verify:
            made.check()


@pytest.fixture
def gated(team):
    team.admin.set_config("review.hypotheses", "on", "test")
    team.admin.set_config("review.results", "on", "test")
    return team


@pytest.fixture
def host(team):
    """The team's remote, over a path."""
    with closing(Host(team)) as made:
        team.admin.set_remote(made.url)
        yield made


@pytest.fixture
def web(team):
    """The team's remote, over smart HTTP."""
    with closing(WebHost(team)) as made:
        team.admin.set_remote(made.url)
        yield made


@pytest.fixture
def shell(capsys):
    return Shell(capsys)


@pytest.fixture
def cli(team, shell, monkeypatch):
    """Runs commands on the team's ledger, as its administrator."""
    monkeypatch.setenv("LEDGER_DIR", str(team.path))
    monkeypatch.setenv("LEDGER_KEY", str(team.key("admin")))
    return shell


@pytest.fixture
def project(tmp_path, shell, monkeypatch):
    """A solo user's repository, as the current folder, with a ledger and an objective that can be run."""
    made = Project(tmp_path / "my project")
    monkeypatch.chdir(made.root)
    monkeypatch.setenv("RUNS_FILE", str(made.runs_file))
    monkeypatch.setenv("LEDGER_ENVIRONMENT", tmp_path.name)
    shell("init --as solo")
    command = f"{shlex.quote(sys.executable)} -S evaluate.py"
    shell("objective set loss --metric loss --minimize --protect evaluate.py --command", command)
    yield made
    assert shell.json("verify", made.root)["ok"]


@pytest.fixture
def codebase(team, tmp_path, monkeypatch, request):
    """A target, which is the current folder. An indirect parameter names its object format."""
    made = Codebase(team, tmp_path / "the target's folder", getattr(request, "param", "sha1"))
    monkeypatch.chdir(made.root)
    return made
