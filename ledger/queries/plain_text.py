"""Formats users' text, numbers and times, for terminals, pages and Markdown alike."""

import re
from collections.abc import Iterable, Sequence

# This matches control characters, line separators, marks that reorder text, and halves of surrogate pairs.
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_DIGITS, _MOST_DIGITS = 6, 14


def spelled_out(text: str, keep: str = "") -> str:
    """Replace invisible characters with their escapes, except those in `keep`."""
    return _HIDDEN.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def fenced(text: str, language: str = "") -> str:
    """Wrap text in a Markdown code block that nothing inside it can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    ending = "" if text.endswith("\n") else "\n"
    return f"{fence}{language}\n{text}{ending}{fence}"


def moment(time: str) -> str:
    """Shorten a timestamp to its date and whole seconds."""
    return f"{time[:10]} {time[11:19]}"


def number(value: float, *others: float | None) -> str:
    """Write a value with six digits, or with as many more as tell it apart from the others."""
    known = [one for one in others if one is not None]
    return with_digits(value, digits_apart([value, *known]) if known else _DIGITS)


def with_digits(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def digits_apart(values: Iterable[float]) -> int:
    """Return the fewest digits, from six on, that write these values differently. Rounding errors don't count."""
    distinct = {float(f"{value:.{_MOST_DIGITS}g}") for value in values}
    fits = (n for n in range(_DIGITS, _MOST_DIGITS) if len({with_digits(one, n) for one in distinct}) == len(distinct))
    return next(fits, _MOST_DIGITS)


def rough(value: float, shape: str = ".3g") -> str:
    """Format a number like `format`, but write 1200 for 1.2e+03."""
    text = format(value, shape)
    return format(float(text), "+.0f" if text[0] == "+" else ".0f") if "e+" in text and abs(value) < 1e15 else text


def file_size(size: float) -> str:
    if size < 1000:
        return count(int(size), "byte")
    for unit in ("kB", "MB", "GB"):
        if (size := size / 1000) < 999.5:
            return f"{size:.3g} {unit}"
    return f"{size / 1000:.1f} TB"


def count(amount: int, noun: str) -> str:
    return f"{amount} {noun}" + ("" if amount == 1 else "s")


def first_few(names: Sequence[str], most: int = 5) -> str:
    """Join the first names with commas, and say how many more there are."""
    return ", ".join(map(spelled_out, names[:most])) + (f" and {len(names) - most} more" if names[most:] else "")
