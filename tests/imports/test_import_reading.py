"""What is read from a log's text, with no ledger."""

import json

import pytest

from ledger import InputError
from ledger.imports.reading import read_log
from ledger.imports.sections import Layout
from ledger.imports.trends import trend
from ledger.imports.vocabulary import status_of

HEADER = "commit\tloss\tmemory_gb\tstatus\tdescription\n"
CLEAN = (
    HEADER + "aaaaaa1\t0.9979\t44.0\tkeep\tbaseline\n"
    "aaaaaa2\t0.9932\t44.2\tkeep\traise the rate\n"
    "aaaaaa3\t1.005\t44.0\tdiscard\tuse GeLU\n"
    "aaaaaa4\t0.000000\t0.0\tcrash\tdouble the width\n"
)
EXPECTED = [
    ("kept", 0.9979, "aaaaaa1", "baseline"),
    ("kept", 0.9932, "aaaaaa2", "raise the rate"),
    ("discarded", 1.005, "aaaaaa3", "use GeLU"),
    ("failed", None, "aaaaaa4", "double the width"),
]


def read(text, known=(), **layout):
    return read_log(text.encode(), Layout(**layout), known)


def rows(text, **layout):
    (series,) = read(text, **layout).series
    return series.rows


def values(text, **layout):
    return [row.value for row in rows(text, **layout)]


def column(*cells):
    return "loss\tstatus\n" + "".join(f"{cell}\tkeep\n" for cell in cells)


def refusal(text, **layout):
    with pytest.raises(InputError) as caught:
        read(text, **layout)
    return caught.value


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


def json_lines(*objects):
    return "".join(json.dumps(one) + "\n" for one in objects)


SAVED_AGAIN = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "commas": CLEAN.replace("\t", ","),
    "decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "spaces": CLEAN.replace("\t", "   "),
    "quoted": each_line(lambda line: '"' + line.replace("\t", '", "') + '"'),
    "markdown": each_line(lambda line: "| " + line.replace("\t", " | ") + " |").replace("\n", "\n|---|:-:|\n", 1),
    "upper case": CLEAN.replace(HEADER, HEADER.upper()).replace("keep", "KEEP"),
    "reordered": each_line(lambda line: "\t".join(line.split("\t")[place] for place in (4, 3, 2, 1, 0))),
    "empty columns": each_line(lambda line: f"\t{line}\t\t"),
    "title and prose": f"Night run, March\n\n{CLEAN}\nSo far, so good, we think, and, at last, done\n".replace(
        "\t", ","
    ),
    "commented header": "# " + CLEAN,
    "header twice": CLEAN.replace("aaaaaa3", HEADER + "aaaaaa3"),
    "units": CLEAN.replace(HEADER, HEADER + "\t-\tGB\t\t\n"),
    "full width": CLEAN.replace("0.9979", "０．９９７９").replace("keep", "ｋｅｅｐ"),
    "total": CLEAN + "Total\t2.9961\t132.2\t\t\n",
}


@pytest.mark.parametrize("form", SAVED_AGAIN)
def test_every_form_of_a_table_gives_the_same_rows(form):
    assert [(row.status, row.value, row.commit, row.description) for row in rows(SAVED_AGAIN[form])] == EXPECTED


def test_other_columns_and_the_status_word_are_kept():
    first, *_, crash = rows(CLEAN)
    assert first.columns == {"memory_gb": "44.0", "status": "keep"}
    assert crash.columns == {"loss": "0.000000", "memory_gb": "0.0", "status": "crash"}
    assert read(CLEAN).warnings == []


def test_skipped_and_unreadable_lines_are_reported():
    log = read(f"Title\n# one\n{CLEAN}\n# two\naaaaaa5\t~0.9\t1\tkeep\tx\nThe end\n")
    assert [row.line for row in log.series[0].rows] == [4, 5, 6, 7, 10]
    assert [warning.partition(":")[0] for warning in log.warnings] == ["line 1", "lines 2, 9", "line 10", "line 11"]


def test_a_commit_of_control_characters_is_none():
    assert [row.commit for row in rows(f"{HEADER}\x02\x02\t0.9\t1\tkeep\tx\n")] == [None]


def test_a_stray_quote_swallows_no_rows():
    text = CLEAN.replace("baseline", '"baseline').replace("GeLU", 'GeLU"')
    assert values(text) == [0.9979, 0.9932, 1.005, None]


