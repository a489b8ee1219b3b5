"""Runs a sweep: planning, recording the jobs in the journal, then publishing the outputs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def run(
    *overrides: str, data: Any = None, config_dir: str | None = None, **settings: Any
) -> "pd.DataFrame":
    """Run a sweep as the `kbench` command does, and return its results.

    The sweep writes its output directory, prints its summary, and logs to MLflow unless
    ``track=false``. A trial that fails raises nothing: its row has the `status` and the `error`.

    Args:
        *overrides: The settings, each as on the command line, such as ``"dataset=iris"``,
            ``"k=2..6"`` or ``"+experiment=k_sweep"``. With the ``output_dir`` of an earlier
            sweep, only the jobs that are missing or that failed run.
        data: An array, a DataFrame, a pair ``(X, y)``, or a dict of those by name. It replaces
            the setting ``dataset``, and is private, as a file's rows are.
        config_dir: The directory of your own YAML files, such as ``backend/NAME.yaml``. The
            default is ``conf/`` in the current directory, if it exists.
        **settings: Settings as Python values, such as ``k=range(2, 9)``. ``backends``, ``init``
            and ``metrics`` also take functions and classes, including those of a notebook cell.

    Returns:
        The rows of results.csv, one for each trial. ``attrs["output_dir"]`` is the path of the
        output directory.

    Raises:
        kbench.errors.InputError: If a setting, a dataset or a plug-in is invalid.
    """
    # Imported here, so that importing a submodule does not load Hydra and the executors.
    from kbench.config.python_call import load_call_config
    from kbench.sweep.runner import run_sweep

    sweep = run_sweep(load_call_config(overrides, data, settings, config_dir))
    sweep.results.attrs["output_dir"] = str(sweep.path)
    return sweep.results
