"""A copy whose files are damaged says so, takes no write, and is restored by `ledger sync`."""

import shutil

import pytest

from ledger import Ledger, verify
from ledger.storage import damage as damage_module
from tests.support.tools import git

DAMAGED = (1, "damaged_repository")
REF = "refs/heads/ledger"


@pytest.fixture
def packs(team, cli, monkeypatch):
    """The packs of three proposals, oldest first."""
    monkeypatch.setattr(damage_module, "RECHECK_SECONDS", 0)
    made = []
    for number in range(3):
        before = set(team.path.glob("objects/pack/*.pack"))
        team.idea(f"Idea {number}")
        made += set(team.path.glob("objects/pack/*.pack")) - before
    for book in team.books.values():
        book.close()  # libgit2 shares open packs within a process, which would hide the damage.
    return made


def cut(path, keep):
    path.write_bytes(path.read_bytes()[:keep])


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.chmod(0o644)
    path.write_bytes(content)


def drop_empty_folders(path):
    git(path, "pack-refs", "--all")
    shutil.rmtree(path / "refs")


def forget_head(path, *names):
    for name in (REF, *names):
        (path / name).unlink()


def garble_packed_refs(path):
    git(path, "pack-refs", "--all")
    (path / "packed-refs").write_text("garbage")


def outdate_the_note(path):
    (path / "verified-head").write_text(git(path, "rev-parse", "ledger~2"))
    (path / REF).unlink()


