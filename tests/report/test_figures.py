import io
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from PIL import Image

from kbench.analysis.pareto import compute_trade_off
from kbench.analysis.result_arrays import build_result_arrays
from kbench.analysis.sweep_analysis import analyze_sweep
from kbench.report.content import ReportContent
from kbench.report.html import build_report
from kbench.report.plots.axes import draw_axis
from kbench.report.plots.figure import render_figure, use_report_style
from kbench.report.plots.figure_list import iter_figures
from kbench.report.plots.layout import create_panel_grid
from kbench.report.plots.legend import build_legend
from kbench.report.plots.pareto import iter_pareto_figures
from kbench.report.plots.scatter import compute_bounding_boxes, render_clusters_png
from kbench.storage.results import read_sweep
from kbench.storage.samples import Sample
from kbench.utils.colors import assign_backend_colors

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")

CRASH = {"status": "crash", "error": "killed"}
REQUIRED_FILES = {
    "report.html",
    "figures/ari.png",
    "figures/inertia.png",
    "figures/n_iter.png",
    "figures/time_s.png",
}


def draw_panels(sweep, figure_name):
    with use_report_style():
        figures = iter_figures(analyze_sweep(sweep))
        return next(figure.grid.axes for figure in figures if figure.name == figure_name)


def get_texts(ax):
    return [text.get_text() for text in ax.texts]


def get_curves(ax):
    """Return the points of the lines that have a backend's markers."""
    return [line.get_xydata() for line in ax.lines if line.get_markeredgecolor() == "white"]


