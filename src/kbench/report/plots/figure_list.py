"""Lists the figures of a sweep."""

from collections.abc import Iterator
from itertools import chain

from kbench.analysis.runtime_comparison import find_fixed_iteration_backends
from kbench.analysis.sweep_analysis import SweepAnalysis
from kbench.report.plots.clusters import iter_cluster_figures
from kbench.report.plots.convergence import iter_convergence_figures
from kbench.report.plots.figure import ReportFigure
from kbench.report.plots.legend import build_legend
from kbench.report.plots.metrics import iter_metric_figures
from kbench.report.plots.panels import MAX_SERIES, PanelSelector
from kbench.report.plots.pareto import iter_pareto_figures
from kbench.report.plots.rankings import iter_ranking_figures


def iter_figures(analysis: SweepAnalysis) -> Iterator[ReportFigure]:
    """Draw the figures one at a time, in the order of the page."""
    sweep = analysis.sweep
    datasets = analysis.datasets
    selector = PanelSelector(analysis)
    legend = build_legend(sweep, datasets[0].axes["backend"][:MAX_SERIES])
    rankings = iter_ranking_figures(sweep.manifest, analysis.dataset_ranking)
    metrics = iter_metric_figures(selector, sweep.metrics, datasets[0].primary_metric)
    return chain(
        iter_convergence_figures(selector),
        chain(metrics, rankings) if selector.swept_axes else chain(rankings, metrics),
        iter_pareto_figures(datasets, legend, find_fixed_iteration_backends(sweep.manifest)),
        iter_cluster_figures(sweep, datasets),
    )
