"""How much `check` asks of evidence. A repository keeps its choice in git's config, where no commit can change it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from ledger.errors import InputError
from ledger.events.terms import ASSURANCES, Assurance
from ledger.queries.experiments.flags import Flag
from ledger.target.repository import Target

STRICT, ASSURANCE = "ledger.strict", "ledger.assurance"


class _Doubt(NamedTuple):
    code: str
    flags: tuple[str, ...]
    remedy: str | None = None  # Without one, the change has to go.


_RETRACTED = _Doubt("evidence_retracted", ("froze_retracted", "merged_retracted"))
_ONLY_IF_STRICT = (
    _Doubt("evidence_refuted", ("overturned", "not_reproduced", "withdrawn", "rejected")),
    _Doubt(
        "evidence_suspect",
        ("suspect",),
        "Have a suspect decision reviewed again. Suspect numbers must be retracted, and the change tried again.",
    ),
    _Doubt("evidence_disputed", ("challenged",), "Wait until the challenge is settled. `ledger status` follows it."),
    _Doubt(
        "evidence_undermined",
        ("built_on_retracted", "froze_retracted_measurement"),
        "Measure the change again, and start another integration with that result.",
    ),
)
DOUBTS = tuple(one.code for one in (_RETRACTED, *_ONLY_IF_STRICT))


class Policy(NamedTuple):
    strict: bool = False
    assurance: Assurance = "typed"

    @classmethod
    def of(cls, target: Target, strict: bool | None, assurance: str | None) -> Self:
        """Take what is not given from the repository's settings. A misspelt one must not pass for a lenient one."""
        if strict is None and target.optional("config", STRICT) is not None:
            if (value := target.optional("config", "--type=bool", STRICT)) is None:
                message = f"Git's setting {STRICT} is neither true nor false."
                raise InputError("bad_field", message, f"Correct it: git config {STRICT} true")
            strict = value == "true"
        level = target.optional("config", ASSURANCE) if assurance is None else assurance
        return cls(bool(strict), "typed" if level is None else checked_assurance(level))

    def failure(self, flags: Sequence[Flag]) -> tuple[str, str, str | None] | None:
        """Return the code, message and remedy for the gravest of the flags that fails a commit."""
        for doubt in (_RETRACTED, *(_ONLY_IF_STRICT if self.strict else ())):
            if messages := [flag.message for flag in flags if flag.code in doubt.flags]:
                return doubt.code, "; ".join(messages) + ".", doubt.remedy
        return None


def checked_assurance(level: str) -> Assurance:
    if level not in ASSURANCES:
        hint = f"Give --assurance, or git's setting {ASSURANCE}, one of: {', '.join(ASSURANCES)}"
        raise InputError("bad_field", f"{level!r:.60} is not a level of assurance.", hint)
    return level
