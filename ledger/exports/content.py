"""What a format gives, before it is written anywhere."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Content(NamedTuple):
    chunks: Iterable[bytes]
    rows: int  # or events, or evidence sets
    warnings: Sequence[str] = ()
