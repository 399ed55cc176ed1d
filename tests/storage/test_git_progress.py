import subprocess

import pytest

from ledger.storage import git_progress


@pytest.mark.parametrize(
    ("printed", "done", "is_awaited"),
    [
        (r"Receiving objects:  40%% (4/10)\r", 140, False),
        (r"remote: Resolving deltas: 100%% (9/9), done.\n", 0, False),
        (r"Resolving deltas:  99%% (8/9)\rResolving deltas: 100%% (9/9), done.\n", 300, True),
    ],
)
def test_only_git_checking_a_whole_transfer_may_be_silent_for_long(monkeypatch, printed, done, is_awaited):
    monkeypatch.setattr(git_progress, "_POLL_SECONDS", 0.1)
    shown = []

    def progress(*steps):
        shown.append(steps)
        if len(shown) == 15:
            child.kill()

    script = f"printf '{printed}' >&2; echo; exec sleep 60"
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.peek()
        output = git_progress.output_unless_silent(child, 0.5, progress)
        child.kill()
    assert (output is not None, shown[-1]) == (is_awaited, (done, 300))
