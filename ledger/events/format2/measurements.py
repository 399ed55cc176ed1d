"""Events that record numbers, and say how the runs were confined."""

from ledger.events.fields import Label, Model
from ledger.events.format1.measurements import BaselineRecorded, MeasurementRecorded, MeasurementSalvaged
from ledger.events.format2.artifacts import WithArtifacts
from ledger.events.format2.code import Code2


class Runs(Model):
    """What every event that records runs can say. `sandbox` names the one that confined them all, if there was one."""

    sandbox: Label | None = None


class MeasurementRecorded2(WithArtifacts, Runs, MeasurementRecorded):
    """The lease holder adds to an open experiment."""

    code: Code2 | None = None


class MeasurementSalvaged2(WithArtifacts, Runs, MeasurementSalvaged):
    """A former holder adds to an experiment whose lease has ended. It gives no standing."""

    code: Code2 | None = None


class BaselineRecorded2(WithArtifacts, Runs, BaselineRecorded):
    """A measurement of unchanged code, outside any experiment. It gives no standing."""

    code: Code2 | None = None
