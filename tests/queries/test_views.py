import math
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from ledger import InputError, Measurement, Sample, to_json
from ledger.stats.intervals import t_quantile
from tests.support.team import runs


def test_a_row_is_the_mean_of_all_that_counts(team):
    name = team.idea()
    team.result(name, measured=runs(0.1, 0.5, tree="a", base_values=[1.0, 1.2]))
    team.result(name, measured=runs(0.6, tree="a"), by="rival")
    team.result(name, "inconclusive", measured=runs(9, tree="a"))
    team.runner.retract(team.result(name, measured=runs(0.001, tree="a")).experiment, "typo")
    team.result(name, measured=runs(0.002, tree="a"), automatic=True)
    (row,) = team.rows()
    assert (row.value, row.n, row.gain) == (pytest.approx(0.4), 3, pytest.approx(0.7))
    assert row.interval == pytest.approx((0.4 - 0.65724, 0.4 + 0.65724), abs=1e-4)
    assert (row.reproduced_by, [flag.code for flag in row.flags]) == (("rival",), ["unresolved"])


def test_proposing_the_same_code_again_cannot_fish_for_a_lucky_row(team):
    team.result(team.idea(), "rejected", measured=runs(0.9, tree="a"))
    team.result(team.idea(), measured=runs(0.1, tree="a"))
    team.result(team.idea(), measured=runs(0.3, tree="b"))
    assert [(row.hypothesis, row.value, row.n) for row in team.rows()] == [("H3", 0.3, 1), ("H2", 0.5, 2)]


def test_a_repeat_of_both_seed_and_value_counts_once(team):
    samples = [Sample({"loss": value}, seed=seed) for seed, value in [(1, 0.2), (1, 0.2), (2, 0.2), (1, 0.5)]]
    team.result(team.idea(), measured=Measurement(samples))
    assert [(row.value, row.n) for row in team.rows()] == [(pytest.approx(0.3), 3)]


def test_boards_keep_unlike_measurements_apart(team):
    team.result(team.idea(), measured=runs(0.5, environment="h100"))
    team.result(team.idea(), measured=runs(0.6, environment="laptop"))
    team.result(team.idea(), measured=runs(0.7, environment="laptop", fingerprint="f" * 64))
    team.admin.set_objective("loss", target=0.1)
    team.result(team.idea(), measured=runs(0.4, environment="laptop"))
    team.admin.set_objective("loss", command="python other.py")
    team.result(team.idea(), measured=runs(0.3, environment="laptop"))
    boards = team.admin.leaderboard("loss").boards
    assert [[row.hypothesis for row in board.rows] for board in boards] == [["H5"], ["H4", "H2"], ["H3"], ["H1"]]


@pytest.mark.parametrize(("direction", "order", "gain"), [("minimize", [-1, 2], 4), ("maximize", [10, 2], 7)])
def test_direction_orders_rows_and_signs_the_gain(team, direction, order, gain):
    team.admin.set_objective("loss", direction=direction)
    team.runner.record_baseline({"loss": 3})
    for value in (2, 10, -1):
        team.result(team.idea(), measured={"loss": value})
    rows = team.rows(limit=2)
    assert ([row.value for row in rows], rows[0].gain) == (order, gain)


def test_only_accepted_results_rank_unless_all_are_asked_for(team):
    team.runner.record_baseline(runs(1.0, tree="start"))
    team.result(team.idea(), measured=runs(0.8, tree="a"))
    team.runner.record_baseline(runs(0.0, tree="a"))
    team.result(team.idea(), "rejected", measured=runs(0.7, tree="b"))
    rows = [{"line": 2, "status": "kept", "value": 0.1, "description": "muon"}, {"line": 3, "status": "failed"}]
    team.runner.import_history("results.tsv", rows)
    assert [(row.hypothesis, row.value, row.gain) for row in team.rows()] == [("H1", 0.8, pytest.approx(0.2))]
    assert [row.standing for row in team.rows(everything=True)] == [
        "baseline",
        "rejected",
        "accepted",
        "baseline",
        "kept",
    ]
    assert [hit.type for hit in team.admin.search("muon").results] == ["history.imported"]


def test_huge_values_stay_finite(team):
    team.result(team.idea(), measured=runs(1.7e308, 1.7e308, -1.7e308, base_values=[-1.7e308, -1.7e308]))
    (row,) = team.rows()
    assert (math.isfinite(row.value), row.interval, row.gain) == (True, None, None)


