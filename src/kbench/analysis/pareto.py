"""The trade-off between quality and time."""

from dataclasses import dataclass

import numpy as np

from kbench.analysis.result_arrays import ResultArrays
from kbench.analysis.statistics import ROUNDING_TOLERANCE, compute_mean
from kbench.contract import Array


@dataclass(frozen=True)
class TradeOff:
    """Means over seeds and k, as backend x init x threads x n_init.

    Attributes:
        seconds: The time of the fits and of their initialization.
        relative_inertia: The inertia divided by the lowest of any trial at the same k.
    """

    seconds: Array
    relative_inertia: Array


def compute_trade_off(arrays: ResultArrays) -> TradeOff:
    """Return each configuration's time and quality.

    They are NaN if it lacks a k that others finished, because its mean would not be comparable.
    """
    inertia = arrays.get_values("inertia")
    lowest_inertia = np.fmin.reduce(inertia, arrays.get_other_dimensions("k"))
    is_usable_k = lowest_inertia > 0
    k_count = is_usable_k.sum()

    mean_inertia = compute_mean(inertia)[..., is_usable_k, :]
    relative_inertia = mean_inertia / lowest_inertia[is_usable_k, None]
    total_seconds = arrays.get_values("time_s") + arrays.get_values("init_time_s")
    mean_seconds = compute_mean(total_seconds)[..., is_usable_k, :]
    with np.errstate(invalid="ignore"):
        return TradeOff(mean_seconds.sum(-2) / k_count, relative_inertia.sum(-2) / k_count)


def find_pareto_front(costs: Array, losses: Array) -> Array:
    """Return the indices of the points that no other point dominates, by ascending cost."""
    order = np.lexsort((losses, costs))
    sorted_losses = losses[order]
    lowest_previous_losses = np.minimum.accumulate(np.append(np.inf, sorted_losses))[:-1]
    return order[sorted_losses < lowest_previous_losses * (1 - ROUNDING_TOLERANCE)]
