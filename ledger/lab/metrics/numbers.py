"""Reading one number as a program printed it, or saying why it cannot be trusted."""

import math
import re
from fractions import Fraction

from ledger.lab.metrics.units import factor, known_unit

NUMBER = r"[-+]?(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
# NumPy, PyTorch, JAX and TensorFlow print a scalar inside its type.
WRAPPED = (
    r"(?:(?:np|numpy)\.\w{1,12}|(?:tf\.)?[Tt]ensor|(?:Device)?[Aa]rray|Decimal)\(\[?'?"
    rf"({NUMBER}|[-+]?nan|[-+]?inf)'?\]?(?:, ?[a-z_]+=(?:[^()]|\(\)){{0,200}})?\)"
)
_NUMBER, _WRAPPED = re.compile(NUMBER), re.compile(WRAPPED)
_WORD = r"(?:%|[^\W\d_]++(?:/[^\W\d_]++)?|/[^\W\d_]++)"
# The unit may come after an error, as in `1.2 ± 0.1 s`. A word before a separator is the next name instead.
_UNIT = re.compile(rf"(?:\s*(?:±|\+/?-)\s*{NUMBER})?\s*(?:[(\[]({_WORD})[)\]]|({_WORD})(?![\w/]|\.\w|\s*[:=]))")
_DURATION = re.compile(r"(?:([0-9]{1,9}) ?h ?)?([0-9]{1,9}) ?m(?:in)? ?([0-9]{1,9}(?:\.[0-9]+)?) ?s(?![\w/])")
_NOT_FINITE = re.compile(r"[-+]?(?:nan|inf|infinity|∞)(?!\w)", re.IGNORECASE)
_ENDING = re.compile(r"""[.!]?(?:$|\s|[|;)\]}]|[,"'](?![0-9])|±|\+/?-|:\s+[0-9]+(?:%\||it\s))""")
# After a space, each of these changes what the digits before it mean, or offers a second value.
_QUALIFIER = re.compile(
    r"""\s+(?: [%‰] | [kKMBG](?![\w/]) | (?:thousand|million|billion|percent)\b | [x×]\s*10 | [eE][-+]?[0-9]
             | (?:\*+|/|\+(?!/?-))\s*[\w(] | (?:of|out\ of|d|h|m|min|days?|hours?|minutes?)\s+[0-9]
             | (?:(?:-+>|=>|→|[-–~/]|to\s|or\s)\s*)? [-+]?\.?[0-9][-+0-9.,eE]*
               (?=$|\s*[|;)\]]|\s+[^\s:=]+\s*(?:$|[:=])|\s+[0-9]) )""",
    re.VERBOSE,
)
_MAX_CHARACTERS = 400


class UnreadableError(ValueError):
    """A value is not plainly one finite number. The message finishes the sentence "The value ..." for it."""

    def __init__(self, problem: str, *, numeric: bool = True) -> None:
        super().__init__(problem)
        self.numeric = numeric  # This is False for plain words, which were not meant as a number.


class WrongUnitError(UnreadableError):
    """The value's unit cannot be converted to the one that is wanted."""


class NotFiniteError(UnreadableError):
    """The value is NaN or an infinity."""


def read_number(text: str, unit: str | None = None) -> float:
    """Read the number with which the text starts. If a unit follows it, it is converted to `unit`."""
    text = _bare(text)
    word = text.split(maxsplit=1)[0].rstrip(",;|}\"'") if text else ""
    if _NOT_FINITE.match(text):
        raise NotFiniteError(f"{word!r:.60} is not a finite number")
    if unit and (parts := _DURATION.match(text)):
        text = f"{int(parts[1] or 0) * 3600 + int(parts[2]) * 60 + float(parts[3])} s{text[parts.end() :]}"
    number = _NUMBER.match(text)
    if number is None:
        raise UnreadableError(f"{word!r:.60} is not a number" if word else "is missing", numeric=False)
    times, rest = _after_unit(number[0], text[number.end() :], unit)
    if qualifier := _QUALIFIER.match(rest):
        raise UnreadableError(f"{text[: len(text) - len(rest)] + qualifier[0]!r:.60} could be read in two ways")
    if not _ENDING.match(rest) or number.end() == _MAX_CHARACTERS:
        raise UnreadableError(f"{word!r:.60} could be read in two ways")
    value = float(number[0])
    if times != 1 and value and math.isfinite(value := value * float(times)) and value:
        value = float(Fraction(number[0]) * times)  # So 950 µs is exactly the float 0.95 in ms.
    if not math.isfinite(value) or (value == 0 and number[0].lower().partition("e")[0].strip("+-0.")):
        raise UnreadableError(f"{word!r:.60} is out of a float's range")
    return value


def is_in_parts(text: str) -> bool:
    """Return whether the text starts with a duration that takes several numbers, such as `3 min 4 s`."""
    return _DURATION.match(_bare(text)) is not None


def leading_number(text: str) -> float | None:
    """Return the number with which the text starts, whatever follows it."""
    number = _NUMBER.match(_bare(text))
    return float(number[0]) if number else None


def printed_unit(text: str) -> str | None:
    """Return the known unit that follows the number with which the text starts."""
    number = _NUMBER.match(text := _bare(text))
    return _unit_in(text[number.end() :])[0] if number else None


def rounds_to(precise: str, rough: str) -> bool:
    """Return whether the second text gives the same number as the first, only with fewer digits."""
    one, other = _NUMBER.match(_bare(precise)), _NUMBER.search(_bare(rough))
    if not (one and other) or printed_unit(rough) not in (None, printed_unit(precise)):
        return False
    digits, _, exponent = other[0].lower().partition("e")
    places = len(digits.partition(".")[2])
    half = float(f"0.{'0' * places}5e{exponent or 0}") if places else 0
    return abs(float(one[0]) - float(other[0])) <= half


def _bare(text: str) -> str:
    text = text[:_MAX_CHARACTERS].strip().lstrip("\"'").replace("\N{MINUS SIGN}", "-")
    wrapped = _WRAPPED.match(text)
    return wrapped[1] + text[wrapped.end() :] if wrapped else text


def _unit_in(rest: str) -> tuple[str | None, str]:
    found = _UNIT.match(rest)
    return (word, rest[found.end() :]) if found and known_unit(word := found[1] or found[2]) else (None, rest)


def _after_unit(number: str, rest: str, unit: str | None) -> tuple[Fraction, str]:
    """Return the factor that converts the number to `unit`, and the text after its own unit."""
    if not unit:
        return Fraction(1), rest
    printed, after = _unit_in(rest)
    if printed is None:
        return Fraction(1), rest.lstrip().removeprefix(unit) if rest.lstrip().startswith(unit) else rest
    if times := factor(printed, unit):
        return times, after
    if rest.lstrip().startswith(f"{unit} ") or rest.strip() == unit:  # The unit has several words.
        return Fraction(1), rest.lstrip().removeprefix(unit)
    raise WrongUnitError(f"{f'{number} {printed}'!r:.60} cannot be converted to {unit}")
