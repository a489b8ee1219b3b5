"""The gate's verdicts, and the exit status that follows from them."""

from dataclasses import dataclass, field
from enum import IntEnum

from kbench.gate.trials import CaseId

EXIT_PASSED = 0
EXIT_REGRESSION = 1
EXIT_UNMEASURED = 3

_VERDICT_BY_EXIT_STATUS = {
    EXIT_PASSED: "passed",
    EXIT_REGRESSION: "regression",
    EXIT_UNMEASURED: "could not measure",
}


class Severity(IntEnum):
    """A lower value is more severe."""

    REGRESSION = 0
    UNMEASURED = 1
    INCONCLUSIVE = 2
    IMPROVED = 3
    SAME = 4


@dataclass(frozen=True)
class CaseVerdict:
    """The verdict of one gate on one case, which is one row of that gate's table.

    Attributes:
        gate: ``quality`` or ``speed``.
        label: The text of the verdict column, such as ``slower``.
        cells: The other columns, by heading.
        metrics: The values that are logged to MLflow, by name.
        regression_size: Sorts the rows of one severity, in descending order.
    """

    gate: str
    case_id: CaseId
    severity: Severity
    label: str
    reason: str = ""
    cells: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    regression_size: float = 0.0


@dataclass
class GateResult:
    """The result of a check, to which each gate adds its part.

    Attributes:
        base_names: For each gate that ran, the baseline, ref or sweep that it compared with.
        errors: Each describes something that could not be measured.
        notes: Information that does not affect the exit status.
    """

    base_names: dict[str, str] = field(default_factory=dict)
    case_verdicts: list[CaseVerdict] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def count_verdicts(self, severity: Severity) -> int:
        return sum(verdict.severity == severity for verdict in self.case_verdicts)

    def get_sorted_verdicts(self, gate: str) -> list[CaseVerdict]:
        """Return the verdicts of `gate`, the most severe first."""
        verdicts = [verdict for verdict in self.case_verdicts if verdict.gate == gate]
        return sorted(
            verdicts, key=lambda verdict: (verdict.severity, -round(verdict.regression_size, 6))
        )

    @property
    def exit_status(self) -> int:
        if self.count_verdicts(Severity.REGRESSION):
            return EXIT_REGRESSION
        if self.errors or self.count_verdicts(Severity.UNMEASURED) or not self.case_verdicts:
            return EXIT_UNMEASURED
        return EXIT_PASSED

    @property
    def overall_verdict(self) -> str:
        return _VERDICT_BY_EXIT_STATUS[self.exit_status]
