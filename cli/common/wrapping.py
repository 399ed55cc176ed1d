"""Measures, pads and wraps styled text, by the cells that it takes on a terminal.

This is hand-written because importing rich's console takes `leaderboard` further from its target, which is 0.65 times
the time of the basic imports. `benchmarks/plumbing.py` measures both.
"""

import re

Line = list[tuple[str, str]]  # These are runs of text, each with its style.
_WORD = re.compile(r" *[^ ]+ *")


def terminal_width() -> int:
    from shutil import get_terminal_size  # shutil loads three libraries for compression.

    return get_terminal_size().columns


def cell_len(text: str) -> int:
    if text.isascii():  # Control characters have been escaped.
        return len(text)
    from rich import cells

    return cells.cell_len(text)


def plain(line: Line) -> str:
    return "".join(words for words, _ in line)


def width_of(line: Line) -> int:
    return cell_len(plain(line))


def padded(line: Line, width: int, *, to_right: bool = False) -> Line:
    gap = (" " * (width - width_of(line)), "")
    return [gap, *line] if to_right else [*line, gap]


def wrapped(line: Line, width: int) -> list[Line]:
    """Break a line between words. A word that is too long for any line is broken too."""
    if width_of(line) <= width:
        return [line]
    from rich.cells import chop_cells

    parts = [""]
    for word in _WORD.findall(plain(line)):
        bare = word.rstrip(" ")
        if cell_len(parts[-1]) + cell_len(bare) <= width:
            parts[-1] += word
        else:
            parts += chop_cells(bare, width)
            parts[-1] += word[len(bare) :]
    lines, start = [], 0
    for part in filter(None, parts):
        lines.append(_between(line, start, start + len(part.rstrip(" "))))
        start += len(part)
    return lines or [[]]


def trimmed(line: Line) -> Line:
    return _between(line, 0, len(plain(line).rstrip()))


def _between(line: Line, start: int, end: int) -> Line:
    runs = []
    for words, style in line:
        if kept := words[max(start, 0) : max(end, 0)]:
            runs.append((kept, style))
        start, end = start - len(words), end - len(words)
    return runs
