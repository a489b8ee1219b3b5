"""Selects the swept setting that a curve's MLflow step stands for. A step must be an integer."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from kbench.storage.results import SweepResults
from kbench.utils.formatting import format_range

_MAX_STEP = 2**53
_MILLISECONDS_PER_SECOND = 1000


@dataclass(frozen=True)
class StepAxis:
    """The column of results.csv that is a curve's step.

    Attributes:
        steps: The step of each value of the column.
        label: The column's name, with the unit if a step is not the value itself.
        description: A sentence that explains the step, in Markdown.
    """

    column: str
    steps: dict[float, int]
    label: str
    description: str


def select_step_column(sweep: SweepResults, swept_columns: Iterable[str]) -> str:
    """Return the first swept column. `swept_columns` are a curve's dataset keys and options."""
    manifest = sweep.manifest
    value_counts = {
        "n_init": len(manifest.n_inits),
        "time_budget": len(manifest.time_budgets),
        "max_iter": len(manifest.max_iters),
        "tol": len(manifest.tols),
        "k": max(len(dataset.k_values) for dataset in manifest.datasets),
    }
    for column in swept_columns:
        values = sweep.results[column]
        if pd.api.types.is_any_real_numeric_dtype(values):
            value_counts[column] = values.nunique()
    return next((column for column, count in value_counts.items() if count > 1), "k")


def build_step_axis(results: pd.DataFrame, column: str) -> StepAxis:
    """Map the values of `column` to integers: themselves, milliseconds, or else their index."""
    values = sorted(results[column].dropna().unique().tolist())
    if _are_valid_steps(values):
        steps = {value: int(value) for value in values}
        return StepAxis(column, steps, column, f"The step is `{column}`.")
    if column == "time_budget":
        milliseconds = [float(Decimal(str(value)) * _MILLISECONDS_PER_SECOND) for value in values]
        if _are_valid_steps(milliseconds):
            steps = dict(zip(values, map(int, milliseconds), strict=True))
            description = "The step is `time_budget` in milliseconds."
            return StepAxis(column, steps, "time_budget in ms", description)
    if column == "max_iter":
        values.sort(key=lambda value: value < 0)  # -1 means no limit, so it is the largest.
    steps = {value: index for index, value in enumerate(values)}
    description = f"The step is the index, from 0, of `{column}` in `{format_range(values)}`."
    return StepAxis(column, steps, f"{column} index", description)


def _are_valid_steps(values: Iterable[float]) -> bool:
    return all(0 <= value < _MAX_STEP and float(value).is_integer() for value in values)
