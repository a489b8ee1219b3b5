"""`kbench ui`, in a real browser."""

import signal
import subprocess

import psutil
import pytest
from playwright.sync_api import expect

DATASET_NAME = """<script>document.title='x'</script> "Größe" $a$"""
BACKEND_NAME = """<script> 'é' "$b$\""""
TIMEOUT_MS = 60_000


@pytest.mark.usefixtures("_track_in_process")
def test_link_opens_latest_curves(
    run_cli,
    copy_empty_store,
    start_process,
    write_file,
    browser,
    find_free_port,
    wait_until,
    filter_running_processes,
):
    copy_empty_store()
    write_file(f"conf/backend/{BACKEND_NAME}.yaml", "target: kbench.implementations.lloyd.fit")
    experiment = f"backends:\n  - bbox\n  - {BACKEND_NAME}\nk: 2..5\nseeds: 2"
    write_file("conf/experiment/markup.yaml", experiment)
    run_cli("+experiment=markup", "backends=[numpy]")
    run_cli("+experiment=markup", "dataset=[blobs]", f"dataset.name={DATASET_NAME}")

    port = find_free_port()
    dashboard = start_process("kbench", "ui", "--port", port, stdout=subprocess.PIPE).leader
    url = dashboard.stdout.readline().decode().strip()
    descendants = psutil.Process(dashboard.pid).children(recursive=True)
    assert find_listening_addresses(descendants) == {("127.0.0.1", port)}

    page = browser.new_page(viewport={"width": 1600, "height": 1300})
    page.set_default_timeout(TIMEOUT_MS)
    page.goto(url)
    page.wait_for_selector(".js-plotly-plot .scatterlayer .trace")
    traces = page.eval_on_selector(".js-plotly-plot", "plot => plot.data.map(trace => trace.x)")
    assert {tuple(steps) for steps in traces} == {(2, 3, 4, 5)}
    backend_link = page.get_by_role("link", name=f"{BACKEND_NAME} · ")
    expect(backend_link).to_be_visible()
    expect(page.get_by_role("link", name="numpy")).to_have_count(0)

    search_box = page.get_by_test_id("search-box")
    search_box.fill("params.backend = 'bbox' and params.seeds = '2'")
    search_box.press("Enter")
    expect(backend_link).to_have_count(0, timeout=TIMEOUT_MS)
    page.get_by_role("link", name="bbox · ").click()
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Open the report").click()
    report = popup.value.frame_locator("iframe").locator("body")
    expect(report).to_contain_text(DATASET_NAME, timeout=TIMEOUT_MS)
    expect(report).to_contain_text(BACKEND_NAME)
    assert report.evaluate("body => body.ownerDocument.title") != "x"
    page.context.close()

    dashboard.send_signal(signal.SIGINT)
    assert dashboard.wait(30) == 0
    wait_until(lambda: not filter_running_processes(descendants))


def find_listening_addresses(processes):
    addresses = set()
    for process in processes:
        for connection in process.net_connections():
            if connection.status == psutil.CONN_LISTEN:
                addresses.add(connection.laddr)
    return addresses


def test_missing_store(run_cli):
    assert "Run a sweep here first" in run_cli("ui", status=2).stderr
