"""The report: what it says, and how it behaves in a real browser."""

import html
import json
import re
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from freezegun import freeze_time

from ledger import Code, Ledger, Measurement, Sample, verify, write_report
from ledger.index import past
from ledger.queries.studies.summaries import OptionView
from ledger.storage.remote import Remote
from ledger.web import facts, limits, writing
from ledger.web.wording import with_titles
from tests.lab.studies.test_studies import ALL, SWITCHES, TRUTH, record
from tests.support.browsing import chromium, column, visiting
from tests.support.forger import Forger
from tests.support.planning import record_course, varying
from tests.support.team import oid, runs
from tests.support.tools import LEDGER, eventually, git

HOSTILE = "</noscript></title></pre></svg>\"'><img src=x onerror=alert(1)><script>alert(1)</script>{{ 7*7 }} $\\bad{$"


@pytest.fixture(scope="module")
def browser():
    with chromium() as made:
        yield made


def words(path, section=None):
    """The text of the page, or of one section."""
    page = Path(path).read_text(encoding="utf-8").partition("<body>")[2]
    if section:
        page = re.search(rf'id="{section}">(.*?)</?section', page, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def a_night(team):
    """H1 is kept and merged, H2 discarded, H3 failed, and H4 under way."""
    with team.admin.batch():
        for title in ("Wider layers", "Longer warm-up", "No dropout", "Tied weights"):
            team.admin.propose(title)
    log = {"run.log": b"\x1b[1mstep 1\rstep 2\x1b[0m\n"}
    team.result("H1", measured=runs(0.49, 0.51, tree="wide", base_values=(0.99, 1.01), attach=log))
    team.result("H2", "rejected", runs(0.6, tree="warm", base="wide"))
    team.result("H3", "failed", Measurement([Sample(failure="out of memory")]))
    frozen = team.integrator.start_integration(["H1"])
    team.integrator.submit_change_set(frozen.token, "https://example.invalid/pull/1", "one change")
    team.integrator.record_outcome("I1", "merged", "reviewed")
    team.rival.request_work("experimenter", on="H4", ttl="10m")
    return frozen


def a_log(book, rows, **fields):
    statuses = ("kept", "discarded", "discarded", "failed")
    made = [{"line": at + 1, "status": statuses[at % 4], "description": f"idea {at + 1}"} for at in range(rows)]
    values = [{} if at % 4 == 3 else {"value": 12.0 - at / 100} for at in range(rows)]
    book.import_history("log.tsv", [row | value | fields for row, value in zip(made, values, strict=True)])


def test_it_tells_the_whole_story_of_one_moment(team, cli, monkeypatch):
    frozen = a_night(team)
    before = team.admin.status().events - 1
    team.ideator.create_study(SWITCHES, 8)
    team.ideator.predict_study("S1", TRUTH)
    for configuration in ALL:
        record(team.runner, configuration)
    team.referee.grade_study("S1", TRUTH)
    team.admin.hold("The cluster is down")
    checkpoint, listing = team.admin.checkpoint(), facts.summary_rows

    def after_a_write(*arguments):
        team.admin.resume("Written while the report was read")
        team.ideator.propose("Too late")
        return listing(*arguments)

    with monkeypatch.context() as patched:
        patched.setattr(facts, "summary_rows", after_a_write)
        done = cli.json("report")
    path = team.path / "report.html"
    events = int(checkpoint.split(":")[1]) + 1
    checks = {"verified": True, "fault": None, "verified_now": 0, "verified_earlier": events}
    assert done == {"path": str(path), "events": events, "checkpoint": checkpoint, **checks}
    assert "Too late" not in words(path)
    expected = {
        "summary": [
            "0.5 ±0.13 H1 Wider layers 2 runs, typed , adopted",
            "real? Yes It shows a gain of 0.5 ± ",
            "1 lease",
            "verify? Yes",
        ],
        "progress": ["1 adopted 1 rejected 1 failed 1 baseline 1 open", "noise, ±0.02", "X3, failed, no value"],
        "wins": ["H1 Wider layers real +0.5"],
        "leaderboards": ["1 H1 Wider layers 0.5 ±0.13", "adopted H2 Longer warm-up 0.6"],
        "work": ["The project is on hold", "The cluster is down", "H4 Tied weights rival holds L5 for X4"],
        "hypotheses": ["runner attested X2 as rejected as measured", "start to wide", "bytes step 2"],
        "adoption": ["1 accepted, 1 adopted", "I1, merged", frozen.digest],
        "studies": ["90% interval", "a=1 better -3", "b=1 c=1 better"],
        "scorecards": ["runner 3 2 2 33%", "ideator S1 0 8 1.00"],
        "verification": [checkpoint, "rival agent admin experimenter"],
    }
    for section, phrases in expected.items():
        text = words(path, section).replace("Bytes", "bytes")
        assert [phrase for phrase in phrases if phrase not in text] == [], text

    replays, rewound = [], past.rewound
    monkeypatch.setattr(past, "rewound", lambda *arguments: replays.append(1) or rewound(*arguments))
    assert cli.json("report -o past.html --at", before)["checkpoint"] == team.admin.checkpoint(at=before)
    assert len(replays) == 1
    assert [phrase in words("past.html") for phrase in ("as it was at", "on hold", " S1")] == [True, False, False]


def test_a_new_ledger_gets_advice_and_bad_requests_change_nothing(shell, monkeypatch):
    shell("init --ledger book --as solo")
    monkeypatch.setenv("LEDGER_DIR", "book")
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    done = shell.attempt("report --open -o", "my #1.html")
    assert opened == [Path("my #1.html").absolute().as_uri()]
    assert "No browser could be started" in done.err
    assert "ledger objective set" in words("my #1.html")
    for line, code in {
        "-o book/config": "bad_path",
        "-o nowhere/page.html": "bad_path",
        "-o -": "usage",
        "--watch --at 0": "usage",
        "--at 7": "not_found",
    }.items():
        assert shell.error(f"report {line}") == (2, code)
    assert not Path("book/report.html").exists()


@pytest.mark.parametrize("valid", [0, 2])
def test_a_ledger_that_fails_verification_says_so_first(valid, shell, tmp_path):
    forger = Forger(tmp_path / "forged", found=bool(valid))
    if valid:
        forger.event("hold.placed", reason="Signed by its author")
        forger.event("hold.lifted", reason="Forged", signer="stranger")
    else:
        forger.event("hold.placed", reason="Forged")
    done = shell.attempt("report -o page.html --json --ledger", forger.path)
    result = json.loads(done.out)
    assert (done.code, result["verified"], result["events"]) == (0, False, valid)
    assert result["fault"]["code"] == verify(forger.path).fault.code
    assert "fails verification" in done.err
    assert words("page.html").startswith(f"This ledger fails verification at event {valid}")
    assert [phrase for phrase in ("Forged", "rule holds") if phrase in words("page.html")] == []


def test_it_audits_git_and_does_not_trust_the_index(team):
    a_night(team)
    team.must_verify = False
    lost = git(team.path, "hash-object", "--stdin", stdin=b"start to wide\n")
    packs = list(team.path.glob("objects/pack/*.pack"))
    contents = [pack.read_bytes() for pack in packs]
    shutil.rmtree(team.path / "objects/pack")
    for content in contents:
        git(team.path, "unpack-objects", stdin=content)
    (team.path / "objects" / lost[:2] / lost[2:]).unlink()
    with Ledger.open(team.path) as book:
        done = write_report(book)
        assert (done.verified, book.fault) == (False, None)
    assert "Do not rely on what this page says of later ones" in words(done.path)
    assert "missing or damaged" in words(done.path, "hypotheses")


def test_a_remote_is_asked_once_and_what_is_cut_is_named(team, host, monkeypatch):
    with team.admin.batch():
        for number, value in enumerate((0.1, 0.7, 0.8, 0.9), 1):
            measured = runs(value, tree=str(number), attach={"run.log": b"start" + b"line\n" * 9000 + b"end"})
            name = team.admin.propose(f"idea {number}").hypothesis
            team.admin.attest(name, "accepted" if number == 1 else "rejected", "so", metrics=measured)
    for name, most in {"ATTEMPTS": 2, "TRAILS": 2, "ALL_FILE_BYTES": 1000}.items():
        monkeypatch.setattr(limits, name, most)
    fetches, fetch = [], Remote.fetch
    monkeypatch.setattr(Remote, "fetch", lambda *given, **named: fetches.append(1) or fetch(*given, **named))
    path = write_report(team.admin).path
    assert len(fetches) == 1
    assert re.findall(r"X\d", words(path, "attempts")) == ["X4", "X1"]
    assert "Left out: 2 older attempts. See ledger export csv" in words(path, "attempts")
    trails = words(path, "hypotheses")
    assert re.findall(r"H\d(?= idea)", trails) == ["H4", "H1"]
    assert "Left out: 2 older trails" in trails
    assert "Left out, to keep this page small" in trails
    command = re.search(r"line end Only its end is shown. See ledger cat (\d+) (\S+)", trails)
    assert team.admin.attachment(*command.groups()).startswith(b"startline")


def test_charts_take_any_finite_values(team):
    for name, values in {
        "wide": (-1.7e308, 1.7e308, 5e-324),
        "flat": (0.0, 0.0),
        "wild": (5200, 4000, 4100, 4200, 9e9),
    }.items():
        team.admin.set_objective(name, metric=name, direction="minimize")
        statuses = ("kept", "kept", "discarded", "discarded", "discarded")
        rows = [{"line": at + 1, "status": statuses[at], "value": float(value)} for at, value in enumerate(values)]
        team.admin.import_history("log.tsv", rows, objective=name)
    path = write_report(team.admin).path
    assert words(path, "progress").count("1 far worse attempt") == 1
    assert "It shows a gain of 1200 (" in words(path, "summary")
    drawings = re.findall(r"<svg viewBox.*?</svg>", Path(path).read_text(encoding="utf-8"), re.DOTALL)
    assert [drawing.count("<use") for drawing in drawings] == [2, 2, 3, 3, 5, 5]


def test_every_marker_has_a_tooltip_and_every_runs_log_and_option_is_named(team, monkeypatch):
    monkeypatch.setattr("ledger.web.charts._MAX_MARKERS", 50)
    a_log(team.admin, 800, description="same")
    token = team.runner.request_work("experimenter", on=team.idea()).token
    for run in ("first", "second"):
        team.runner.measure(token, runs(0.5, attach={"run.log": f"the {run} run".encode()}))
    path = write_report(team.admin).path
    assert [phrase for phrase in ("the first run", "the second run") if phrase not in words(path, "hypotheses")] == []
    drawing = re.findall(r'class="wide".*?</svg>', Path(path).read_text(encoding="utf-8"), re.DOTALL)[-1]
    assert drawing.count("<use") == drawing.count("<title>") < 800
    assert drawing.count("<title>") + sum(map(int, re.findall(r"and (\d+) more at this spot", drawing))) == 800
    options = [OptionView("H3", [False, True], {}, "H3.1", "Tied weights"), OptionView("lr", [1, 2], {}, None, None)]
    assert with_titles({"H3": True, "lr": 2}, options) == "H3 (Tied weights)=on lr=2"


def test_the_alarm_stays_in_sight(browser, tmp_path):
    forger = Forger(tmp_path / "forged")
    forger.experiment()
    forger.event("hold.placed", reason="Forged", signer="stranger")
    with Ledger.open(forger.path) as book, visiting(browser, write_report(book).path) as page:
        assert page.evaluate("scrollTo(0, 9999), scrollY") > 200
        assert page.locator("#fault").bounding_box()["y"] == 0


def test_watching_notices_a_lease_that_runs_out(team, monkeypatch):
    team.runner.request_work("experimenter", on=team.idea(), ttl="10m")
    reports, pauses = writing.watch_report(team.admin), []
    path = next(reports).path
    assert "runner holds L1" in words(path)
    assert "Progress" not in words(path)  # there is no value to draw
    with freeze_time(ignore=["matplotlib", "numpy"]) as clock:
        monkeypatch.setattr("time.sleep", lambda seconds: pauses.append(clock.tick(timedelta(minutes=4))))
        next(reports)
    assert len(pauses) == 3
    assert "runner holds L1" not in words(path)


def test_hostile_text_stays_text_on_a_phone_in_the_dark(team, browser):
    def text(field):
        return f"{HOSTILE} {'w' * 12}{field}"

    admin, metric = team.admin, "$\\bad{$ \"&'"
    admin.set_config("goal", text("goal"), "so")
    admin.set_objective("odd", metric=metric, direction="maximize", unit=text("unit"))
    patch = f"+{text('patch')}\u202e\n".encode()
    admin.propose(text("title"), objective="odd", expect=text("expect"), detail=text("detail") + "w" * 400, patch=patch)
    urls = [
        "https://example.invalid/a?b=\"'><i>",
        "javascript:alert(1)",
        " https://example.invalid",
        "//example.invalid",
    ]
    measured = Measurement(
        [Sample({metric: 1.0}), Sample(failure=text("failure"))],
        Code(oid("a"), oid("b"), oid("c"), patch),
        environment=HOSTILE,
        attach={"run.log": text("log").encode() + b"\xff"},
        references=dict.fromkeys(urls, "0" * 64),
    )
    admin.attest("H1", "accepted", text("reason"), metrics=measured)
    admin.submit_change_set(admin.start_integration(["H1"]).token, "data:text/html," + text("ref"), text("submitted"))
    rows = [{"line": at, "status": "kept", "value": 1 / at, "description": text("row")} for at in range(1, 111)]
    admin.import_history(HOSTILE, rows, objective="loss")
    admin.create_study({"a": [text("value"), "b"]}, 2, title=text("study"), objective="loss")
    record(admin, {"a": text("value")}, 1.0)
    plan = varying(2, 1, question=text("question"), objective="loss")
    campaign = {"goal": text("campaign"), "objective": "loss", "budget": {"experiments": 1}, "plans": [plan]}
    admin.start_campaign(campaign)
    granted = admin.request_work("experimenter", on=admin.propose("Planned", objective="loss").hypothesis)
    admin.record_plan(granted.token, plan, environment="cpu")
    record_course(admin, granted.token)
    admin.record_trace(granted.token, HOSTILE[:60], [], seconds=1, cause=text("cause"))
    admin.hold(text("hold"))
    path = write_report(admin).path

    with visiting(browser, path, width=375, color_scheme="dark") as page:
        page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
        page.click("#attempt-list-more")
        shown = page.inner_text("body")
        fields = (
            "goal unit title expect detail patch failure log reason ref submitted row study value question campaign"
        )
        assert [field for field in f"{fields} hold".split() if text(field) not in shown] == []
        assert "patch\\u202e" in shown
        assert "supported" in page.inner_text("#plans")
        assert page.title().startswith(HOSTILE[:60])
        assert HOSTILE in page.text_content("figure .kept a title")
        assert [page.locator(tag).count() for tag in ("img", "i", "script", "[style]", "[onerror]")] == [0, 0, 1, 0, 0]
        outward = page.locator("a:not([href^='#'])").evaluate_all("(all) => all.map((a) => a.getAttribute('href'))")
        assert set(outward) == {urls[0]}
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert page.locator("#attempt-list .words").first.bounding_box()["width"] > 300
        assert page.locator(".scroll").evaluate_all("(all) => all.filter((one) => one.scrollWidth > 375).length") == 0

        label = page.locator("figure svg:visible text").first
        assert label.bounding_box()["height"] > 11

        def brightness():
            colours = label.evaluate(
                "(e) => [getComputedStyle(document.body).backgroundColor, getComputedStyle(e).fill]"
            )
            return [int(re.search(r"\d+", colour)[0]) > 128 for colour in colours]

        assert brightness() == [False, True]
        page.emulate_media(color_scheme="light")
        assert brightness() == [True, False]

    # Were escaping ever to fail, the policy would still stop a script.
    Path(path).write_bytes(Path(path).read_bytes().replace(b"<main>", b"<main><script>document.title = 1</script>"))
    with pytest.raises(AssertionError, match="Content Security Policy"), visiting(browser, path) as page:
        title = page.title()
    assert title != "1"


def test_rows_are_filtered_and_sorted_by_keyboard_and_read_without_scripts(team, browser):
    a_night(team)
    a_log(team.admin, 1000)
    team.result(
        team.idea("A long title " + "and so on " * 120 + "incumbent"), "failed", Measurement([Sample(failure="no")])
    )
    path = write_report(team.admin).path
    with visiting(browser, path) as page:
        assert page.inner_text("#attempt-list output") == "20 of 1005"
        assert page.locator("#chart-2 .wide .marks.discarded title").count() == 500
        page.focus("#attempt-list-text")
        page.keyboard.type("IDEA 99 kept")
        assert column(page, "attempt-list", 2) == ["idea 997", "idea 993"]
        page.fill("#attempt-list-text", "incumbent")
        assert "incumbent" not in column(page, "attempt-list", 2)[0]
        page.press("#attempt-list .long summary", "Enter")
        assert column(page, "attempt-list", 2)[0].endswith("so on incumbent")
        page.fill("#attempt-list-text", "")
        page.press("#attempt-list-sort-2", "Enter")
        assert column(page, "attempt-list", 3)[:3] == ["0.5", "0.6", "2.02"]
        page.keyboard.press("Space")
        assert column(page, "attempt-list", 3)[:2] == ["12", "11.99"]
        assert page.get_attribute("#attempt-list th:nth-child(3)", "aria-sort") == "descending"
        page.select_option("#attempt-list-kind", "failed")
        page.press("#attempt-list-more", "Enter")
        assert page.inner_text("#attempt-list output") == "220 of 252 that match, of 1005"
        assert set(column(page, "attempt-list", 5)) == {"failed"}
        page.click("#chart-1 .wide .kept a")
        page.wait_for_selector("#H1[open] pre:has-text('start to wide')")
    with visiting(browser, path, java_script_enabled=False) as page:
        assert page.locator("#attempt-list tbody tr:visible").count() == 1005


def test_an_open_page_follows_the_ledger_and_keeps_the_readers_place(team, browser):
    a_night(team)
    a_log(team.admin, 30)
    team.admin.cancel_lease("L5", "so")
    token = team.rival.request_work("experimenter", on="H4").token
    team.rival.measure(token, runs(0.9, attach={"run.log": b"the first run"}))
    team.admin.atomically(lambda: [team.admin.propose(f"idea {number}") for number in range(5)])
    command = [LEDGER, "report", "--watch", "-o", "live.html", "--ledger", team.path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as watcher:
        try:
            eventually(Path("live.html").exists)
            with visiting(browser, "live.html") as page:
                page.click("#H1 > summary")
                page.fill("#attempt-list-text", "warm")
                page.evaluate("document.getElementById('H1').scrollIntoView()")
                top = page.locator("#H1").bounding_box()["y"]
                with Ledger.open(team.path, key=team.key("admin")) as book, book.batch():
                    book.attest(book.propose("A warm restart").hypothesis, "accepted", "so", metrics=runs(0.4))
                page.wait_for_selector("#attempt-list output:text('2 of 2 that match')")
                assert column(page, "attempt-list") == ["X6", "X2"]
                assert page.locator("#H1").bounding_box()["y"] == pytest.approx(top, abs=2)
                assert page.locator("#H1[open]").count() == 1
                assert page.evaluate("document.activeElement.id") == "attempt-list-text"

                # The open entry stops matching the filter, and newer logs arrive, while the reader types.
                page.select_option("#trail-list-kind", "open")
                page.click("#H4 > summary")
                page.click("#H4 .file summary")
                page.focus("#attempt-list-text")
                for value in range(9):
                    team.rival.measure(token, runs(value, attach={"run.log": b"later"}))
                team.rival.attest(token, "rejected", "so")
                typed = "warm"
                while not page.locator("#H4[data-kind=rejected]").count():
                    page.keyboard.type("x", delay=100)
                    typed += "x"
                assert page.input_value("#attempt-list-text") == typed
                assert page.input_value("#trail-list-kind") == "open"
                assert page.inner_text("#H4[open] .file[open] pre") == "the first run"
        finally:
            watcher.terminate()
