"""The tables that describe what a sweep ran, and where."""

from kbench.report.labels import format_truncated_range
from kbench.report.tables import ReportTable
from kbench.storage.manifest import Manifest


def build_setup_tables(manifest: Manifest) -> list[ReportTable]:
    backend_rows = []
    for backend in manifest.backends:
        options = [f"{key}={value}" for key, value in backend.options.items() if value is not None]
        ignores = ", ".join(backend.ignores)
        software = ", ".join(f"{name} {version}" for name, version in backend.environment.items())
        backend_rows.append([backend.name, backend.target, " ".join(options), ignores, software])
    dataset_rows = [
        [dataset.name, format_truncated_range(dataset.k_values), dataset.description]
        for dataset in manifest.datasets
    ]
    environment_rows = [list(item) for item in manifest.environment.items()]
    backend_header = ["backend", "target", "options", "ignores", "software"]
    return [
        ReportTable("backends", "Backends", backend_header, backend_rows),
        ReportTable("datasets", "Datasets", ["dataset", "k", "content"], dataset_rows),
        ReportTable("environment", "Environment", ["name", "value"], environment_rows),
    ]
