"""Files and databases through the `kbench` command."""

import os
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest

pytestmark = pytest.mark.slow

TREES = "tag;height;girth;kind\n007;21,5;1,9;oak\n008;23;NA;oak\n009;9,8;0,6;ash\n010;22;2;oak\n"


def test_fit_output_has_source_rows_and_ids(run_cli, write_file):
    path = write_file("my data (é)/trees.csv", TREES)
    failed_result = run_cli("fit", path, "dataset.label=kind", "dataset.id=tag", status=2)
    assert "column girth" in failed_result.stderr
    overrides = ["dataset.label=Kind", "dataset.id=tag", "dataset.dropna=true", "output_dir=out"]
    result = run_cli("fit", path, *overrides)
    assert "3 rows" in result.stdout + result.stderr
    labels = pd.read_csv("out/labels.csv", dtype={"tag": str})
    assert (labels.row.tolist(), labels.tag.tolist()) == ([0, 2, 3], ["007", "009", "010"])
    assert labels.cluster[0] == labels.cluster[2] != labels.cluster[1]
    assert sorted(pd.read_csv("out/centers.csv").height) == [9.8, 21.75]


def test_password_is_absent_from_all_outputs(run_cli, postgres_database, postgres_url):
    postgres_database.execute(
        "CREATE TABLE t AS SELECT sin(i) a, cos(i) b FROM generate_series(1, 30) i"
    )
    address = f"{postgres_url.host}:{postgres_url.port}/{postgres_url.database}"
    environments_by_url = {
        postgres_database.url: {},
        f"postgresql://{postgres_url.username}@{address}": {"PGPASSWORD": postgres_url.password},
        "${oc.env:DATABASE_URL}": {"DATABASE_URL": postgres_database.url},
    }
    # The three sweeps share one MLflow store, which takes seconds to create.
    results = []
    for index, (url, env) in enumerate(environments_by_url.items()):
        arguments = ["dataset=sql", f"dataset.url={url}", "k=2", "seeds=1", "backends=[numpy]"]
        results += [
            run_cli(*arguments, "dataset.table=t", f"output_dir=out{index}", env=env),
            run_cli(*arguments, "dataset.table=t", "--dry-run", env=env),
            run_cli(*arguments, "dataset.table=nothing", env=env, status=2),
            run_cli(*arguments, "dataset.tabel=t", env=env, status=2),
        ]
        assert pd.read_csv(f"out{index}/results.csv").status.tolist() == ["ok"]

    paths = [path for path in Path().rglob("*") if path.is_file()]
    assert Path("mlflow.db") in paths
    file_outputs = [path.read_bytes() + os.fsencode(path) for path in paths]
    console_outputs = [(result.stdout + result.stderr).encode() for result in results]
    all_output = b"".join(file_outputs + console_outputs)
    for secret in (postgres_url.password, quote(postgres_url.password, safe=""), "s3cr"):
        assert secret.encode() not in all_output
