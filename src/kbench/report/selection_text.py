"""Describes the selected k and n_init of one curve in sentences."""

from kbench.analysis.k_selection import ScorePeak
from kbench.analysis.n_init_selection import INERTIA_TOLERANCE, NInitSelection
from kbench.analysis.ranking import ARI, INERTIA
from kbench.report.ranking_text import format_gap_interval
from kbench.utils.formatting import format_list, format_number


def describe_k_by_ari(peak: ScorePeak | None) -> str:
    if peak is None:
        return ""
    return _describe_peak(peak, prefix="ARI peaks at")


def describe_k_without_labels(silhouette_peak: ScorePeak | None, elbow_k: int | None) -> str:
    sentences = []
    if silhouette_peak is not None:
        sentences.append(_describe_peak(silhouette_peak, prefix="The silhouette peaks at"))
    if elbow_k is not None:
        sentences.append(f"The elbow of the mean inertia is at k={elbow_k}.")
    if sentences:
        sentences.append("Without labels this is a hint, and no proof of clusters.")
    return " ".join(sentences)


def describe_n_init(selection: NInitSelection, is_k_swept: bool) -> str:
    index = selection.selected_index
    if selection.is_still_improving:
        sentences = [f"Inertia is still improving: {_describe_gain(selection, index - 1)}"]
    else:
        sentences = [_describe_sufficient_n_init(selection)]
        if index > 0:
            sentences.append(_describe_gain(selection, 0))
        if selection.is_half_insufficient:
            sentences.append("It may be still improving: half as many restarts were not enough.")
    if is_k_swept:
        sentences.append(f"That is at k={selection.k}, and no other k needs more restarts.")
    return " ".join(sentences)


def _describe_peak(peak: ScorePeak, prefix: str) -> str:
    location = f"k={peak.k} ({format_number(peak.mean_score)})"
    if not peak.tied_ks:
        gap = format_gap_interval(ARI, peak.runner_up_gap)
        text = f"{prefix} {location}, {gap} above the next, k={peak.runner_up_k}."
        if peak.is_at_boundary:
            text += " That is the end of the range tried."
        return text

    tied_ks = format_list([str(k) for k in peak.tied_ks])
    if peak.is_tie_exact:
        return f"{prefix} {location}, and is identical at k={tied_ks}."
    return f"{prefix} {location}, but is not significantly lower at k={tied_ks}."


def _describe_sufficient_n_init(selection: NInitSelection) -> str:
    index = selection.selected_index
    text = (
        f"n_init={selection.n_inits[index]} is the smallest whose expected inertia is "
        f"within {INERTIA_TOLERANCE:.0%} of n_init={selection.n_inits[-1]}'s"
    )
    if selection.is_conclusive:
        return f"{text}."
    return f"{text}, though the gap may be wider."


def _describe_gain(selection: NInitSelection, index: int) -> str:
    """Describe the gain of the largest n_init over the one at `index`."""
    gain = format_gap_interval(INERTIA, selection.gaps[index], selection.mean_inertias[index])
    return (
        f"n_init={selection.n_inits[-1]} lowers the expected inertia by {gain} "
        f"from n_init={selection.n_inits[index]}."
    )
