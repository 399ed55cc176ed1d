"""Prints lines, fields and tables. All text is escaped here.

The layout is done here because rich's console and tables take a fifth of a command's time just to import.
"""

import os
import sys
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import click

from .escaping import lines_of, one_line
from .styles import Piece
from .wrapping import Line, padded, plain, terminal_width, trimmed, width_of, wrapped

_HANGING_INDENT = 4
_UNLIMITED = sys.maxsize
_GAP = 2
_MIN_WRAPPED = 20  # Text is hard to read in a narrower column.
_WEIGHTS = ("bold", "dim")


def _styled(piece: Piece) -> tuple[str, str]:
    return (piece, "") if isinstance(piece, str) else piece


def _line(*pieces: Piece) -> Line:
    return [(one_line(words), style) for words, style in map(_styled, pieces)]


def _measured(columns: Sequence[str], rows: Iterable[Sequence[Piece]]) -> tuple[list[list[Line]], list[int], list[str]]:
    """Return a table with its header and without its empty columns, and each column's width and mark."""
    cells = [[_line(cell) for cell in row] for row in rows]
    used = [index for index in range(len(columns)) if any(plain(row[index]) for row in cells)]
    header = [_line((name.lstrip(">*"), "dim")) for name in columns]
    table = [[row[index] for index in used] for row in (header, *cells)]
    widths = [max(map(width_of, column)) for column in zip(*table, strict=True)]
    return table, widths, [columns[index][:1] for index in used]


class Screen:
    def __init__(self) -> None:
        # Piped output is never wrapped, so that one row is one line for grep.
        is_terminal = sys.stdout.isatty()
        self._width = terminal_width() if is_terminal else _UNLIMITED
        self._has_styles = is_terminal and os.environ.get("TERM") not in ("dumb", "unknown")
        self._has_colours = not os.environ.get("NO_COLOR")

    def line(self, *pieces: Piece, indent: int = 0) -> None:
        """Print one line of text, wrapped to the terminal with a hanging indent."""
        first, *rest = wrapped(_line(*pieces), max(_MIN_WRAPPED, self._width - indent - _HANGING_INDENT))
        self._print(first, indent)
        for part in rest:
            self._print(part, indent + _HANGING_INDENT)

    def verbatim(self, line: str) -> None:
        """Print a line without wrapping it, for text that will be copied, such as a command."""
        sys.stdout.write(one_line(line) + "\n")

    def heading(self, title: str) -> None:
        self.line()
        self.line((title, "bold"))

    def fields(self, fields: Iterable[tuple[str, Piece | None]], indent: int = 0) -> None:
        """Print labelled values, leaving out the empty ones."""
        rows = [(_line((label, "dim")), _styled(value)) for label, value in fields if value and value[0]]
        width = max((width_of(label) for label, _ in rows), default=0) + _GAP
        room = max(_MIN_WRAPPED, self._width - indent - width)
        for label, (words, style) in rows:
            parts = [part for one in lines_of(words) for part in wrapped([(one, style)], room)]
            for number, part in enumerate(parts):
                self._print(padded([] if number else label, width) + part, indent)

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[Piece]]) -> None:
        """Print a table without its empty columns. A column named `>n` is aligned right, and `*title` may wrap."""
        table, widths, marks = _measured(columns, rows)
        if not marks:
            return
        if marks[-1] == "*" and marks.count("*") == 1:
            room = self._width - sum(widths[:-1]) - _GAP * (len(widths) - 1)
            if room < min(_MIN_WRAPPED, widths[-1]):
                self._stacked(table, widths[:-1], marks)
                return
        self._narrow(widths, [index for index, mark in enumerate(marks) if mark == "*"])
        for row in table:
            self._row(row, widths, marks)

    def has_room(self, columns: Sequence[str], rows: Iterable[Sequence[Piece]]) -> bool:
        """Say whether the columns of a table that cannot wrap fit side by side."""
        if self._width == _UNLIMITED:
            return True
        _, widths, marks = _measured(columns, rows)
        fixed = [width for width, mark in zip(widths, marks, strict=True) if mark != "*"]
        return sum(fixed) + _GAP * (len(fixed) - 1) <= self._width

    def _narrow(self, widths: list[int], wrappable: list[int]) -> None:
        """Take what does not fit from the widest columns that may wrap. The others are never cut."""
        while wrappable and (excess := sum(widths) + _GAP * (len(widths) - 1) - self._width) > 0:
            widest = max(wrappable, key=widths.__getitem__)
            if widths[widest] <= _MIN_WRAPPED // 2:
                return
            widths[widest] -= max(1, min(excess, widths[widest]) // 10)

    def _stacked(self, table: list[list[Line]], widths: list[int], marks: list[str]) -> None:
        """Print each row's last cell below it, since the other cells leave no room and must not be cut."""
        for number, (*row, last) in enumerate(table):
            self._row(row, widths, marks)
            if number and plain(last):
                for part in wrapped(last, max(_MIN_WRAPPED, self._width - _HANGING_INDENT)):
                    self._print(part, _HANGING_INDENT)

    def _row(self, row: list[Line], widths: list[int], marks: list[str]) -> None:
        for parts in zip_longest(*map(wrapped, row, widths), fillvalue=Line()):
            line = Line()
            for part, width, mark in zip(parts, widths, marks, strict=False):
                line += [*padded(part, width, to_right=mark == ">"), (" " * _GAP, "")]
            self._print(line)

    def _print(self, line: Line, indent: int = 0) -> None:
        text = "".join(self._painted(*run) for run in trimmed(line)) if self._has_styles else plain(line)
        sys.stdout.write((" " * indent + text).rstrip() + "\n")

    def _painted(self, words: str, style: str) -> str:
        names = style.split()
        colour = next((name for name in names if name not in _WEIGHTS and self._has_colours), None)
        bold, dim = (name in names or None for name in _WEIGHTS)
        return click.style(words, colour, bold=bold, dim=dim) if colour or bold or dim else words
