"""Synthetic sweeps with known results, written as real output directories."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from kbench.storage.file_names import JOURNAL_NAME, MANIFEST_NAME, SAMPLES_NAME
from kbench.storage.journal import JobRecord, append_record
from kbench.storage.manifest import BackendInfo, DatasetInfo, Manifest
from kbench.storage.results import read_sweep
from kbench.storage.samples import Sample, serialize_samples

ROW_COUNT = 200
MAX_K_WITH_CENTERS = 50

DEFAULT_METRICS = {"inertia": 100.0, "n_iter": 7, "time_s": 1.0}
DEFAULT_SCORE = 0.5
DEFAULT_SETTINGS = {
    "seeding_version": 1,
    "sweep_id": "0",
    "experiment": "synthetic",
    "command": "kbench k=3",
    "inits": ["k-means++"],
    "n_inits": [1],
    "seeds": 5,
    "threads": [1],
    "max_iter": 300,
    "tol": 1e-4,
    "match_iterations": None,
    "figure_formats": ["png"],
    "environment": {"cpu": "test"},
}


@pytest.fixture
def create_sweep(tmp_path):
    """Write a sweep, and read it back as `SweepResults`.

    `simulate_start` receives a start's job settings and its `index`. It returns the metrics that
    differ from the defaults, or a `status` and an `error`, or None for a job that has not run.
    """

    def create_sweep(
        simulate_start=lambda start: {},
        *,
        backends=("a", "b"),
        datasets=("data",),
        ks=(3,),
        ignores=None,
        is_labeled=True,
        start_count=None,
        **settings,
    ):
        manifest = Manifest(
            datasets=[build_dataset_info(name, ks, is_labeled) for name in datasets],
            backends=[build_backend_info(name, ignores or {}) for name in backends],
            **DEFAULT_SETTINGS | settings,
        )
        output_directory = Path(tempfile.mkdtemp(dir=tmp_path))
        sample = build_sample(is_labeled)
        start_count = start_count or manifest.n_inits[-1]
        write_sweep(output_directory, manifest, sample, simulate_start, start_count)
        return read_sweep(output_directory)

    return create_sweep


def build_dataset_info(name, ks, is_labeled):
    return DatasetInfo(
        name=name,
        description="synthetic",
        content_hash="",
        input_hash="",
        n_samples=ROW_COUNT,
        n_features=2,
        k_values=ks,
        is_labeled=is_labeled,
        distinct_row_count=None,
        is_private=False,
    )


def build_backend_info(name, ignores_by_backend):
    return BackendInfo(
        name=name,
        target="synthetic.fit",
        options={},
        is_lloyd=False,
        ignores=ignores_by_backend.get(name, ()),
        draws_boxes=name == "bbox",
        backend_hashes=[""],
    )


def build_sample(is_labeled):
    points = np.random.default_rng(0).normal(size=(ROW_COUNT, 2))
    if not is_labeled:
        return Sample(points, ("x", "y"), None, ())
    y = (points[:, 0] > 0).astype(int)
    return Sample(points, ("x", "y"), y, ("left", "right"))


def write_sweep(output_directory, manifest, sample, simulate_start, start_count):
    samples = {dataset.name: sample for dataset in manifest.datasets}
    (output_directory / MANIFEST_NAME).write_text(manifest.model_dump_json(), "utf-8")
    (output_directory / SAMPLES_NAME).write_text(serialize_samples(samples))
    with (output_directory / JOURNAL_NAME).open("wb") as journal:
        for key in manifest.list_job_keys():
            job_settings = key._asdict()
            record = simulate_job(job_settings, start_count, sample, simulate_start)
            if record is not None:
                append_record(journal, record)


def simulate_job(job_settings, start_count, sample, simulate_start):
    score_name = "silhouette" if sample.y is None else "ari"
    fields = {"status": "ok", "error": ""}
    start_results = []
    for index in range(start_count):
        result = simulate_start(SimpleNamespace(**job_settings, index=index))
        if result is None:
            return None
        if "status" in result:
            fields |= result
            break
        start_results.append(DEFAULT_METRICS | {score_name: DEFAULT_SCORE} | result)

    k = job_settings["k"]
    if job_settings["seed"] == 0 and k <= MAX_K_WITH_CENTERS and fields["status"] == "ok":
        centers = sample.points[:k]
        labels = np.linalg.norm(sample.points[:, None] - centers, axis=2).argmin(axis=1)
        fields |= {"centers": centers.tolist(), "labels": labels.tolist()}
    # Only the scores remain in `start_results` after this loop.
    for metric in DEFAULT_METRICS:
        fields[metric] = [result.pop(metric) for result in start_results]
    return JobRecord(
        **job_settings,
        **fields,
        backend_hash="",
        host="",
        init_time_s=[0.0] * len(start_results),
        scores=start_results,
    )
