"""A block of a log's lines as arrays, from which each line's shape and each column of numbers is read at once."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ledger.lab.metrics.lines import PLACES_IN_LINE, REDRAWS, Line

Indexes = NDArray[np.intp]
Floats = NDArray[np.float64]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

_SLICE = 64 << 10  # The masks of this many bytes fit in the processor's cache.
_MARGIN = 32  # A byte's meaning depends on none further away than this, and no number that is read is longer.
_PADDING = b"\n" * _MARGIN
_EXACT_DIGITS = 15
_PLAIN_NUMBER = re.compile(rb"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_NEWLINE, _SPACE, _ZERO, _POINT, _COMMA, _MINUS = b"\n 0.,-"


class Block:
    """Some whole lines, with the places of their numbers. A row is a line, or what is drawn over one."""

    def __init__(self, data: bytes, first_line: int, first_row: int) -> None:
        self._data = printed = _PADDING + data + b"\n" + _PADDING
        for redraw in REDRAWS.encode():
            self._data = self._data.replace(bytes([redraw]), b"\n")
        every = np.frombuffer(self._data, np.uint8)
        edges, breaks, outlines = [], [np.array([_MARGIN - 1])], []
        for start in range(_MARGIN, len(every) - _MARGIN, _SLICE):
            piece = every[start - _MARGIN : start + _SLICE + _MARGIN]
            number = _in_numbers(piece)
            edges.append(np.flatnonzero(_shifted(number, 0) != _shifted(number, -1)) + start)
            breaks.append(np.flatnonzero(_shifted(piece, 0) == _NEWLINE) + start)
            outlines.append(_outline(piece, number))
        self._edges, self._breaks, self._outline = np.concatenate(edges), np.concatenate(breaks), b"".join(outlines)
        self._first_edge = np.zeros(len(self._breaks), np.intp)
        lines = np.cumsum(np.frombuffer(printed, np.uint8)[self._breaks[:-1]] == _NEWLINE) + (first_line - 1)
        self.places = lines + (np.arange(len(lines)) + first_row) / PLACES_IN_LINE
        self.next_line = int(lines[-1])
        self.shapes = self._grouped_by_shape()
        for shape, rows in self.shapes.items():
            self._first_edge[rows + 1] = 2 * shape.count(b"0")
        np.cumsum(self._first_edge, out=self._first_edge)

    def line(self, row: int) -> Line:
        return Line(float(self.places[row]), self._text(self._breaks[row] + 1, self._breaks[row + 1]))

    def parts(self, row: int) -> list[str]:
        """Return the row's text and its numbers in turn."""
        edges = self._edges[self._first_edge[row] : self._first_edge[row + 1]].tolist()
        return list(map(self._text, [self._breaks[row] + 1, *edges], [*edges, self._breaks[row + 1]]))

    def cells(self, rows: Indexes, column: int) -> Bytes:
        """Return the bytes of one number in each of the rows, padded with zeros."""
        at = self._first_edge[rows] + 2 * column
        starts = self._edges[at]
        widths = self._edges[at + 1] - starts
        width = min(int(widths.max()), _MARGIN)
        cells = _windows(self._data, width)[starts].view(np.uint8).reshape(-1, width)
        if widths.min() < width:
            cells *= np.tri(width + 1, width, -1, np.uint8).take(widths, 0, mode="clip")
        if width == _MARGIN:
            cells[widths > _MARGIN] = ord("?")
        return cells

    def _text(self, start: int, end: int) -> str:
        return self._data[start:end].decode(errors="surrogatepass")

    def _grouped_by_shape(self) -> dict[bytes, Indexes]:
        ends = np.flatnonzero(np.frombuffer(self._outline, np.uint8) == _NEWLINE)
        lengths, shapes = np.diff(ends, prepend=-1), {}
        for rows in grouped(lengths):
            width = int(lengths[rows[0]])
            alike = _windows(self._outline, width)[ends[rows] + 1 - width]
            if (joined := alike.tobytes()) == joined[:width] * len(rows):  # Often one length has only one shape.
                shapes[joined[:width]] = rows
                continue
            ids: defaultdict[bytes, int] = defaultdict(count().__next__)
            each = np.fromiter(map(ids.__getitem__, alike.tolist()), np.intp, len(rows))
            shapes.update(zip(ids, (rows[group] for group in grouped(each)), strict=True))
        return shapes


def grouped(ids: Indexes) -> Iterator[Indexes]:
    """Yield the positions of each id, in the order of the ids."""
    order = np.argsort(ids.astype(np.min_scalar_type(ids.max())), kind="stable")  # Small integers get a radix sort.
    yield from np.split(order, np.flatnonzero(np.diff(ids[order])) + 1)


