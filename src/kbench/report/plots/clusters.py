"""Selects the clusterings that a sweep's scatter plots show."""

from collections.abc import Iterator, Sequence

import numpy as np

from kbench.analysis.result_arrays import ResultArrays
from kbench.report.plots.figure import ReportFigure
from kbench.report.plots.scatter import (
    ClusteringPanel,
    build_clusters_grid,
    compute_bounding_boxes,
)
from kbench.storage.journal import JobKey
from kbench.storage.results import SweepResults

_MAX_TOTAL_PANELS = 18
_MAX_BACKENDS = 8
_SEED_WITH_CENTERS = 0


def iter_cluster_figures(
    sweep: SweepResults, datasets: Sequence[ResultArrays]
) -> Iterator[ReportFigure]:
    """Yield a figure for each dataset, until the figures have `_MAX_TOTAL_PANELS` panels."""
    panel_count = 0
    for index, arrays in enumerate(datasets):
        # If a dataset's sample is withheld, its centers must not appear in the report either.
        if arrays.dataset not in sweep.samples:
            continue
        clusterings = _collect_clusterings(sweep, arrays)[:_MAX_BACKENDS]
        if not clusterings:
            continue
        panel_count += len(clusterings) + 1  # One panel is reserved for the true classes.
        if panel_count > _MAX_TOTAL_PANELS:
            return

        sample = sweep.samples[arrays.dataset]
        row_count = sweep.manifest.datasets[index].n_samples
        caption = (
            f"{arrays.dataset}: each backend's best start of seed {_SEED_WITH_CENTERS}, "
            f"on {len(sample.points):,} of the {row_count:,} points."
        )
        if any(clustering.boxes is not None for clustering in clusterings):
            caption += " Boxes bound the points shown."
        name = "clusters" if len(datasets) == 1 else f"clusters_{index + 1}"
        yield ReportFigure(name, caption, build_clusters_grid(sample, clusterings))


def _collect_clusterings(sweep: SweepResults, arrays: ResultArrays) -> list[ClusteringPanel]:
    """Return each backend's clustering at the best k, for its first init that has a result."""
    manifest = sweep.manifest
    sample = sweep.samples[arrays.dataset]
    k = arrays.axes["k"][arrays.best_k_index]
    settings = (manifest.threads[0], manifest.max_iters[-1], manifest.tols[0])
    clusterings = []
    for backend in manifest.backends:
        for init in manifest.inits:
            key = JobKey(arrays.dataset, backend.name, k, init, _SEED_WITH_CENTERS, *settings)
            job = sweep.jobs.get(key)
            if job is None or not job.centers:
                continue
            labels = np.array(job.labels)
            boxes = compute_bounding_boxes(sample, labels, k) if backend.draws_boxes else None
            title = f"{backend.name}\nk={k}, {init}"
            clusterings.append(ClusteringPanel(title, labels, np.array(job.centers), boxes))
            break
    return clusterings
