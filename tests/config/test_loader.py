"""Tests of `load_config`: overrides, config files and error messages."""

from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kbench.config.hydra_adapter import parse_override
from kbench.config.loader import load_config
from kbench.config.search_path import BUILTIN_CONFIG_DIRECTORY, ConfigSearchPath
from kbench.errors import InputError

PACKAGE_HEADER = "# @package _global_\n"


def load_arguments(arguments):
    return load_config(arguments.split())


def get_names(items):
    return [item.name for item in items]


def test_default_config():
    config = load_arguments("")
    settings = config.settings
    assert get_names(config.backends) == ["numpy", "bbox", "sklearn"]
    assert get_names(config.datasets) == ["blobs"]
    assert (settings.k, settings.n_init, settings.seeds) == (None, (10,), 5)
    assert (settings.max_iter, settings.tol, settings.threads) == ((300,), (1e-4,), (1,))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ConfigSearchPath(BUILTIN_CONFIG_DIRECTORY).list_files("experiment")
)
def test_load_builtin_experiment(name):
    assert load_arguments(f"+experiment={name}").experiment == name


@pytest.mark.parametrize("text", ["2..4", "2,3,4", "[4,2,3,3]", "range(2,5)", "[2..3,4]", "'2..4'"])
def test_parse_range_syntax(text):
    assert load_arguments(f"k={text}").settings.k == (2, 3, 4)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("dataset=[blobs,iris]", ["blobs", "iris"]),
        ("dataset=wine,iris", ["wine", "iris"]),
        ("dataset.std=1,2", ["blobs[std=1]", "blobs[std=2]"]),
        ("dataset.std=[1,2,3,4]", ["blobs"]),
        ("dataset.seed=0..1 dataset.std=3", ["blobs[seed=0]", "blobs[seed=1]"]),
        ("dataset=file dataset.path=a/données(1)=x.csv dataset.columns=a,b", ["données(1)=x"]),
        ("dataset=file dataset.path=p.csv dataset.skip=2,3", ["p"]),
    ],
)
def test_select_datasets(arguments, expected):
    assert get_names(load_arguments(arguments).datasets) == expected


@given(st.text(min_size=1).filter(lambda text: text[0] not in "'\"" and text != "null"))
def test_parse_query_verbatim(text):
    assert parse_override(f"dataset.query={text}").values == (text,)


def test_sweep_backend_options():
    config = load_arguments(
        "backends=[bbox,my.km.fit] backend.bbox.min_offset=1,2 backend.my.km.fit.m=3"
    )
    assert {backend.name: backend.options for backend in config.backends} == {
        "bbox[min_offset=1]": {"min_offset": 1},
        "bbox[min_offset=2]": {"min_offset": 2},
        "my.km.fit": {"m": 3},
    }