def test_quoted_and_unquoted_separators_stay_in_the_description():
    found = rows('loss,description,status\n0.5,"two,\nlines",keep\n0.4,wider, deeper,keep\n')
    assert [(row.line, row.value, row.description) for row in found] == [
        (2, 0.5, "two,\nlines"),
        (4, 0.4, "wider,deeper"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "aaaaaa1\t44.0\tkeep\tthe loss is missing\n",
        "status,loss,description\nkeep,0,98,split at its decimal comma\n",
        "loss,description,status\n1,234,split at its thousands,keep\n",
    ],
)
def test_shifted_cells_are_no_measurement(text):
    assert values(text, metric="loss") == [None]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0,98", "1,002"], [0.98, 1.002]),
        (["987.5", "1,234"], [987.5, 1234]),
        (["987,5", "1.234"], [987.5, 1234]),
        (["1,234.5", "1.234,5", "1 234,5", "1'234.5"], [1234.5] * 4),
        (["1e-3", "−2", "+.5", "0.9 ± 0.1"], [0.001, -2, 0.5, 0.9]),
        (["85%", "90 %"], [85, 90]),
        (["1.2 s", "900 ms", "3"], [None, None, 3]),
        (["120ms", "1.2s", "110ms", "100ms"], [120, None, 110, 100]),
        (["1.2s", "900ms"], [None, None]),
        (["1.5k", "2k"], [None, None]),
        (["nan", "inf", "1e999", "0.1-0.2", "<5", "8/8", "1.2.3", "10²", "N/A", ""], [None] * 10),
    ],
)
def test_numbers_are_read_rightly_or_not_at_all(cells, expected):
    assert values(column(*cells), metric="loss") == expected


@pytest.mark.parametrize("cells", [["1,234", "1,100"], ["0.998", "1,002"]])
def test_an_ambiguous_comma_needs_the_flag(cells):
    assert "--decimal" in refusal(column(*cells)).hint


def test_a_list_in_another_column_makes_no_thousands():
    assert "--decimal" in refusal("loss\tlayers\n1.234\t4,8\n", metric="loss").hint
    assert values("loss\tlayers\trate\n1.234\t4,8\t0.1\n", metric="loss") == [1.234]


def test_the_decimal_flag_settles_it():
    assert values(column("1,234"), decimal="point") == [1234]
    assert values(column("1,234"), decimal="comma") == [1.234]


def test_a_placeholder_is_no_measurement_but_a_real_zero_is():
    assert values(CLEAN + "aaaaaa5\t999\t0\tdiscard\tx\naaaaaa6\t0\t0\tkeep\tOOM, kept the harness\n")[4:] == [None] * 2
    assert values(column("10", "9", "8", "0")) == [10, 9, 8, 0]


@pytest.mark.parametrize(
    ("word", "name", "expected"),
    [
        ("Keep (marginal)", "status", "kept"),
        ("keep (reverted)", "status", "unknown"),
        ("keep: same loss, less code", "status", "kept"),
        ("keep - fixes the OOM", "status", "kept"),
        ("keep, if it holds", "status", "unknown"),
        ("keep (crashed)", "status", "unknown"),
        ("yes (barely)", "kept", "kept"),
        ("discard (better, but too slow)", "status", "discarded"),
        ("baseline (second run)", "status", "baseline"),
        ("crash (segfault in the kernel)", "status", "failed"),
        ("crash (CUDA out of memory?)", "status", "failed"),
        ("crashed in the first step", "status", "failed"),
        ("segfault", "status", "failed"),
        ("build_broken", "status", "failed"),
        ("keep?", "status", "unknown"),
        ("do not keep", "status", "unknown"),
        ("ok", "status", "unknown"),
        ("yes", "status", "unknown"),
        ("yes", "kept", "kept"),
        ("FALSE", "kept", "discarded"),
        ("REVERT", "verdict", "discarded"),
        ("checks_failed", "status", "failed"),
        ("BASELINE", "verdict", "baseline"),
    ],
)
def test_status_words(word, name, expected):
    assert status_of(word, name) == expected


def test_a_crash_in_one_status_column_beats_a_no_in_another():
    found = rows("loss,status,kept\n0.5,ok,yes\n0,crash,no\n0.6,ok,no\n")
    assert [row.status for row in found] == ["kept", "failed", "discarded"]


def test_a_file_with_no_header_needs_its_columns_named():
    bare = CLEAN.removeprefix(HEADER)
    assert "--columns" in refusal(bare).hint
    assert values(bare, header=HEADER.split()) == [0.9979, 0.9932, 1.005, None]


def test_several_numbers_are_ambiguous_unless_an_objective_measures_one():
    text = "run,speed,quality,status\n1,70,0.9,keep\n2,80,0.8,keep\n"
    assert "speed, quality." in refusal(text).message
    assert values(text, known=["Quality"]) == [0.9, 0.8]


