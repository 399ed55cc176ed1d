"""The manual's commands parse, its links lead somewhere, and its examples run."""

import re
import shlex
from urllib.parse import unquote

import pytest

import ledger
from ledger.events.formats import LATEST
from tests.cli.test_cli import parse
from tests.support.tools import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "examples/program.md", *sorted(DOCS.rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """Yield the file and the anchor of each link that stays within the project."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = unquote(link).partition("#")
        yield (page.parent / path).resolve() if path else page.resolve(), anchor


def anchors(page):
    """Return the anchors that GitHub gives the page's headings. It numbers those that repeat."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        anchor = stem = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{stem}-{repeats}"
        found.add(anchor)
    return found


@every_page
def test_commands_parse(page):
    for block in re.findall(r"```(?:sh|console)\n(.*?)```", page.read_text(), re.DOTALL):
        for line in re.findall(r"^[ $]*ledger (.*)", block.replace("\\\n", " "), re.MULTILINE):
            parse(shlex.split(re.split(r" [|>] ", line)[0], comments=True))


@every_page
def test_links_lead_somewhere(page):
    broken = [(str(path), anchor) for path, anchor in links(page) if not leads_somewhere(path, anchor)]
    assert broken == []


def leads_somewhere(path, anchor):
    return path.exists() and (not anchor or anchor in anchors(path))


def test_the_index_lists_every_page():
    listed = {path for path, _ in links(DOCS / "README.md")}
    # Deeper pages are generated, and have indexes of their own.
    assert [page.name for page in DOCS.glob("*/*.md") if page.resolve() not in listed] == []


def test_the_python_example_runs(project, capsys):
    page = (DOCS / "how-to/use-python.md").read_text()
    project.model(0.5)
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, {})
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["H1", "better", "no_work"]

    named = re.findall(r"`(\w+)`", page[page.index("## Find the right method") :])
    assert set(named) - set(ledger.__all__) == set()


def test_the_format_lists_every_event_type():
    page = (DOCS / "reference/format.md").read_text()
    assert [name for name in LATEST.types if f"`{name}`" not in page] == []