def test_init_rows_implied_settings():
    settings = load_arguments("init_rows=[0,3,5]").settings
    assert (settings.k, settings.n_init, settings.init) == ((3,), (1,), ("given",))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("+experimnt=k_sweep", "Did you mean experiment?"),
        ("+experiment=k_swep", "Did you mean k_sweep?"),
        ("n_inti=3", "Did you mean n_init?"),
        ("+n_inti=3", "Did you mean n_init?"),
        ("init=kmeans++", "Did you mean k-means++?"),
        ("dataset=irs", "Did you mean iris?"),
        ("datset.std=1", "Did you mean dataset.std?"),
        ("dataset.sdt=1", "Did you mean dataset.std?"),
        ("dataset.dtype=float23", "Did you mean float32?"),
        ("dataset=points.csv", "dataset=file dataset.path=points.csv"),
        ("dataset.path=points.csv", "needs dataset=file"),
        ("dataset=[iris,iris]", "2 datasets are named iris"),
        ("dataset=iris dataset.std=2", "dataset.std is not a setting"),
        ("backends=[sklern]", "Did you mean sklearn?"),
        ("backends=[]", "empty"),
        ("backends=[numpy,numpy]", "twice"),
        ("backends=[mykm.py]", "dotted path"),
        ("backend=sklearn", "Did you mean backends?"),
        ("backend.bbx.min_offset=1", "Did you mean bbox?"),
        ("metrics=[silouette]", "Did you mean silhouette?"),
        ("dataset.n_features=5", "contradicts dataset.centers"),
        ("dataset.std=[1,2]", "4 centers"),
        ("dataset.std=-1", "greater than or equal to 0"),
        ("dataset.n_samples=1e10", "limit"),
        ("k=5..2", "the range 5..2 is empty"),
        ("k=range(5,2)", "empty"),
        ("k=[]", "empty"),
        ("k=1..999999999", "limit"),
        ("k=0", "greater than or equal to 1"),
        ("k=2.5", "integer"),
        ("k=true", "number"),
        ("tol=nan", "finite"),
        ("max_iter=-2", "-1 for no limit"),
        ("seeds=1,2", "integer"),
        ("init_rows=[0,1] k=3", "k contradicts init_rows"),
        ("init_rows=[0,1] n_init=10", "n_init contradicts init_rows"),
        ("init_rows=[0,1] init=random", "init contradicts init_rows"),
        ("init_rows=[0] init_centers=[[1,1]]", "give one of them"),
        ("workers=2 scheduler=tcp://127.0.0.1:1", "contradict"),
        ("tol=${oc.env:KBENCH_NO_SUCH_VARIABLE}", "KBENCH_NO_SUCH_VARIABLE"),
        ("k", "k=3"),
        ("k=glob(*)", "as a list"),
        ("+experiment=k_sweep +experiment=speed", "one +experiment"),
        ("dataset.name=iris", "write dataset=iris"),
        ("dataset=postgresql://me:s3cr3t@db.example/x", "me:***@"),
    ],
)
def test_reject_invalid_overrides(arguments, message):
    with pytest.raises(InputError) as error:
        load_arguments(arguments)
    assert message in str(error.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "expected_names"),
    [
        ("dataset: iris", ["iris"]),
        ("defaults:\n  - speed\n  - override /dataset: iris", ["iris"]),
        ("dataset: {path: points.csv}", ["points"]),
        ("dataset: [iris, mine]", ["iris", "mine"]),
        ("defaults:\n  - override /dataset: mine", ["mine"]),
        ("defaults:\n  - override /dataset: [iris, wine]", ["iris", "wine"]),
        ("dataset:\n  - {name: a, std: 2}\n  - wine", ["a", "wine"]),
    ],
)
def test_load_user_config_files(write_file, text, expected_names):
    write_file("conf/config.yaml", "this: [is invalid YAML")
    write_file("conf/dataset/mine.yaml", "defaults: [blobs]\nn_samples: 77\n")
    write_file("conf/experiment/e.yaml", f"{PACKAGE_HEADER}{text}\nk: 2..3\n")
    config = load_arguments("+experiment=e")
    assert (get_names(config.datasets), config.settings.k) == (expected_names, (2, 3))
    (dataset,) = load_arguments("+experiment=e dataset=mine").datasets
    assert (dataset.source.n_samples, dataset.source.centers[3]) == (77, (10, 20))


def test_experiment_dotted_keys(write_file):
    write_file(
        "conf/experiment/e.yaml", "dataset.std: 2\ndataset.seed: 3\nbackend.bbox.min_offset: 4"
    )
    config = load_arguments("+experiment=e dataset.seed=5")
    source = config.datasets[0].source
    assert (source.std, source.seed, config.backends[1].options) == (2, 5, {"min_offset": 4})


