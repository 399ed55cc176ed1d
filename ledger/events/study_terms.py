"""Studies' vocabulary and limits, usable without importing pydantic."""

from collections.abc import Mapping
from typing import Final, Literal

from ledger.events.terms import ParameterValue

MAX_OPTIONS: Final = 32
MAX_VALUES: Final = 64  # of one option
MAX_PATCHES: Final = 12  # every combination's tree is stated
MAX_BUDGET: Final = 1000
MAX_TABLE: Final = 20_000  # configurations in a predicted or true table, which must fit in one event

StudyGoal = Literal["understand", "best"]
Configuration = Mapping[str, ParameterValue]


def is_same(one: ParameterValue, other: ParameterValue) -> bool:
    """As in JSON: 1 is 1.0, but is not true."""
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def spell_value(value: ParameterValue) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else str(value)


def spell(configuration: Configuration) -> str:
    return " ".join(f"{name}={spell_value(value)}" for name, value in configuration.items())
