"""A question of the report, with its short summary and its detailed findings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

from kbench.analysis.ranking import Ranking
from kbench.analysis.result_arrays import ResultArrays
from kbench.report.labels import format_swept_settings
from kbench.utils.formatting import format_list

# Detailed findings cover this many datasets.
MAX_DATASETS = 12


@dataclass(frozen=True)
class ReportFinding:
    """`context` names the dataset, backends and settings to which `text` applies."""

    context: str
    text: str

    def __str__(self) -> str:
        return f"[{self.context}] {self.text}" if self.context else self.text


@dataclass(frozen=True)
class Question:
    """`summary` is one sentence for the first screen, and `rankings` are those that it rests on."""

    title: str
    summary: str
    findings: list[ReportFinding]
    rankings: Sequence[Ranking] = ()


@dataclass(frozen=True)
class Statement:
    """A text about one dataset, for one backend or, if `backend_index` is None, for all."""

    arrays: ResultArrays
    text: str
    setting_indices: dict[str, int]
    backend_index: int | None = None


def merge_statements(statements: Iterable[Statement], dataset_count: int) -> list[ReportFinding]:
    """Merge the statements that differ only in their backend, and drop the empty ones."""
    backends_by_content: dict[tuple[str, tuple[str, ...], str], list[str]] = defaultdict(list)
    for statement in statements:
        if not statement.text:
            continue
        arrays = statement.arrays
        dataset = arrays.dataset if dataset_count > 1 else ""
        settings = tuple(format_swept_settings(arrays, **statement.setting_indices))
        backends = backends_by_content[dataset, settings, statement.text]
        if statement.backend_index is not None:
            backends += format_swept_settings(arrays, backend=statement.backend_index)

    findings = []
    for (dataset, settings, text), backends in backends_by_content.items():
        context_parts = [dataset, format_list(backends), *settings]
        findings.append(ReportFinding("; ".join(part for part in context_parts if part), text))
    return findings


def list_curves(arrays: ResultArrays) -> list[tuple[int, int]]:
    """Return each pair of a backend index and an init index."""
    return list(product(range(arrays.get_size("backend")), range(arrays.get_size("init"))))
