"""Recorded code can be rebuilt whatever the user does to git's history or settings."""

import pytest

from ledger.api.inputs import Code
from ledger.errors import InputError
from ledger.target.merging import carry
from ledger.target.recipes import file_recipes
from ledger.target.repository import Target
from tests.support.project import Project
from tests.support.tools import git

LINES = "".join(f"line {number}\n\n" for number in range(12))


@pytest.fixture
def repository(tmp_path):
    made = Project(tmp_path / 'a "quoted": folder')
    made.write("notes é.txt", LINES)
    made.start = made.commit()
    return made


def prune(repository):
    repository.git("reflog", "expire", "--expire=now", "--all")
    repository.git("gc", "-q", "--prune=now")


def changed(repository, *edits):
    """The tree of HEAD with some words of the notes replaced."""
    text = LINES
    for old, new in edits:
        text = text.replace(old, new)
    blob = git(repository.root, "hash-object", "-w", "--stdin", stdin=text.encode())
    return Target(repository.root).overlay(repository.tree(), {"notes é.txt": f"100644 {blob}"})


@pytest.mark.parametrize(("dropped", "commit_returns"), [(1, True), (2, False)])
def test_code_outlives_the_commits_that_it_was_built_on(repository, dropped, commit_returns):
    target = Target(repository.root)
    for number in range(dropped):
        repository.write(f"folder/{number}.txt", f"only in commit {number}")
        anchor = repository.commit()
    code = target.code(anchor, changed(repository, ("line 2", "two")), changed(repository, ("line 9", "nine")))
    repository.git("reset", "-q", "--hard", repository.start)
    prune(repository)
    assert [target.resolve(name, "tree") for name in (anchor, code.base, code.tree)] == [None] * 3

    target.rebuild(code)
    assert repository.git("show", f"{code.tree}:folder/0.txt") == "only in commit 0"
    assert target.code(anchor, code.base, code.tree) == code
    assert bool(target.resolve(anchor, "commit")) == commit_returns
    repository.git("fsck", "--full")
    assert repository.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_record_with_no_kept_anchor_or_no_context_is_still_rebuilt(repository):
    target, base, tree = Target(repository.root), repository.tree(), changed(repository, ("line 5", "five"))
    patch = target.output("diff-tree", "-p", "-U0", base, tree)
    repository.write("notes é.txt", LINES.replace("line 5", "five"))
    repository.git("commit", "-qa", "--amend", "--no-edit")
    prune(repository)
    assert target.resolve(base, "tree") is None
    target.rebuild(Code(repository.start, base, tree, patch))
    assert target.resolve(base, "tree") == base
    assert target.code(repository.start, base, tree).anchor == repository.git("rev-parse", "HEAD")


def test_patches_and_merges_ignore_the_users_variables_config_and_attributes(repository, monkeypatch, tmp_path):
    base = repository.tree()
    ours, rival, apart = (changed(repository, edit) for edit in (("line 5", "a"), ("line 5", "b"), ("line 9", "c")))

    def observed():
        target = Target(repository.root)
        merges = [carry(target, base, ours, onto).clean_tree for onto in (rival, apart)]
        return target.code(repository.start, base, ours), merges, list(target.changes(base, ours, ["*.txt", "M*"]))

    plain = observed()
    assert plain[1:] == ([None, changed(repository, ("line 5", "a"), ("line 9", "c"))], ["notes é.txt"])
    for name in ("LITERAL", "NOGLOB", "ICASE"):
        monkeypatch.setenv(f"GIT_{name}_PATHSPECS", "1")
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u0")
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", "false")
    with (repository.root / ".git/config").open("a") as config:
        config.write(
            f"[core]\nquotePath = false\nbigFileThreshold = 1\nsplitIndex = true\nattributesFile = {tmp_path}/global\n"
            "[diff]\nsuppressBlankEmpty = true\nnoprefix = true\ncontext = 0\n[apply]\nwhitespace = error\n"
            '[diff "default"]\nbinary = true\n[merge "mine"]\ndriver = true\n[merge]\ndefault = union\n'
        )
    for path in (tmp_path / "global", repository.root / ".gitattributes", repository.root / ".git/info/attributes"):
        path.write_text("* -diff merge=mine\n")
    assert observed() == plain
    assert not list(repository.root.glob(".git/sharedindex.*"))


@pytest.mark.parametrize("place", ["", "sets/"])
def test_the_working_trees_attributes_convert_no_other_trees_files(repository, tmp_path, place):
    repository.write("sets/labels.txt", "a\nb\n")
    repository.write("own/.gitattributes", "*.txt eol=crlf\n")
    repository.write("own/a.txt", "a\n")
    repository.commit()
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{repository.start},module")
    tree, target = repository.git("write-tree"), Target(repository.root)
    recipes = file_recipes(target, tree)
    for name in (f"{place}.gitattributes", "module/.gitattributes"):
        repository.write(name, "*.txt eol=crlf\n")
    repository.write("own/.gitattributes", "")

    target.export(tree, whole := tmp_path / "whole")
    target.export_files(tree, some := tmp_path / "some", ["sets/labels.txt", "own/a.txt"])
    for folder in (whole, some):
        assert [(folder / name).read_bytes() for name in ("sets/labels.txt", "own/a.txt")] == [b"a\nb\n", b"a\r\n"]
    assert list(whole.rglob(".gitattributes")) == [whole / "own/.gitattributes"]
    assert (whole / "module").is_dir()
    assert file_recipes(target, tree) == recipes


def test_a_filter_runs_at_the_root_of_the_working_tree(repository, tmp_path):
    repository.write(".gitattributes", "*.txt filter=mine\n")
    repository.commit()
    repository.write("tools/smudge", 'echo "$1"; git rev-parse --show-toplevel; head -n 1')
    repository.git("config", "filter.mine.smudge", "sh tools/smudge %f")
    Target(repository.root).export(repository.tree(), tmp_path / "out")
    assert (tmp_path / "out/notes é.txt").read_text() == f"notes é.txt\n{repository.root}\nline 0\n"


def test_an_ignored_submodule_is_still_in_the_patch(repository):
    repository.write(".gitmodules", '[submodule "lib"]\npath = lib\nurl = ./lib\nignore = all\n')
    anchor, target = repository.commit(), Target(repository.root)
    base, tree = (target.overlay(repository.tree(), {"lib": f"160000 {digit * 40}"}) for digit in "12")
    assert list(target.changes(base, tree, ["*"])) == ["lib"]
    assert b"+Subproject commit 2222" in target.code(anchor, base, tree).patch


def test_a_patch_that_would_not_rebuild_the_code_is_refused(repository):
    target = Target(repository.root)
    entries = f"{repository.git('ls-tree', 'HEAD')}\n040000 tree {git(repository.root, 'mktree', stdin=b'')}\tempty\n"
    with pytest.raises(InputError, match="does not rebuild that code"):
        target.code(repository.start, repository.tree(), git(repository.root, "mktree", stdin=entries.encode()))


def test_a_partial_clone_fetches_what_a_patch_needs(repository, tmp_path):
    repository.write("notes é.txt", "newer\n")
    repository.commit()
    repository.git("config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", repository.root.as_uri(), "partial")
    target = Target(tmp_path / "partial")
    assert b"-line 11" in target.code(repository.start, repository.tree(), repository.tree()).base_patch
