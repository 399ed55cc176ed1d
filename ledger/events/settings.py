"""What `config.set` may set. The defaults are part of the format: replay depends on them."""

from typing import Literal, NamedTuple

from ledger.errors import InputError
from ledger.events.terms import WORK_ROLES
from ledger.events.times import LONGEST_SECONDS, Duration, format_duration, parse_duration

MAX_TEXT = 20_000
MAX_COUNT = 1_000_000


class SettingSpec(NamedTuple):
    kind: Literal["text", "choice", "duration", "count"]
    default: str | int
    meaning: str
    choices: tuple[str, ...] = ()


SETTINGS = {
    "goal": SettingSpec("text", "", "What the project is for"),
    "constraints": SettingSpec("text", "", "Limits on the work, in words"),
    "review.hypotheses": SettingSpec("choice", "off", "Hypotheses wait for review", ("off", "on")),
    "review.results": SettingSpec("choice", "off", "Results wait for review", ("off", "on", "accepted")),
    "work.lease": SettingSpec("duration", 1800, "Length of a lease that names none"),
    "work.max_lease": SettingSpec("duration", 86400, "Longest grant or renewal"),
    "work.leases_per_actor": SettingSpec("count", 100, "Active leases that one actor may hold"),
    "work.attempts": SettingSpec("count", 3, "Experiments without a result that a revision may spend"),
    "work.backlog": SettingSpec("count", 5, "Ideators get work while an objective has fewer untried hypotheses"),
    **{f"instructions.{role}": SettingSpec("text", "", f"Shown in {role} packages") for role in WORK_ROLES},
}


def _spec(key: str) -> SettingSpec:
    if key not in SETTINGS:
        raise InputError("unknown_setting", f"There is no setting {key!r}.", f"Use one of: {', '.join(SETTINGS)}.")
    return SETTINGS[key]


def check_setting(key: str, value: object) -> None:
    spec = _spec(key)
    if spec.kind == "text":
        valid, wanted = isinstance(value, str) and len(value) <= MAX_TEXT, f"text of at most {MAX_TEXT} characters"
    elif spec.kind == "choice":
        valid, wanted = value in spec.choices, " or ".join(spec.choices)
    else:
        most = MAX_COUNT if spec.kind == "count" else LONGEST_SECONDS
        valid, wanted = type(value) is int and 1 <= value <= most, f"a whole number from 1 to {most}"
    if not valid:
        raise InputError("bad_setting", f"{key} cannot be {value!r:.60}.", f"Give {wanted}.")


def parse_setting(key: str, value: Duration) -> str | int:
    """The stored form of a value as a person types it."""
    kind = _spec(key).kind
    if kind == "duration":
        return parse_duration(value)
    if not isinstance(value, str | int):
        check_setting(key, value)
    text = str(value)
    if kind == "count" and text.isdecimal() and len(text) < 20:
        return int(text)
    return text.lower() if kind == "choice" else text


def format_setting(key: str, value: str | int) -> str:
    return format_duration(int(value)) if SETTINGS[key].kind == "duration" else str(value)