def test_a_new_header_starts_a_segment():
    text = CLEAN + "commit\tsteps\tloss\tstatus\tdescription\naaaaaa5\t900\t0.98\tkeep\tlonger\n"
    assert [(row.segment, row.value) for row in rows(text, metric="loss")[-2:]] == [(0, None), (1, 0.98)]


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ("5 keep, 4 keep, 6 discard", "minimize"),
        ("5 baseline, 6 keep, 7 keep", "maximize"),
        ("5 keep, 4 keep", None),
        ("5 keep, 4 discard, 3 discard", None),
        ("5 keep, 4 keep, 6 keep, 3 keep", None),
    ],
)
def test_the_direction_is_inferred_only_where_it_is_plain(history, expected):
    text = "loss,status\n" + history.replace(", ", "\n").replace(" ", ",") + "\n"
    assert trend(rows(text)).direction == expected


def test_a_stated_direction_is_about_the_logs_own_metric():
    text = "# metric_direction: higher_is_better\nmetric\tseconds\tstatus\n1\t2\tkeep\n"
    assert read(text).series[0].stated == {"maximize"}
    assert read(text, metric="seconds").series[0].stated == set()


def test_json_lines_are_grouped_by_metric():
    text = json_lines(
        {"type": "config", "metricName": "µs", "bestDirection": "lower"},
        {"metric": 30, "metrics": {"allocs": 7}, "status": "keep", "description": "half \ud83d"},
        {"type": "config", "metric_name": "f1", "direction": "higher"},
        {"type": "result", "metric": 0.5, "status": "checks_failed"},
        {"type": "hook", "stage": "after"},
        {"type": "config", "metricName": "µs", "bestDirection": "lower"},
        {"metric": 20, "status": "keep"},
    )
    log = read(text + '{"metric": 1')
    assert [(one.metric, one.stated, [(row.segment, row.value) for row in one.rows]) for one in log.series] == [
        ("µs", {"minimize"}, [(0, 30), (2, 20)]),
        ("f1", {"maximize"}, [(1, None)]),
    ]
    assert log.series[0].rows[0].description == "half ?"
    assert [warning.partition(":")[0] for warning in log.warnings] == ["line 5", "line 8"]
    assert values(text, metric="allocs") == [7]


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (CLEAN.encode("utf-16"), "bad_encoding"),
        (CLEAN.encode() + b"caf\xe9\n", "bad_encoding"),
        (b"", "no_header"),
        (b'[\n{"metric": 1}]', "no_table"),
        (b"\n" * 60_000, "log_too_large"),
    ],
    ids=["UTF-16", "Latin-1", "empty", "array", "long"],
)
def test_what_is_no_log_is_refused(content, code):
    with pytest.raises(InputError) as caught:
        read_log(content, Layout())
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("999.999,discard,crashed", None),
        ("1e9,discard,OOM", None),
        ("3.4e38,discard,x", None),
        ("100,discard,crashed", None),
        ("0.000000,discard,shape error", None),
        ("0,discard (ran out of memory),x", None),
        ("0,kaput,x", None),
        ("0.69,discard,OOM at first", 0.69),
        ("100,discard,x", 100),
        ("0,keep,fix the last error", 0),
    ],
)
def test_placeholders_under_other_statuses(row, expected):
    text = f"acc,status,description\n0.41,keep,a\n0.62,keep,b\n0.71,keep,c\n{row}\n"
    assert values(text) == [0.41, 0.62, 0.71, expected]


def test_a_mapped_word_may_carry_a_remark():
    assert rows("loss,status\n1,ok (barely)\n", statuses={"ok": "kept"})[0].status == "kept"


@pytest.mark.parametrize(
    ("name", "cells", "last", "lines"),
    [
        ("iteration", "10 9 8", "x", [4, 3, 2]),
        ("date", "2026-03-02 2026-03-02 2026-03-01", "x", [4, 3, 2]),
        ("ts", "1770000300 1770000200 1770000100", "x", [4, 3, 2]),
        ("agent", "a b c", "baseline", [4, 3, 2]),
        ("iteration", "1 2 3", "baseline", [2, 3, 4]),
        ("seed", "3 2 1", "x", [2, 3, 4]),
    ],
)
def test_rows_come_oldest_first(name, cells, last, lines):
    text = "{},loss,status,description\n{},0.97,keep,c\n{},0.98,keep,b\n{},0.99,keep,{}\n"
    found = rows(text.format(name, *cells.split(), last))
    assert [row.line for row in found] == lines
    assert trend(found).direction == ("minimize" if lines[0] == 4 else "maximize")


