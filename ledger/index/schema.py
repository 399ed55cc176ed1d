"""The index's tables, indexes and triggers, and the version that identifies them."""

from functools import partial

from ledger.index.connection import Connection

VERSION = 21  # Raise it with any change to a table, a record or a model: older indexes are then rebuilt.
_TABLES = {
    "position": "TABLE position (head TEXT, tree TEXT)",
    "records": "TABLE records (kind, id, status, body, crc, PRIMARY KEY (kind, id)) WITHOUT ROWID",
    "events": "TABLE events (seq INTEGER PRIMARY KEY, id, time, actor, type, body, data, crc, shown)",
    "mentions": "TABLE mentions (subject, seq, PRIMARY KEY (subject, seq)) WITHOUT ROWID",
    "texts": "TABLE texts (id INTEGER PRIMARY KEY, seq, subject, text)",
    "search": "VIRTUAL TABLE search USING fts5 (text, content=texts, content_rowid=id, tokenize='porter unicode61')",
    "work": """TABLE work (hypothesis, subject, role, objective, urgency, priority, since, spent,
               PRIMARY KEY (hypothesis, subject)) WITHOUT ROWID""",
    "boards": """TABLE boards (id INTEGER PRIMARY KEY, objective, metric, direction, fingerprint, environment,
                 method, imported, objective_revision, seq, planned)""",
    "samples": """TABLE samples (board, code, counted, value, seed, experiment, side, seq, batch, against,
                  example_error, seconds)""",
    "standings": """TABLE standings (board, owner, code, score, ranked, standing, seq, title, undermined,
                    PRIMARY KEY (owner, board, code)) WITHOUT ROWID""",
    "lineage": "TABLE lineage (tree, base, experiment, PRIMARY KEY (tree, experiment)) WITHOUT ROWID",
    "inclusions": "TABLE inclusions (included, tree, PRIMARY KEY (included, tree)) WITHOUT ROWID",
    "reruns": "TABLE reruns (original, tree, base, PRIMARY KEY (original, tree, base)) WITHOUT ROWID",
    "undermined": "TABLE undermined (tree PRIMARY KEY, retracted) WITHOUT ROWID",
    "acceptances": "TABLE acceptances (objective, number, PRIMARY KEY (objective, number)) WITHOUT ROWID",
    "retractions": "TABLE retractions (seq, row, PRIMARY KEY (seq, row)) WITHOUT ROWID",
    "disputes": "TABLE disputes (revision PRIMARY KEY, seq) WITHOUT ROWID",
    "redacted_files": "TABLE redacted_files (seq, name, size, sha256, redaction, PRIMARY KEY (seq, name))",
    "redacted_texts": "TABLE redacted_texts (seq INTEGER PRIMARY KEY, redaction)",
    "attempts": """TABLE attempts (id TEXT UNIQUE, kind, seq, actor, state, title, code TEXT, place, line, proposed,
                   title_key, objective, metric, direction)""",
    "cells": """TABLE cells (name TEXT, attempt TEXT, code TEXT, value, count,
                PRIMARY KEY (name, attempt, code)) WITHOUT ROWID""",
    "record_counts": "TABLE record_counts (kind, status, count, PRIMARY KEY (kind, status)) WITHOUT ROWID",
    "state_counts": "TABLE state_counts (state PRIMARY KEY, count) WITHOUT ROWID",
    "work_counts": """TABLE work_counts (role, objective, spent, count,
                      PRIMARY KEY (role, objective, spent)) WITHOUT ROWID""",
    "undo": f"TABLE undo (id INTEGER PRIMARY KEY, name, existed, {', '.join(f'c{number}' for number in range(16))})",
}
# The counts follow the tables that they count, and `undo_log` deals with the search itself.
LOGGED_TABLES = [name for name in _TABLES if name not in ("position", "search", "undo") and "_counts" not in name]
_INDEXES = (
    "records_by_status ON records (kind, status) WHERE status IS NOT NULL",
    "work_in_order ON work (role, urgency DESC, priority DESC, since, objective, spent)",
    "verdicts ON events (seq) WHERE type IN ('attestation.made', 'history.imported')",
    "attempts_by_state ON attempts (kind, state)",
    "attempts_by_objective ON attempts (objective)",
    "attempts_by_line ON attempts (line) WHERE line IS NOT NULL",
    "texts_by_event ON texts (seq)",
    "work_tried ON work (role, spent) WHERE spent > 0",
    "lineage_by_base ON lineage (base)",
    "inclusions_by_tree ON inclusions (tree)",
    "boards_by_objective ON boards (objective, environment)",
    "samples_by_code ON samples (board, code, seq)",
    "samples_in_order ON samples (board, seq)",
    "samples_by_experiment ON samples (experiment)",
    "standings_by_code ON standings (board, code)",
    "standings_in_order ON standings (board, ranked, score, seq)",
    "sound_standings ON standings (board, score, seq) WHERE ranked = 1 AND undermined = 0",
)
# Before SQLite 3.35, ON CONFLICT has to name its columns. RHEL 9 has 3.34.
_COUNT = "INSERT INTO {0} VALUES ({2}, {3}) ON CONFLICT ({1}) DO UPDATE SET count = count + {3};".format
_COUNT_RECORD = partial(_COUNT, "record_counts", "kind, status")
_COUNT_WORK = partial(_COUNT, "work_counts", "role, objective, spent")
_COUNT_STATE = partial(_COUNT, "state_counts", "state")
_TRIGGERS = (
    f"""experiment_added AFTER INSERT ON attempts WHEN new.kind = 'experiment'
        BEGIN {_COUNT_STATE("new.state", 1)} END""",
    f"""experiment_changed AFTER UPDATE ON attempts WHEN new.kind = 'experiment' AND new.state != old.state
        BEGIN {_COUNT_STATE("old.state", -1)} {_COUNT_STATE("new.state", 1)} END""",
    f"""record_added AFTER INSERT ON records WHEN new.status IS NOT NULL
        BEGIN {_COUNT_RECORD("new.kind, new.status", 1)} END""",
    f"""record_changed AFTER UPDATE ON records WHEN new.status != old.status
        BEGIN {_COUNT_RECORD("old.kind, old.status", -1)} {_COUNT_RECORD("new.kind, new.status", 1)} END""",
    f"""experiment_removed AFTER DELETE ON attempts WHEN old.kind = 'experiment'
        BEGIN {_COUNT_STATE("old.state", -1)} END""",
    f"""record_removed AFTER DELETE ON records WHEN old.status IS NOT NULL
        BEGIN {_COUNT_RECORD("old.kind, old.status", -1)} END""",
    f"work_added AFTER INSERT ON work BEGIN {_COUNT_WORK('new.role, new.objective, new.spent', 1)} END",
    f"work_removed AFTER DELETE ON work BEGIN {_COUNT_WORK('old.role, old.objective, old.spent', -1)} END",
)


def create(connection: Connection) -> None:
    for kind, definitions in (("", _TABLES.values()), ("INDEX", _INDEXES), ("TRIGGER", _TRIGGERS)):
        for definition in definitions:
            connection.execute(f"CREATE {kind} {definition}")
    connection.execute(f"PRAGMA user_version = {VERSION}")


def delete_rows(connection: Connection) -> None:
    connection.execute("INSERT INTO search (search) VALUES ('delete-all')")
    for table in _TABLES:  # The tables of counts come last, because triggers write to them.
        if table != "search":
            connection.execute(f"DELETE FROM {table}")