@pytest.mark.parametrize(("degrees", "quantile"), [(1, 12.706), (2, 4.303), (5, 2.571), (30, 2.042), (1000, 1.962)])
def test_t_quantiles_match_the_tables(degrees, quantile):
    assert t_quantile(0.975, degrees) == pytest.approx(quantile, abs=5e-4)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("memory", ["X1"]),
        ("OUT OF MEM", ["X1"]),
        ("layer", ["H1"]),
        ("学习率", ["H2"]),
        ('"wider" AND (', []),
        ("NEAR(a b) OR * -x: ^", []),
        ("'; DROP TABLE events; --", []),
        ("%", []),
        ("=>", ["H2"]),
    ],
)
def test_search_covers_failures_and_takes_text_as_text(team, text, found):
    team.runner.attest(team.idea("Wider layers"), "failed", "Ran out of memory")
    team.idea("降低学习率 => 更稳定")
    assert [hit.subject for hit in team.admin.search(text).results] == found


def test_why_tells_who_decided_what_and_on_which_evidence(gated):
    gated.result(gated.idea(), measured=runs(0.5, 0.7, base_values=[0.9]))
    gated.referee.review_result("X1", "override", "The split leaked")
    why = gated.admin.why("H1")
    assert why.summary == [
        'H1, "Halve the batch size", stands rejected, on X1.',
        "X1: runner measured loss 0.6 in 2 runs (typed) against 0.9 in 1 run of its base, a gain of 0.3 ± 2.2 "
        "(33.3%), and attested it accepted; referee made it rejected.",
    ]
    assert [event.actor for event in why.events] == ["ideator", "screener", "runner", "runner", "runner", "referee"]
    assert (why.events[-1].summary, why.events[-1].reason) == (
        "referee overrode X1, making it rejected",
        "The split leaked",
    )
    assert gated.admin.why("x1").events == why.events


def test_a_results_files_stay_its_own_once_it_is_integrated(team):
    team.result(team.idea(), measured=runs(0.5, tree="alone", attach={"run.log": b"its own"}))
    files = {"run.log": b"together", "base.log": b"their base", "pull-request.md": b"body"}
    frozen = team.integrator.start_integration("H1")
    team.integrator.submit_change_set(frozen.token, "PR 1", "fits", metrics=runs(0.4, tree="all", attach=files))
    read = team.admin.attachment
    for name in ("X1", "H1", "H1.1"):
        assert (read(name, "change.patch"), read(name, "run.log")) == (b"start to alone\n", b"its own")
        with pytest.raises(InputError, match="has no file"):
            read(name, "base.log")
    assert (read("I1", "change.patch"), read("X1", "pull-request.md")) == (b"start to all\n", b"body")


def test_log_filters(team):
    team.result(team.idea())
    team.idea()
    types = [event.type for event in team.admin.log("H1", actor="runner").events]
    assert types == ["lease.granted", "measurement.recorded", "attestation.made"]
    assert [event.data["hypothesis"] for event in team.admin.log(event_type="hypothesis", limit=1).events] == ["H2"]


def test_show_finds_each_kind_of_thing(team):
    done = team.result(team.idea())
    names = ["H1", "H1.1", "X1", "L1", "loss", "runner", str(done.seq), done.event[:10]]
    kinds = [type(team.admin.show(name)).__name__.removesuffix("View") for name in names]
    assert kinds == ["Hypothesis", "Hypothesis", "Experiment", "Lease", "Objective", "Actor", "Event", "Event"]
    for name in ("H2", "H1.2", "999", "nobody", "", "\udcff"):
        with pytest.raises(InputError):
            team.admin.show(name)


def test_every_view_at_a_seq_is_what_it_was_then(team):
    def views(**at):
        book = team.admin
        about = [book.show("H1", **at), book.why("H1", **at), book.evidence("I1", **at), book.search("batch", **at)]
        lists = [book.status, book.leaderboard, book.work_list, book.log, book.actors, book.objectives, book.config]
        return to_json([*about, *(view(**at) for view in lists), book.checkpoint(**at)])

    team.result(team.idea())
    seq = team.integrator.start_integration("H1").seq
    then = views()
    team.admin.retract("X1", "leak")
    team.admin.revoke_actor("runner", "leak", compromised_since=0)
    team.idea("Another batch idea")
    assert views() != then
    assert views(at=seq) == then


def test_a_view_at_a_time_judges_expiry_by_that_time(team):
    start = (datetime.now(UTC) + timedelta(hours=1)).replace(microsecond=0)
    with freeze_time(start) as clock:
        team.runner.request_work("experimenter", on=team.idea(), ttl="10m")
        clock.tick(timedelta(hours=2))
        team.idea()
    moments = [start - timedelta(seconds=1), start, start + timedelta(minutes=10)]
    spellings = [moments[0], moments[1].strftime("%Y-%m-%d %H:%M:%S"), moments[2].isoformat()]
    statuses = [team.admin.status(at=at) for at in spellings]
    assert [(len(one.leases), one.work["experimenter"]) for one in statuses] == [(0, 0), (1, 0), (0, 1)]
    for at in ("1999-01-01", "yesterday", "03/08/2026", -1, 10**6):
        with pytest.raises(InputError):
            team.admin.status(at=at)