@pytest.mark.parametrize("metric", [None, "loss", "results.loss"])
def test_nested_results_are_columns(metric):
    text = json_lines({"params": {"lr": 0.1}, "results": {"loss": 0.9}, "status": "keep"})
    assert values(text, metric=metric) == [0.9]


def test_only_numbers_are_offered_as_the_metric():
    text = json_lines({"eval": {"val": {"loss": 0.9}, "f1": 0.5}, "host": {"name": "a"}, "status": "keep"})
    assert refusal(text).message.endswith(": eval.val.loss, eval.f1.")
    assert refusal(text, metric="lost").hint.endswith(": eval.val.loss, eval.f1")
    assert values(text, metric="loss") == [0.9]
    assert refusal(json_lines({"host": "a", "status": "keep"})).message == "No column holds numbers."


@pytest.mark.parametrize("names", ["val_bpb,delta_bpb", "bpbChange,val_bpb", "val_bpb,Δbpb"])
def test_a_change_in_the_metric_is_not_the_metric(names):
    assert read(f"{names},status\n1,2,keep\n").series[0].metric == "val_bpb"


@pytest.mark.parametrize(
    "table",
    [
        "commit,loss,status,description\naaaaaa1,0.9,keep,max pool\n",
        "description,loss,status\nbest of both,0.9,keep\n",
        "status,loss,description\nkeep,0.9,x\n",
    ],
)
@pytest.mark.parametrize("summary", ["Best,0.9,,", "Kept,3", "Discarded,0", "Crashes:,2", "Total runs,3"])
def test_a_trailing_summary_is_no_row(table, summary):
    log = read(f"{table}{summary}\n", metric="loss")
    assert [row.line for row in log.series[0].rows] == [2]
    assert log.warnings[0].startswith("line 3: skipped")


def test_prose_that_fits_the_columns_is_no_row():
    assert len(rows(CLEAN + "Best so far: run 2\t0.9932\t44\tkeep\tmore tomorrow\n")) == 4


@pytest.mark.parametrize(
    ("status", "description", "segments"),
    [
        ("baseline", "twice the input", [0, 0, 1, 1]),
        ("keep", "New baseline, on the full set", [0, 0, 1, 1]),
        ("keep", "baseline: twice the input", [0, 0, 1, 1]),
        ("baseline", "rerun the baseline", [0, 0, 0, 0]),
        ("baseline", "baseline with seed 2", [0, 0, 0, 0]),
        ("keep", "baseline plus dropout", [0, 0, 0, 0]),
    ],
)
def test_a_new_baseline_starts_a_segment(status, description, segments):
    log = read(f"ms\tstatus\tdescription\n9\tbaseline\ta\n8\tkeep\tb\n30\t{status}\t{description}\n25\tkeep\tc\n")
    assert [row.segment for row in log.series[0].rows] == segments


def test_baselines_in_a_row_share_a_segment_and_a_later_table_gets_its_own():
    first = "ms,status\n9,baseline\n10,baseline\n8,keep\n30,baseline\n31,baseline\n"
    assert [row.segment for row in read(first + "ms,status,n\n7,keep,1\n").series[0].rows] == [0, 0, 0, 1, 1, 2]


@pytest.mark.parametrize("escaped", [[2], [1, 2, 3, 4], [0], [0, 1, 2, 3, 4]])
def test_tabs_written_as_backslash_t_count_as_tabs(escaped):
    lines = CLEAN.replace("the rate", r"\theta").splitlines(keepends=True)
    log = read("".join(line.replace("\t", r"\t") if at in escaped else line for at, line in enumerate(lines)))
    assert log == read("".join(lines))
    assert log.series[0].rows[1].description == r"raise \theta"


def test_a_backslash_t_in_a_csv_stays_text():
    log = read("loss,status,description\n" + r"0.5,keep,C:\temp\test\two" + "\n")
    assert log.series[0].rows[0].description == r"C:\temp\test\two"


def test_warnings_stay_short_however_many_lines_they_are_about():
    rows = (f"~{n}\tkeep\tidea\n0.5\tmaybe{n}\tidea\n# note\nit's prose number {n} {'x' * n}\n" for n in range(500))
    warnings = read("loss\tstatus\tdescription\n" + "".join(rows)).warnings
    assert len(warnings) == 13
    assert max(map(len, warnings)) < 220
    assert "lines 4, 8, 12, 16, 20, 24, 28, 32 and 492 more: skipped as a comment" in warnings
