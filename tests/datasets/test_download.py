"""Datasets at a URL, served by a local HTTP server."""

import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from kbench.config.loader import load_config
from kbench.datasets.sources.file import FileSource
from kbench.errors import InputError

POINTS = gzip.compress(b"0.5 0.5\n1.5 0.5\n9.5 9.5\n8.5 9.5\n", mtime=0)
LABELS = b"1\n1\n2\n2\n"
CHECKSUM = hashlib.sha256(POINTS).hexdigest()
SECRET = "s3cr3t-Value-91"


class FileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        files = {"/points.data.gz": POINTS, "/points.labels": LABELS}
        content = files.get(self.path.partition("?")[0])
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: self.server.max_byte_count])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("KBENCH_DATA_DIR", "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), FileHandler) as server:
        server.requested_paths = []
        server.max_byte_count = None
        server.url = f"http://127.0.0.1:{server.server_port}/points.data.gz"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def stop_server(server):
    server.shutdown()
    server.server_close()


def load_url(url, **settings):
    return FileSource(path=url, **{"sha256": CHECKSUM} | settings).load()


def list_cached_files():
    return [path for path in Path("cache").rglob("*") if path.is_file()]


def test_download_once_and_then_work_offline(server):
    label_url = server.url.replace("data.gz", "labels")
    settings = {"label": label_url, "label_sha256": hashlib.sha256(LABELS).hexdigest().upper()}
    dataset = load_url(server.url, **settings)
    assert dataset.y.tolist() == [0, 0, 1, 1]
    assert (dataset.label_name, dataset.is_private) == ("points.labels", True)
    stop_server(server)
    cached_dataset = load_url(server.url, public=True, **settings)
    assert cached_dataset.X.tolist() == [[0.5, 0.5], [1.5, 0.5], [9.5, 9.5], [8.5, 9.5]]
    assert not cached_dataset.is_private
    assert len(server.requested_paths) == 2


def test_reject_wrong_checksum(server, run_cli):
    arguments = ("dataset=file", f"dataset.path={server.url}", f"dataset.sha256={'0' * 64}")
    result = run_cli(*arguments, "k=2", "track=false", status=2)
    assert f"is {CHECKSUM}, but dataset.sha256 is {'0' * 64}" in result.stderr
    assert list_cached_files() == []


def test_require_checksum_before_any_request(server):
    with pytest.raises(InputError, match=r"requires dataset\.sha256"):
        load_url(server.url, sha256=None)
    assert server.requested_paths == []


def test_discard_broken_download(server):
    server.max_byte_count = 10
    with pytest.raises(InputError, match=r"IncompleteRead|incomplete"):
        load_url(server.url)
    assert list_cached_files() == []
    server.max_byte_count = None
    assert len(load_url(server.url).X) == 4


def test_replace_corrupt_cached_file(server):
    load_url(server.url)
    (path,) = list_cached_files()
    path.write_bytes(gzip.compress(b"1 2\n3 5\n"))
    assert len(load_url(server.url).X) == 4


def test_use_file_that_user_saved_in_cache(server):
    stop_server(server)
    with pytest.raises(InputError, match=r"refused.*save the file as .*cache/points\.data\.gz"):
        load_url(server.url)
    Path("cache/points.data.gz").write_bytes(POINTS)
    assert len(load_url(server.url).X) == 4


def test_keep_other_file_of_same_name(server, write_file):
    path = write_file("cache/points.data.gz", "mine")
    assert len(load_url(server.url).X) == 4
    assert path.read_text() == "mine"


def test_verify_checksum_of_local_file():
    Path("points.data.gz").write_bytes(POINTS)
    assert len(load_url("points.data.gz").X) == 4
    with pytest.raises(InputError, match=r"dataset\.sha256 is 1111"):
        load_url("points.data.gz", sha256="1" * 64)


@pytest.mark.parametrize("file_name", ["points.data.gz", "absent.csv"])
@pytest.mark.parametrize(
    "template", ["http://ann:{secret}@{host}/{name}", "http://{host}/{name}?a=1&token={secret}"]
)
def test_mask_secret_in_url(server, capfd, template, file_name):
    url = template.format(secret=SECRET, host=f"127.0.0.1:{server.server_port}", name=file_name)
    config = load_config(["dataset=file", f"dataset.path={url}", f"dataset.sha256={CHECKSUM}"])
    (dataset,) = config.datasets
    assert dataset.name == file_name.partition(".")[0]
    if file_name == "absent.csv":
        with pytest.raises(InputError, match="404") as raised:
            dataset.source.load()
        description = str(raised.value)
    else:
        description = dataset.source.load().describe()
    assert SECRET not in str([description, config.to_dict(), capfd.readouterr()])
    assert SECRET not in str(list(Path().rglob("*")))
