"""Harnesses for the project's own parsers. Each has `seeds()`, and a `check(data)` that says if it was accepted."""

HARNESSES = (
    "events",
    "signatures",
    "keys",
    "trees",
    "metrics",
    "imports",
    "secrets",
    "options",
    "outputs",
    "histories",
    "rules",
)