def test_experiment_defaults_list_with_config_dir(write_file):
    text = "defaults: [n_init_sweep]\ndataset: {std: 2}\nbackend: {bbox: {min_offset: 3}}\n"
    write_file("my configs/experiment/e.yaml", PACKAGE_HEADER + text)
    config = load_config(["+experiment=e", "k=3"], "my configs")
    assert (config.settings.k, len(config.settings.n_init)) == ((3,), 49)
    assert (config.datasets[0].source.std, config.backends[1].options) == (2, {"min_offset": 3})


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("experiment/e.yaml", PACKAGE_HEADER + "n_inti: 3", "Did you mean n_init?"),
        ("experiment/e.yaml", PACKAGE_HEADER + "dataset: {sdt: 3}", "Did you mean dataset.std?"),
        ("experiment/e.yaml", PACKAGE_HEADER + "backend: {bbx: {a: 1}}", "Did you mean bbox?"),
        ("experiment/e.yaml", PACKAGE_HEADER + "defaults:\n  - override /datset: iris", "/dataset"),
        ("experiment/e.yaml", PACKAGE_HEADER + "defaults:\n  - override /dataset: irs", "iris?"),
        ("experiment/e.yaml", PACKAGE_HEADER + "k: 1:50", "1..50"),
        ("experiment/e.yaml", PACKAGE_HEADER + "k: [1", "cannot be read"),
        ("experiment/e.yaml", PACKAGE_HEADER + "k: 1\nk: 2", "duplicate key"),
        ("experiment/e.yaml", "dataset: [{name: iris}]", "write dataset=iris"),
        ("experiment/e.yaml", "backends: [my.fit]\nbackend: {my.fti: {a: 1}}", "mean my.fit?"),
        ("experiment/e.yaml", "defaults: [{}]", "not allowed in defaults"),
        ("experiment/e.yml", PACKAGE_HEADER, "end in .yaml"),
    ],
)
def test_reject_invalid_config_files(write_file, path, text, message):
    write_file(f"conf/{path}", text)
    with pytest.raises(InputError) as error:
        load_arguments("+experiment=e" if "experiment" in path else "")
    assert message in str(error.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    "header", ["", PACKAGE_HEADER, "\ufeff" + PACKAGE_HEADER, "\r\n# A note.\r\n" + PACKAGE_HEADER]
)
def test_experiment_header_variants(write_file, header):
    write_file("conf/experiment/base.yaml", "").write_bytes(f"{header}seeds: 2\r\n".encode())
    text = f"{header}defaults:\r\n  - base\r\n  - override /dataset: wine\r\nk: 3\r\n"
    write_file("conf/experiment/e.yaml", "").write_bytes(text.encode())
    config = load_arguments("+experiment=e")
    assert (config.settings.k, config.settings.seeds, get_names(config.datasets)) == (
        (3,),
        2,
        ["wine"],
    )


def test_user_files_replace_builtin_files(write_file, capsys):
    write_file("conf/config.yaml", "seeds: 99")
    write_file("conf/experiment/k_sweep.yaml", "seeds: 2\nbackends: [numpy, derived]")
    write_file("conf/backend/numpy.yaml", "target: mine.fit")
    write_file("conf/backend/derived.yaml", "defaults: [numpy]")
    write_file("conf/dataset/iris.yaml", "kind: blobs")
    config = load_arguments("+experiment=k_sweep dataset=iris")
    assert config.settings.seeds == 2
    assert [backend.target for backend in config.backends] == ["mine.fit", "mine.fit"]
    assert config.datasets[0].kind == "blobs"
    output = capsys.readouterr().out
    for name in ("experiment k_sweep", "backend numpy", "dataset iris"):
        assert output.count(f"instead of the built-in {name}.") == 1


def test_builtin_directory_as_user_directory():
    Path("conf").symlink_to(BUILTIN_CONFIG_DIRECTORY)
    assert load_arguments("+experiment=default_fit").settings.k == (8,)


@pytest.mark.slow
def test_stored_config_round_trip(write_file):
    config = load_arguments(
        "dataset=[iris,blobs] init=random,maxmin k=2..4 backend.bbox.min_offset=2"
    )
    write_file("conf/experiment/stored.yaml", PACKAGE_HEADER + yaml.safe_dump(config.to_dict()))
    assert load_arguments("+experiment=stored").to_dict() == config.to_dict()


def test_experiment_dataset_keys_with_path_override(write_file):
    write_file("conf/experiment/e.yaml", "dataset: {path: a.csv, label: y}")
    source = load_arguments("+experiment=e dataset=file dataset.path=b.csv").datasets[0].source
    assert (source.path, source.label) == ("b.csv", "y")


def test_inline_dataset_inherits_blobs_defaults(write_file):
    write_file("conf/experiment/e.yaml", "dataset: [{std: 2}]")
    assert load_arguments("+experiment=e").datasets == load_arguments("dataset.std=2").datasets


def test_merge_nested_and_flat_backend_options(write_file):
    write_file(
        "conf/experiment/e.yaml", "backend: {bbox: {options: {a: 1}, b: 2}, numpy: {options: }}"
    )
    config = load_arguments("+experiment=e match_iterations=bbox")
    assert config.iteration_reference_backend.options == config.backends[1].options
    assert config.backends[1].options == {"min_offset": None, "a": 1, "b": 2}
    assert config.backends[0].options == {}
