import pytest

from tests.support.tools import git


@pytest.fixture
def shared(project, shell, tmp_path):
    """The bare repository that is the project's remote."""
    git(tmp_path, "init", "--bare", "host.git")
    shell("remote", tmp_path / "host.git")
    return tmp_path / "host.git"
