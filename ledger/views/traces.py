"""What agents did, step by step."""

from typing import Annotated, Any

from msgspec import Meta

from ledger.views.snapshot import View

_Tokens = Annotated[int, Meta(ge=0, le=10**12)]


class TraceStep(View, frozen=True, kw_only=True):
    """One line of a trace."""

    action: str
    arguments: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    observation: str = ""
    reflection: str = ""
    plan: str = ""  # the research plan, and where it stands
    fact_check: str = ""  # what was measured, and what is only guessed
    patch: str = ""  # the workspace after this step, against the code that it began with; empty if unchanged
    seconds: Annotated[float, Meta(ge=0)] = 0
    input_tokens: _Tokens = 0
    output_tokens: _Tokens = 0