def decode_png(png):
    return np.asarray(Image.open(io.BytesIO(png)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start_result", "settings"),
    [
        ({}, {"backends": "a", "seeds": 1}),
        ({"inertia": 0.0, "n_iter": None, "ari": 0.0}, {"ks": [2, 3]}),
        ({"inertia": 1e290}, {"threads": [1, 2], "is_labeled": False}),
        (CRASH, {"n_inits": [1, 2]}),
        (None, {"datasets": "xy"}),
        ({}, {"backends": "abcdefg", "inits": ["k-means++", "random", "maxmin", "native"]}),
    ],
    ids=["one trial", "zeros", "unlabeled", "all failed", "no jobs run", "many curves"],
)
def test_required_files_for_edge_cases(create_sweep, start_result, settings):
    sweep = create_sweep(lambda start: start_result, **settings)
    assert set(build_report(ReportContent(sweep))) >= REQUIRED_FILES


@pytest.mark.parametrize(
    ("settings", "expected_label"),
    [
        ({"n_inits": [1, 2], "ks": [2, 3]}, "n_init"),
        ({"ks": [2, 3], "threads": [1, 2]}, "k"),
        ({"threads": [1, 2]}, "threads"),
        ({}, "inertia"),
    ],
)
def test_x_axis_selection(create_sweep, settings, expected_label):
    panels = draw_panels(create_sweep(**settings), "inertia")
    assert expected_label in get_texts(panels[0])
    assert not {"n_init", "k", "threads"} - {expected_label} & set(get_texts(panels[0]))


def test_curve_means_band_and_gap(create_sweep):
    def simulate_start(start):
        if start.k == 3 or start.seed == 0:
            return CRASH
        return {"inertia": 10.0**start.k + start.seed}

    (ax,) = draw_panels(create_sweep(simulate_start, backends="a", ks=range(1, 6)), "inertia")
    (curve,) = get_curves(ax)
    assert curve[:, 1] == pytest.approx([12.5, 102.5, np.nan, 10_002.5, 100_002.5], nan_ok=True)
    assert ax.collections[0].get_paths()[0].vertices[:, 1].min() == 11
    assert ax.get_yscale() == "log"


@pytest.mark.slow
def test_identical_curves_remain_visible(create_sweep):
    names = ["numpy", "bbox", "sklearn", "fast", "faiss", "scipy", "sklearnex"]
    sweep = create_sweep(lambda start: {"inertia": 100 - start.k}, backends=names, ks=range(1, 50))
    (ax,) = draw_panels(sweep, "inertia")
    pixels = decode_png(render_figure(ax.figure, "png"))[:, int(ax.bbox.x0) : int(ax.bbox.x1)]
    for color in assign_backend_colors(names).values():
        rgb = list(bytes.fromhex(color.removeprefix("#")))
        assert (pixels == rgb).all(axis=2).sum() > 20


@pytest.mark.slow
def test_panel_and_point_limits(create_sweep):
    sweep = create_sweep(datasets="uvwxyz1234", ks=range(1, 300), backends="a", seeds=1)
    panels = draw_panels(sweep, "ari")
    assert len(panels) == 6
    assert max(len(line.get_xdata()) for line in panels[0].lines) <= 200


@pytest.mark.slow
def test_backend_limit(create_sweep):
    names = [f"backend{index}" for index in range(10, 27)]
    (panel_at_limit,) = draw_panels(create_sweep(backends=names[:14]), "ari")
    files_over_limit = build_report(ReportContent(create_sweep(backends=names)))
    expected_shape = decode_png(render_figure(panel_at_limit.figure, "png")).shape
    assert decode_png(files_over_limit["figures/ari.png"]).shape == expected_shape
    assert b"only the first 14 backends" in files_over_limit["report.html"]


def test_pareto_front_excludes_fixed_iteration_and_incomplete_backends(create_sweep):
    seconds = {"a": 2, "b": 3, "c": 1, "d": 1}
    inertias = {"a": 110, "b": 100, "c": 100, "d": 100}

    def simulate_start(start):
        if start.backend == "d" and start.k == 3:
            return CRASH
        return {"time_s": seconds[start.backend], "inertia": inertias[start.backend]}

    sweep = create_sweep(simulate_start, backends="abcd", ks=[2, 3])
    datasets = build_result_arrays(sweep)
    relative_inertia = compute_trade_off(datasets[0]).relative_inertia
    assert relative_inertia.ravel() == pytest.approx([1.1, 1, 1, np.nan], nan_ok=True)
    (pareto,) = iter_pareto_figures(datasets, build_legend(sweep, "abcd"), ["c"])
    (ax,) = pareto.grid.axes
    (front,) = [line.get_xydata() for line in ax.lines if line.get_drawstyle() == "steps-post"]
    assert front[:2].ravel() == pytest.approx([2, 10, 3, 0])
    assert set(get_texts(ax)) & set("abcd") == set("abc")


@pytest.mark.slow
def test_svg_text_escaping(create_sweep):
    backend_name = "_a<b>$x_$ é"
    backends = [backend_name, "escape\x1b"]
    sweep = create_sweep(backends=backends, ks=[2, 3], figure_formats=["png", "svg", "pdf"])
    files = build_report(ReportContent(sweep))
    png_names = [name for name in files if name.endswith(".png")]
    assert png_names
    for png_name in png_names:
        svg = ElementTree.fromstring(files[png_name.replace(".png", ".svg")])
        assert backend_name in "".join(svg.itertext())


@pytest.mark.slow
def test_report_without_sample_omits_centers(create_sweep):
    sweep = replace(create_sweep(backends="a"), samples={})
    modified_jobs = {
        key: job.model_copy(update={"centers": [[7, 7]] * 3}) for key, job in sweep.jobs.items()
    }
    files = build_report(ReportContent(sweep))
    assert not any("clusters" in name for name in files)
    assert files == build_report(ReportContent(replace(sweep, jobs=modified_jobs)))


@pytest.mark.slow
def test_matplotlib_state_isolation(create_sweep):
    sweep = create_sweep(backends="a", figure_formats=["png", "svg", "pdf"])
    expected_files = build_report(ReportContent(sweep))
    with matplotlib.rc_context({"text.usetex": True, "figure.dpi": 20}):
        expected_params = matplotlib.rcParams.copy()
        expected_backend = matplotlib.get_backend(auto_select=False)
        assert build_report(ReportContent(sweep)) == expected_files
        # Comparing with == would make RcParams select a Matplotlib backend.
        assert dict.__eq__(expected_params, matplotlib.rcParams)
        assert matplotlib.get_backend(auto_select=False) == expected_backend


@pytest.mark.parametrize("feature_names", [("x",), ("$x_$", "数")])
def test_scatter_with_boxes_and_empty_cluster(feature_names):
    points = np.array([[0.0, 1], [1, 0], [5, 5], [6, 7]])[:, : len(feature_names)]
    sample = Sample(points, feature_names, None, ())
    labels = np.array([0, 0, 2, 2])
    boxes = compute_bounding_boxes(sample, labels, 3)
    assert boxes[:, :, 0].ravel() == pytest.approx([0, 1, np.nan, np.nan, 5, 6], nan_ok=True)
    without_boxes = render_clusters_png(sample, labels, points[:3], "title")
    with_boxes = render_clusters_png(sample, labels, points[:3], "title", boxes)
    assert (decode_png(without_boxes) != decode_png(with_boxes)).any()


@hypothesis_settings(max_examples=40)
@given(st.floats(-1, 1), st.integers(-8, 12), st.floats(1, 10), st.integers(-7, 1))
def test_linear_tick_labels_state_their_positions(start, exponent, width, width_exponent):
    low = start * 10.0**exponent
    extent = width * 10.0 ** (exponent + width_exponent)
    (ax,) = create_panel_grid([""]).axes
    ax.set_ylim(low, low + extent)
    draw_axis(ax, "y", "v")
    *tick_texts, label = ax.texts
    plain_digits = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹\N{MINUS SIGN}", "-0123456789-")
    offset, power = re.fullmatch(
        r"v(?: ([+-]\S+))?(?: \(.10(\S+)\))?", label.get_text().translate(plain_digits)
    ).groups("0")
    assert len(tick_texts) >= 2
    for text in tick_texts:
        value = float(text.get_text().translate(plain_digits)) * 10.0 ** int(power) - float(offset)
        assert value == pytest.approx(text.get_position()[1], rel=0, abs=1e-3 * extent)


def test_time_figure_shows_initialization(create_sweep):
    sweep = create_sweep(backends="a", n_inits=[1, 2])
    sweep = replace(sweep, results=sweep.results.assign(init_time_s=7.0 * sweep.results["n_init"]))
    (ax,) = draw_panels(sweep, "time_s")
    assert [line.get_ydata().tolist() for line in ax.lines[:2]] == [[1, 2], [7, 14]]


def test_extra_column_has_figure(create_sweep):
    sweep = create_sweep(lambda start: {"extra.distances": 10.0 * start.k}, ks=[2, 3])
    (ax,) = draw_panels(sweep, "extra.distances")
    assert get_curves(ax)[0].tolist() == [[2, 20], [3, 30]]


def test_ranking_figures(create_sweep):
    inertias = {"a": 100, "b": 110}
    sweep = create_sweep(lambda start: {"inertia": inertias[start.backend]}, datasets="stuvwxyz")
    (diagram,) = draw_panels(sweep, "critical_difference")
    assert get_texts(diagram)[:2] == ["a (1.00)", "b (2.00)"]
    (profile,) = draw_panels(sweep, "performance_profile")
    assert profile.lines[0].get_xydata()[0].tolist() == [0, 100]
    assert profile.lines[1].get_xydata()[:2].ravel() == pytest.approx([0, 0, 10, 100])


@pytest.mark.slow
def test_curves_over_swept_keys_and_max_iter(run_cli, write_file):
    write_file(
        "conf/backend/minibatch.yaml",
        "target: sklearn.cluster.MiniBatchKMeans\noptions: {batch_size: 16}",
    )
    keys = ["dataset.n_samples=100,200,400", "backend.minibatch.batch_size=16,64"]
    fixed = ["seeds=1", "n_init=1", "track=false", "figure_formats=[svg]", "output_dir=out"]
    run_cli("backends=[minibatch,numpy]", "max_iter=0,1,3", *keys, *fixed)
    sweep = read_sweep(Path("out"))
    results = sweep.results
    sweep = replace(sweep, results=results.assign(time_s=1e-6 * results["n_samples"] ** 2))
    with use_report_style():
        grids = {figure.name: figure.grid for figure in iter_figures(analyze_sweep(sweep))}

    option_grid = grids["inertia_by_backend.batch_size"]
    assert [swatch.label for swatch in option_grid.swatches] == ["minibatch", "numpy"]
    minibatch_curve, numpy_curve = get_curves(option_grid.axes[0])
    assert minibatch_curve[:, 0].tolist() == [16, 64]
    assert numpy_curve[0, 1] == numpy_curve[1, 1]

    (scaling,) = grids["time_s_by_dataset.n_samples"].axes
    assert (scaling.get_xscale(), scaling.get_yscale()) == ("log", "log")
    assert get_texts(scaling).count("exponent 2.00") == 3
    assert "peak_memory_mb_by_dataset.n_samples" in grids

    trials = results.query("backend == 'numpy' and n_samples == 100")
    curve = get_curves(grids["convergence_iterations"].axes[0])[-1]
    assert curve[:, 0].tolist() == trials["n_iter"].tolist()
    assert curve[:, 1] == pytest.approx(100 * (trials["relative_inertia"].to_numpy() - 1))