# Nothing is lost by these, so they need no remote. Each comes with words of its message.
HARMLESS = {
    "emptied ref": (lambda path, packs: cut(path / REF, 0), "cannot be read"),
    "zeroed ref": (lambda path, packs: (path / REF).write_bytes(bytes(41)), "cannot be read"),
    "overwritten ref": (lambda path, packs: (path / REF).write_text("1" * 40 + "\n"), "commit 1111"),
    "deleted ref": (lambda path, packs: forget_head(path), "is missing"),
    "deleted ref and index": (lambda path, packs: forget_head(path, "index.sqlite"), "is missing"),
    "deleted ref and note": (lambda path, packs: forget_head(path, "verified-head"), "is missing"),
    "deleted ref and old note": (lambda path, packs: outdate_the_note(path), "is missing"),
    "malformed config": (lambda path, packs: (path / "config").write_text("[core\n"), "line 1 of its config"),
    "emptied config": (lambda path, packs: cut(path / "config", 0), "config"),
    "dropped folders": (lambda path, packs: drop_empty_folders(path), "lacks git's refs"),
    "deleted HEAD": (lambda path, packs: (path / "HEAD").unlink(), "lacks git's HEAD"),
    "emptied HEAD": (lambda path, packs: cut(path / "HEAD", 0), "HEAD is malformed"),
    "garbled packed refs": (lambda path, packs: garble_packed_refs(path), "cannot be read"),
    "pack without its end": (lambda path, packs: cut(packs[1], -5), "cut short"),
    "emptied pack index": (lambda path, packs: cut(packs[1].with_suffix(".idx"), 0), "cut short"),
    "deleted pack index": (lambda path, packs: packs[1].with_suffix(".idx").unlink(), "objects are missing"),
}
LOSSY = {
    "truncated pack": lambda path, packs: cut(packs[1], 200),
    "emptied last pack": lambda path, packs: cut(packs[2], 0),
    "deleted pack": lambda path, packs: packs[1].unlink(),
    "deleted pack and index": lambda path, packs: (packs[1].unlink(), packs[1].with_suffix(".idx").unlink()),
    "deleted objects": lambda path, packs: shutil.rmtree(path / "objects"),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_damage_is_named_and_restored_without_a_remote(team, cli, packs, name):
    spoil, words = HARMLESS[name]
    head = team.head()
    spoil(team.path, packs)
    assert words in cli.attempt("status").err
    assert cli.error("propose Other") == cli.error("repair -m please") == DAMAGED
    assert cli.error("init")[1] in ("damaged_repository", "ledger_exists")
    assert cli.json("sync")["restored"]
    assert git(team.path, "rev-parse", REF) == head.strip()
    assert cli.json("propose Other")["hypothesis"] == "H4"
    assert cli.error("sync") == (2, "no_remote")


@pytest.mark.parametrize("name", LOSSY)
def test_lost_objects_come_back_from_the_remote(team, cli, packs, host, name):
    host.copy("ideator").propose("Written meanwhile")
    team.admin.close()  # Setting the remote mapped the packs again, and cutting a mapped file kills the process.
    LOSSY[name](team.path, packs)
    assert cli.error("propose Other") == cli.error("verify") == DAMAGED
    done = cli.json("sync")
    assert (done["restored"], done["fetched"]) == (True, 1)
    assert cli.json("propose Other")["hypothesis"] == "H5"
    git(team.path, "fsck", "--full")


@pytest.mark.parametrize("form", ["packed", "loose"])
def test_sync_finds_one_changed_bit(team, cli, packs, host, form):
    victim = packs[1]
    if form == "loose":
        content = victim.read_bytes()
        LOSSY["deleted pack and index"](team.path, packs)
        git(team.path, "unpack-objects", stdin=content)
        victim = max(team.path.glob("objects/??/*"), key=lambda path: path.stat().st_size)
    flip(victim, 100)
    assert cli.error("verify") == DAMAGED
    assert "a checksum fails" in cli.attempt("sync").err
    assert verify(team.path).ok


@pytest.mark.parametrize(("name", "left"), [("truncated pack", 1), ("emptied last pack", 2), ("deleted pack", 1)])
def test_without_a_remote_events_are_given_up_only_on_request(team, cli, packs, name, left):
    head = team.head()
    LOSSY[name](team.path, packs)
    assert cli.error("sync") == cli.error("propose Other") == DAMAGED
    assert (team.head(), cli.json("status")["hypotheses"]) == (head, {"ready": 3})
    assert "goes on from what is whole" in cli.attempt("sync --follow").err
    assert cli.json("status")["hypotheses"] == {"ready": left}


def test_the_objects_of_a_backup_restore_it(team, cli, packs, tmp_path):
    shutil.copytree(team.path / "objects", tmp_path / "backup")
    cut(packs[1], 200)
    assert "copy its folder `objects`" in cli.attempt("sync").err
    shutil.copytree(tmp_path / "backup", team.path / "objects", dirs_exist_ok=True)
    assert cli.json("propose Other")["hypothesis"] == "H4"


def test_a_remote_that_is_down_or_holds_another_ledger_is_never_followed(team, cli, packs, host, tmp_path):
    whole = packs[1].read_bytes()
    cut(packs[1], 200)
    host.path.rename(tmp_path / "away")
    assert cli.error("sync --follow") == DAMAGED
    Ledger.init(host.path).close()
    assert cli.error("sync") == DAMAGED
    packs[1].write_bytes(whole)
    assert cli.error("sync --follow") == (1, "remote_substituted")


def test_an_open_ledger_notices_damage_and_restores_itself(team, packs, host):
    team.idea("Opens the packs")
    cut(packs[1], 200)
    with team.refused("damaged_repository"):
        team.idea()
    assert team.ideator.sync().restored
    assert (team.idea(), team.admin.status().hypotheses) == ("H5", {"ready": 5})


def test_git_gc_is_not_taken_for_damage(team, cli, packs):
    git(team.path, "update-ref", REF, "ledger~")
    git(team.path, "update-ref", "-d", cli.json("sync --follow")["abandoned"])
    git(team.path, "gc", "--prune=now")
    assert cli.json("propose Other")["hypothesis"] == "H3"
    assert cli.error("sync") == (2, "no_remote")


@pytest.mark.parametrize("content", [b"", b"1" * 40 + b"\n"])
def test_a_broken_note_of_the_last_fetch_stops_nothing(team, host, content):
    (team.path / "refs/ledger/fetched").write_bytes(content)
    host.copy("ideator").propose("Theirs")
    assert team.idea() == "H2"


@pytest.mark.parametrize("content", [b"", bytes(20), b"\xff\0"])
def test_a_damaged_address_is_named_and_can_be_set_again(team, host, cli, content):
    (team.path / "remote-url").write_bytes(content)
    assert "remote-url is damaged" in cli.attempt("propose Other").err
    cli("remote", host.url)
    assert team.idea() == "H1"


def test_init_founds_nothing_over_a_targets_damaged_ledger(project, shell):
    (project.root / ".git/ledger" / REF).unlink()
    assert shell.error("init") == shell.error("status") == DAMAGED
    shell("sync")


def test_a_malformed_config_of_the_user_is_not_blamed_on_the_ledger(team, cli, tmp_path):
    (tmp_path / "included").write_text("[core\n")
    config = (team.path / "config").read_text()
    (team.path / "config").write_text(f"{config}[include]\npath = {tmp_path / 'included'}\n")
    assert "included is malformed at line 1" in cli.attempt("sync").err
    assert not (team.path / "damaged").exists()
    (team.path / "config").write_text(config)


def test_verify_fails_on_a_branch_that_was_reset(team, cli):
    team.idea()
    git(team.path, "update-ref", REF, "ledger~")
    assert cli.error("verify") == (1, "branch_rewound")
    cli("sync")
    assert cli.json("verify")["ok"]
