"""Reads a long log quickly, by parsing once all the lines that differ only in their numbers.

Such lines have one *shape*. A name's last value is on the last line of some shape, so only those lines need the parser.
For curves, a shape is parsed with a marker in place of each number, which shows the columns that hold steps and values.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from ledger.lab.metrics.blocks import Block, Floats, Indexes, floats, grouped
from ledger.lab.metrics.found import Found
from ledger.lab.metrics.lines import Line
from ledger.lab.metrics.series import Recording

_BLOCK = 2 << 20
_FEW = 2  # A shape with up to this many lines in a block costs less to parse line by line.
_MAX_SHAPES = 20_000  # No more than this many are remembered.
_FIRST_MARKER, _MAX_NUMBERS = 1000, 9000
_COUNT_LIMIT = 1e15
_MARKER = re.compile("[1-9][0-9]{3}")


def distinct_lines(
    text: str, number: int, parse: Callable[[str], list[Found]], recording: Recording | None
) -> Iterator[Line]:
    """Yield the first and last line of each shape and set of names, and give `recording` the points on all lines."""
    marked: dict[bytes, list[Found]] = {}
    last: dict[tuple[bytes, tuple[str, ...]], Line] = {}
    rows_before = 0
    for data in _blocks(text):
        block, first = Block(data, number, rows_before), list[Line]()
        number, rows_before = block.next_line, rows_before + len(block.places)
        for shape, rows in sorted(block.shapes.items(), key=lambda item: item[1][0]):
            if len(rows) <= _FEW or shape.count(b"0") > _MAX_NUMBERS:
                first += map(block.line, rows)
                continue
            if shape not in marked:
                marked[shape] = parse(_with_markers(block.parts(rows[0])))
            if recording is not None and not all(map(recording.fits_column, marked[shape])):
                first += map(block.line, rows)
                continue
            for named, alike in _by_names(block, rows, marked[shape], shape.count(b"0")):
                if (shape, named) not in last:
                    first.append(block.line(alike[0]))
                last[shape, named] = block.line(alike[-1])
                if recording is not None and marked[shape]:
                    _record(block, alike, marked[shape], recording)
        yield from sorted(first)
        if len(last) > _MAX_SHAPES or len(marked) > _MAX_SHAPES:
            yield from sorted(last.values())
            marked, last = {}, {}
    yield from sorted(last.values())


def _blocks(text: str) -> Iterator[bytes]:
    start, ending = 0, re.compile(r"[\n\r]")
    while start < len(text):
        end = found.end() if (found := ending.search(text, start + _BLOCK)) else len(text)
        yield text[start:end].encode(errors="surrogatepass")
        start = end


def _with_markers(parts: list[str]) -> str:
    return "".join(str(_FIRST_MARKER + at // 2) if at % 2 else part for at, part in enumerate(parts))


def _by_names(
    block: Block, rows: Indexes, marked: list[Found], numbers: int
) -> Iterator[tuple[tuple[str, ...], Indexes]]:
    """Split the rows of a shape by the numbers that are part of its names, as in `top1` and `top5`."""
    markers = {int(marker) for one in marked for marker in _MARKER.findall(f"{one.name} {one.full_name}")}
    columns = sorted(marker - _FIRST_MARKER for marker in markers if marker - _FIRST_MARKER < numbers)
    varying = [cells for at in columns if ((cells := block.cells(rows, at)) != cells[0]).any()]
    groups = [rows]
    if varying:
        joined = np.concatenate(varying, axis=1)
        each = np.unique(joined.view(f"S{joined.shape[1]}").ravel(), return_inverse=True)[1]
        groups = [rows[group] for group in grouped(each)]
    for alike in groups:
        own = block.parts(alike[0])[1::2] if columns else []
        yield tuple(own[at] for at in columns), alike


def _record(block: Block, rows: Indexes, marked: list[Found], recording: Recording) -> None:
    numbers = {str(marker): text for marker, text in enumerate(block.parts(rows[0])[1::2], _FIRST_MARKER)}

    @cache
    def column(marker: float, is_count: bool) -> Floats | None:
        if f"{marker:g}" not in numbers:
            return None
        values = floats(block.cells(rows, int(marker) - _FIRST_MARKER), is_count)
        if is_count:  # The parser takes no such number for a step.
            values[np.signbit(values) | (values >= _COUNT_LIMIT)] = np.nan
        return values

    def unmarked(name: str) -> str:
        return _MARKER.sub(lambda marker: numbers.get(marker[0], marker[0]), name)

    places = block.places[rows]
    for one in marked:
        recording.add_columns(one._replace(name=unmarked(one.name), full_name=unmarked(one.full_name)), places, column)
