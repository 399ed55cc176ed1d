"""Statistics, with no I/O and no ledger. They advise; they never decide.

The names in `__all__` are public. They load on first use, because numpy is slow to import.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ledger.stats.effects import Best, Effect, EffectModel, Prediction

__all__ = ["Best", "Effect", "EffectModel", "Prediction"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'ledger.stats' has no attribute {name!r}")
    from ledger.stats import effects

    return getattr(effects, name)
