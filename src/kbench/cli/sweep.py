"""Compare k-means implementations fairly, and track the results in MLflow.

kbench +experiment=n_init_sweep
kbench dataset=iris k=2..6 backends=[sklearn,mykm.fit]
kbench dataset=file dataset.path=points.csv dataset.label=species
"""

import argparse
from typing import TYPE_CHECKING

from kbench.cli.arguments import add_settings
from kbench.utils.console import print_message, print_table
from kbench.utils.formatting import format_range

if TYPE_CHECKING:
    from kbench.config.schema import Config

_SETTINGS_HELP = """\
settings:
  +experiment=NAME   a file in conf/experiment/; `kbench list` shows them
  dataset=NAME       or a list; its keys are set as dataset.n_samples=5000
  backends=[A,B]     names or dotted paths; options as backend.bbox.min_offset=0.1
  k, n_init          a number, a list, or a range such as 1..49
  time_budget        seconds, or a list: as many starts as fit, in place of n_init
  max_iter, tol      a number, a list or a range; max_iter=0 scores the initial centers
  init               k-means++, random, maxmin or native; or a list
  init_rows, init_centers, seeds, metrics, threads, workers, scheduler, timeout,
  output_dir, figure_formats, track, experiment_name: see docs/settings.md

exit status: 0 success, 1 a failure or regression, 2 invalid input, 3 the gate could not measure"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the plan and run nothing")
    parser.add_argument("--cfg", choices=["job"], help="print the resolved config and run nothing")
    parser.add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="accepted as in Hydra; a list always sweeps"
    )
    parser.epilog = _SETTINGS_HELP


def run(arguments: argparse.Namespace) -> int:
    from kbench.config.loader import load_config

    config = load_config(arguments.settings, arguments.config_dir)
    if arguments.cfg:
        print_message(config.to_yaml().rstrip())
        return 0
    if arguments.dry_run:
        _print_plan(config)
        return 0

    from kbench.sweep.runner import run_sweep

    sweep = run_sweep(config)
    return 1 if sweep.has_failures else 0


def _print_plan(config: "Config") -> None:
    from kbench.sweep.runner import prepare_sweep

    settings = config.settings
    start_setting = "time_budget" if settings.time_budget else "n_init"
    backend_names = [backend.name for backend in config.backends]
    rows: list[tuple[str, object]] = [("backends", format_range(backend_names))]
    # On a cluster, importing the backends would wait for a worker, or even start one.
    with prepare_sweep(config, probe_backends=not settings.scheduler) as (plan, _):
        for dataset in plan.datasets:
            rows.append((f"k for {dataset.info.name}", format_range(dataset.info.k_values)))
        rows += [
            ("init", format_range(settings.init)),
            (start_setting, format_range(getattr(settings, start_setting))),
            ("seeds", settings.seeds),
            ("threads", format_range(settings.threads)),
            ("max_iter", format_range(settings.max_iter)),
            ("tol", format_range(settings.tol)),
            ("size", plan.describe_size()),
        ]
    print_table(("experiment", config.experiment), rows)
