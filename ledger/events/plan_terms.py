"""The vocabulary of plans and campaigns, usable without importing pydantic."""

from typing import Literal

StepKind = Literal["setup", "baseline", "treatment", "evaluation", "analysis"]
Requirement = Literal["decrease", "increase", "be_at_most", "be_at_least"]
Conclusion = Literal["supported", "refuted", "inconclusive"]
AnomalyKind = Literal["no_metric", "not_finite", "timed_out", "failed", "outlier", "identical"]
Move = Literal["continue", "refine", "pivot", "stop"]

COURSE_EVENTS = ("plan.recorded", "step.recorded", "plan.concluded")
RELATIVE = ("decrease", "increase")  # the requirements that compare a treatment with the baseline
