"""Heavy libraries are optional, and a missing one is named with the way to get it."""

from collections.abc import Iterator
from contextlib import contextmanager

from ledger.errors import InputError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Goes around the imports of an extra's libraries."""
    try:
        yield
    except ModuleNotFoundError as error:
        hint = f'In a clone of research-ledger, run: pip install ".[{extra}]"'
        raise InputError("extra_missing", f"This needs {error.name}, which is not installed.", hint) from None
