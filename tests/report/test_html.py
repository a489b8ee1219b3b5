"""The report of a real sweep whose names contain markup, checked in Chromium."""

import json
import re

import pytest

pytestmark = pytest.mark.slow

DATASET = """_<script>alert("d")</script> 'é' $x_$ 数"""
BACKEND = """_<script>alert("b") 'ü' $y_$"""
ERROR = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def report_path(tmp_path_factory, run_cli, write_file):
    directory = tmp_path_factory.mktemp("page")
    write_file(
        directory / "custom_backend.py",
        f"""
        import kbench

        def fit(X, task):
            if task.k == 5:
                raise ValueError({ERROR!r})
            return kbench.Fit(task.centers, 1)
        """,
    )
    write_file(directory / f"conf/backend/{BACKEND}.yaml", "target: custom_backend.fit")
    experiment = {"backends": ["numpy", BACKEND], "dataset": [{"name": DATASET}], "k": "2..5"}
    text = json.dumps(experiment, ensure_ascii=False)
    write_file(directory / "conf/experiment/markup.yaml", f"# @package _global_\n{text}")
    overrides = ["+experiment=markup", "n_init=1", "track=false", "output_dir=out"]
    run_cli(*overrides, status=1, cwd=directory)
    return directory / "out/report.html"


@pytest.mark.parametrize("is_sandboxed", [False, True], ids=["file", "sandboxed iframe"])
def test_offline_rendering_and_escaping(browser, report_path, is_sandboxed):
    events = []

    def record_dialog(dialog):
        events.append(dialog.message)
        dialog.dismiss()

    def record_external_request(request):
        if request.url != report_path.as_uri():
            events.append(request.url)

    page = browser.new_page(offline=True)
    page.on("dialog", record_dialog)
    page.on("console", lambda message: events.append(message.text))
    page.on("request", record_external_request)
    if is_sandboxed:
        page.set_content('<iframe sandbox width="1200" height="700"></iframe>')
        html = report_path.read_text("utf-8")
        page.locator("iframe").evaluate("(frame, html) => frame.srcdoc = html", html)
        root = page.frame_locator("iframe")
    else:
        page.goto(report_path.as_uri())
        root = page

    assert "Which k?" in root.locator("#answers").inner_text()
    assert BACKEND in root.locator("#summary").inner_text()
    assert DATASET in root.locator("#datasets").inner_text()
    assert ERROR in root.locator("#failures").inner_text()
    assert root.locator("pre").inner_text().startswith("kbench +experiment=markup")
    assert root.locator("script").count() == 0
    assert DATASET in root.locator("h1").inner_text()
    assert root.locator("figure").count() == 6
    assert root.locator("html").evaluate("html => html.scrollWidth <= html.clientWidth")
    assert events == []
    page.close()


def test_rebuild_from_output_directory(run_cli, report_path):
    expected_html = report_path.read_bytes()
    report_path.unlink()
    run_cli("report", report_path.parent)
    assert report_path.read_bytes() == expected_html


@pytest.mark.parametrize(("width", "expected_column_count"), [(375, 1), (1280, 3)])
def test_figure_layout_and_label_size(browser, report_path, width, expected_column_count):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(report_path.as_uri())
    left_edges = page.locator(".panels svg").evaluate_all(
        "panels => panels.map(panel => Math.round(panel.getBoundingClientRect().left))"
    )
    font_sizes = page.locator("svg text").evaluate_all(
        """texts => texts.map(text => {
            const {a, b} = text.getScreenCTM();
            return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
        })"""
    )
    assert len(set(left_edges)) == expected_column_count
    assert min(font_sizes) >= 11
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()


def test_links_and_svg_references_resolve(report_path):
    html = report_path.read_text("utf-8")
    links = set(re.findall(r'<a href="([^"]+)"', html))
    assert links >= {"results.csv", "figures/ari.svg", "figures/ari.pdf", "tables/summary.tex"}
    assert all((report_path.parent / link).is_file() for link in links)
    assert (report_path.parent / "figures/ari.pdf").read_bytes().startswith(b"%PDF")
    ids = re.findall(r' id="([^"]+)"', html)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', html)) <= set(ids)
