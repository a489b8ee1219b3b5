"""The questions about a swept setting: how it changes inertia and time, or how time scales."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from kbench.analysis.n_init_selection import INERTIA_TOLERANCE
from kbench.analysis.result_arrays import ResultArrays
from kbench.analysis.scaling import fit_power_law, is_size_setting
from kbench.analysis.statistics import compute_mean
from kbench.analysis.sweep_analysis import SweepAnalysis
from kbench.contract import Array
from kbench.report.question import MAX_DATASETS, Question, Statement, list_curves, merge_statements
from kbench.utils.formatting import format_duration, format_list, format_percent

_SCALING_LABELS = {
    "time_s": "fit time",
    "init_time_s": "initialization",
    "peak_memory_mb": "peak memory",
}


def build_setting_question(analysis: SweepAnalysis, setting: str) -> Question | None:
    datasets = analysis.get_setting_arrays(setting)[:MAX_DATASETS]
    if is_size_setting(setting, datasets[0].axes[setting]):
        return _build_scaling_question(datasets, setting)
    return _build_effect_question(datasets, setting)


def _build_scaling_question(datasets: Sequence[ResultArrays], setting: str) -> Question | None:
    exponents_by_label: dict[str, list[float]] = {}
    statements = []
    for arrays, (backend, init) in product(datasets, list_curves(datasets[0])):
        parts = []
        for metric, label in _SCALING_LABELS.items():
            values = arrays.get_values(metric, backend=backend, init=init, threads=0, n_init=-1)
            power_law = fit_power_law(arrays.axes[setting], compute_mean(values[-1]))
            if power_law is not None:
                exponents_by_label.setdefault(label, []).append(power_law.exponent)
                parts.append(f"{label} {power_law.exponent:.2f}")
        if parts:
            k = f" at k={arrays.axes['k'][-1]}" if arrays.is_swept("k") else ""
            text = f"Fitted exponents{k}: {format_list(parts)}."
            statements.append(Statement(arrays, text, {"init": init}, backend))
    if not statements:
        return None
    ranges = [
        f"{label} {_format_span([f'{min(exponents):.2f}', f'{max(exponents):.2f}'])}"
        for label, exponents in exponents_by_label.items()
    ]
    summary = f"Fitted exponents: {format_list(ranges)}."
    findings = merge_statements(statements, len(datasets))
    return Question(f"How does the cost grow with {setting}?", summary, findings)


def _build_effect_question(datasets: Sequence[ResultArrays], setting: str) -> Question | None:
    curves = []
    statements = []
    for arrays, (backend, init) in product(datasets, list_curves(datasets[0])):
        gaps, fit_times, init_times = (
            _compute_curve(arrays, metric, backend, init)
            for metric in ("relative_inertia", "time_s", "init_time_s")
        )
        gaps = gaps - 1
        indices = np.flatnonzero(~np.isnan(gaps)).tolist()
        if not indices:
            continue
        values = arrays.axes[setting]
        curves.append((values, gaps))
        points = [
            f"{format_percent(gaps[index])} at {setting}={values[index]} "
            f"({format_duration(fit_times[index])} + {format_duration(init_times[index])})"
            for index in sorted({indices[0], int(np.nanargmin(gaps)), indices[-1]})
        ]
        text = f"Mean inertia above the best found (fit + initialization): {format_list(points)}."
        statements.append(Statement(arrays, text, {"init": init}, backend))
    if not curves:
        return None
    findings = merge_statements(statements, len(datasets))
    return Question(f"How does {setting} matter?", _summarize_effect(setting, curves), findings)


def _compute_curve(arrays: ResultArrays, metric: str, backend: int, init: int) -> Array:
    """Return the mean over k and seeds for each value of the setting."""
    values = arrays.get_values(metric, backend=backend, init=init, threads=0, n_init=-1)
    return compute_mean(values, (0, 2))


def _summarize_effect(setting: str, curves: Sequence[tuple[Sequence[object], Array]]) -> str:
    """Name the least effort that is close to each curve's lowest gap, or else the gaps' range."""
    if "." in setting:
        all_gaps = np.concatenate([gaps for _, gaps in curves])
        span = _format_span(
            [format_percent(np.nanmin(all_gaps)), format_percent(np.nanmax(all_gaps))]
        )
        return f"Over its values, the mean inertia is {span} above the best found."
    sufficient_indices = []
    for _, gaps in curves:
        is_close = 1 + gaps <= (1 + INERTIA_TOLERANCE) * (1 + np.nanmin(gaps))
        # The values are ascending, and a larger tol is less effort.
        sufficient_indices.append(np.flatnonzero(is_close)[-1 if setting == "tol" else 0])
    values = curves[0][0]
    span = _format_span([str(values[pick(sufficient_indices)]) for pick in (min, max)])
    return (
        f"Each curve is within {INERTIA_TOLERANCE:.0%} of its lowest inertia at {setting}={span}."
    )


def _format_span(endpoints: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys(endpoints))
