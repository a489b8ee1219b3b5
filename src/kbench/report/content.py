"""What the page and the terminal share. Each part is computed once, when it is first read."""

from dataclasses import dataclass
from functools import cached_property

from kbench.analysis.sweep_analysis import SweepAnalysis, analyze_sweep
from kbench.report.caveats import describe_caveats
from kbench.report.findings import Question, build_questions
from kbench.storage.results import SweepResults


@dataclass(frozen=True)
class ReportContent:
    sweep: SweepResults

    @cached_property
    def analysis(self) -> SweepAnalysis:
        return analyze_sweep(self.sweep)

    @cached_property
    def questions(self) -> list[Question]:
        return build_questions(self.analysis)

    @cached_property
    def caveats(self) -> list[str]:
        return describe_caveats(self.sweep)
