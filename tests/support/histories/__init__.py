"""Valid histories, and one attack or fault each. `make samples` writes them out."""

# Importing a module adds its histories to the lists.
from tests.support.histories import format1, integration, key_changes, redactions, repeats, retractions, runs, upgrades  # noqa: F401
from tests.support.histories.registry import ATTACKS, NOT_SAMPLES, VALID

__all__ = ["ATTACKS", "NOT_SAMPLES", "VALID"]
