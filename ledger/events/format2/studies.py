"""A study's run, which can say how it was confined."""

from ledger.events.format1.studies import StudyMeasured
from ledger.events.format2.measurements import Runs


class StudyMeasured2(Runs, StudyMeasured):
    """The holder records the one run that finishes a study's lease. It gives no standing."""