def floats(cells: Bytes, is_count: bool) -> Floats:
    """Return NaN for what only has a number's shape, such as 1.2.3. Only a count may have commas."""
    if cells.shape[1] <= _EXACT_DIGITS and cells.max() <= ord("9"):
        return _decimals(cells, is_count)
    listed = np.full((len(cells), cells.shape[1] + 1), _COMMA, np.uint8)
    np.maximum(cells, _SPACE, out=listed[:, :-1])
    with suppress(msgspec.MsgspecError):  # A JSON decoder is several times as fast as `float`.
        values = msgspec.json.decode(b"[%b]" % listed.tobytes()[:-1], type=list[float])
        if len(values) == len(cells):
            return np.fromiter(values, np.float64, len(values))
    texts = [
        text.replace(b",", b"") if is_count else text for text in cells.view(f"S{cells.shape[1]}").ravel().tolist()
    ]
    return np.array([float(text) if _PLAIN_NUMBER.fullmatch(text) else np.nan for text in texts])


def _decimals(cells: Bytes, is_count: bool) -> Floats:
    """Read short numbers with no exponent. Their digits are an exact float, so one division rounds as `float` does."""
    whole, (places, points, commas) = np.zeros(len(cells)), np.zeros((3, len(cells)), np.uint8)
    for column in np.ascontiguousarray(cells.T):
        digit = column - np.uint8(_ZERO)
        is_digit = digit < 10
        whole *= is_digit * np.uint8(9) + np.uint8(1)
        whole += digit * is_digit
        places += is_digit & (points > 0)
        points += column == _POINT
        commas += column == _COMMA
    whole /= (10.0 ** np.arange(_EXACT_DIGITS + 1)).take(places)
    whole[(points > 1) | ((commas > 0) & (not is_count))] = np.nan
    return np.negative(whole, out=whole, where=cells[:, 0] == _MINUS)


def _windows(data: bytes, width: int) -> NDArray[np.bytes_]:
    """Return a view whose item at each offset is the bytes that start there."""
    return np.ndarray(len(data) - width + 1, f"S{width}", data, strides=(1,))


def _shifted(piece: NDArray[Any], by: int) -> NDArray[Any]:
    return piece[_MARGIN + by : by - _MARGIN]


def _in_numbers(data: Bytes) -> Mask:
    """Mark the bytes that belong to numbers. What few logs have is looked for only where it can be."""
    digit, minus, comma = data - np.uint8(_ZERO) < 10, data == _MINUS, data == _COMMA
    number, before, here, after, then = digit.copy(), slice(0, -3), slice(1, -2), slice(2, -1), slice(3, None)
    number[here] |= (data[here] == _POINT) & digit[before] & digit[after]
    if (negative := minus[here] & digit[after]).any():
        number[here] |= negative & ((data[before] == _SPACE) | (data[before] == ord("=")) | (data[before] == ord(":")))
    if (exponent := (data[here] | 32 == ord("e")) & digit[before]).any():
        signed = exponent & (minus[after] | (data[after] == ord("+"))) & digit[then]
        number[here] |= signed | (exponent & digit[after])
        number[after] |= signed
    if (grouping := comma[1:-4] & digit[2:-3]).any():
        number[1:-4] |= grouping & digit[:-5] & digit[3:-2] & digit[4:-1] & ~digit[5:]
    return number


def _outline(data: Bytes, number: Mask) -> bytes:
    """Return the text with 0 for each number. Padding and the length of a progress bar are left out too."""
    space, outline = data == _SPACE, _shifted(data, 0) * (~_shifted(number, 0)).view(np.uint8)
    outline += (_shifted(number, 0) > _shifted(number, -1)).view(np.uint8) * np.uint8(_ZERO)
    if not data.all():  # Here NUL marks what is left out, so the log's own become a byte that UTF-8 never has.
        outline[_shifted(data, 0) == 0] = 0xFF
    if (padding := _shifted(space, 0) & _shifted(space, -1)).any():
        outline *= (~(padding & _shifted(space, -2))).view(np.uint8)
    if data.max() >= 0xE2:
        bar = np.append((data[:-1] == 0xE2) & (data[1:] == 0x96), False)
        goes_on = _shifted(bar, 0) & _shifted(bar, -3)  # A bar's first byte stays, since it parts its neighbours.
        outline *= (~(goes_on | _shifted(bar, -1) | _shifted(bar, -2))).view(np.uint8)
    return bytes(outline.tobytes().translate(None, b"\0"))
