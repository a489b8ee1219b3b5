"""Calibrate the speed gate: its rate of false alarms, and how often it finds a slowdown.

    python benchmarks/calibrate_gate.py record DIR [--busy] [--seconds 40]
    python benchmarks/calibrate_gate.py replay DIR [--noise 3]
    python benchmarks/calibrate_gate.py confirm DIR [--busy] [--slowdown 1.1] [--period 10]

`record` adds real samples of unchanged code to DIR, and can be run many times. `replay` passes
them through the gate's sequential test. `confirm` runs one whole `kbench check --against`, in which
the backend spends the extra time of `--period` calls in one of them.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import astuple
from pathlib import Path

import numpy as np

from kbench.config.loader import load_config
from kbench.gate.speed.git_checkout import check_out_ref
from kbench.gate.speed.revisions import Revision, load_base_revision
from kbench.gate.speed.sequential_test import PairedTimings, run_sequential_test
from kbench.gate.speed.timing import PairedTimer
from kbench.gate.trials import CaseId
from kbench.process.group import ProcessGroup
from kbench.process.shared_memory import SharedArrayStore
from kbench.sweep.planning import build_plan

BUDGET_SECONDS = 60
OVERRIDES = ["backends=[mykm.fit]", "track=false"]
BACKEND_TEMPLATE = """\
import time

from kbench.implementations import lloyd

results, pending_seconds = {{}}, []


def fit(X, task):
    key = task.centers.tobytes()
    if key in results:
        return results[key]
    start_time = time.perf_counter()
    result = lloyd.fit(X, task)
    pending_seconds.append((time.perf_counter() - start_time) * ({slowdown} - 1))
    if len(pending_seconds) == {period}:
        deadline = time.perf_counter() + sum(pending_seconds)
        pending_seconds.clear()
        while time.perf_counter() < deadline:
            pass
    if {memoize}:
        results[key] = result
    return result
"""
# Each is a slowdown of the total time, and the fraction of the calls that it is spent in.
SCENARIOS = [(1.0, 1), (1.1, 1), (1.2, 1), (1.1, 0.1), (3.0, 0.25), (3.0, 0.02)]
# Occupies a core, and keeps evicting the fits' data from the shared cache.
BUSY_PROCESS_SOURCE = "import numpy\nx = numpy.ones(1 << 23)\nwhile True: x += 1"


@contextmanager
def create_repository(busy, slowdown=1.0, period=1, memoize=False):
    """Work in a new repository whose backend is `slowdown` times slower than at HEAD."""
    with ExitStack() as stack:
        temporary_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (temporary_directory / "work").mkdir()
        os.chdir(temporary_directory / "work")
        Path("mykm.py").write_text(BACKEND_TEMPLATE.format(slowdown=1.0, period=1, memoize=False))
        author = ["-c", "user.name=kbench", "-c", "user.email=kbench@example.invalid"]
        for git_arguments in (
            ["init", "-q"],
            ["add", "."],
            [*author, "commit", "-qm", "Add a backend"],
        ):
            subprocess.run(["git", *git_arguments], check=True)
        Path("mykm.py").write_text(
            BACKEND_TEMPLATE.format(slowdown=slowdown, period=period, memoize=memoize)
        )
        if busy:
            stack.enter_context(closing(ProcessGroup([sys.executable, "-c", BUSY_PROCESS_SOURCE])))
        yield temporary_directory


def record_samples(directory, arguments):
    deadline = time.monotonic() + arguments.seconds
    with (
        create_repository(arguments.busy) as temporary_directory,
        closing(SharedArrayStore()) as array_store,
    ):
        config = load_config(OVERRIDES, experiment="regression")
        cases = {
            CaseId(spec.dataset, "mykm.fit", spec.k, spec.init, 1, spec.threads): spec
            for spec in build_plan(config, array_store).iter_job_specs()
        }
        checkout = check_out_ref("HEAD", temporary_directory / "ref")
        base = load_base_revision(checkout, config, None, array_store)
        candidate = Revision(array_store, {"mykm.fit": config.backends[0]})
        timer = PairedTimer(base, candidate, cases, BUDGET_SECONDS)
        while time.monotonic() < deadline:
            start_time = time.monotonic()
            samples = timer.measure_cases(list(cases))
            fields = {case_id.dataset: astuple(sample) for case_id, sample in samples.items()}
            line = {"seconds": time.monotonic() - start_time, "samples": fields}
            append_json_line(directory / f"{get_load_name(arguments.busy)}.jsonl", line)


def replay_samples(directory, arguments):
    print("load  slowdown  in calls  checks   exit 1   exit 3  inconclusive  median time")
    for load_name in ("idle", "busy"):
        records = read_json_lines(directory / f"{load_name}.jsonl")
        if not records:
            continue
        rng = np.random.default_rng(0)
        for slowdown, stall_rate in SCENARIOS:
            results = [
                replay_check(records, slowdown, stall_rate, arguments.noise, rng)
                for _ in range(arguments.replays)
            ]
            is_slower, is_noisy, is_inconclusive, seconds = np.transpose(results)
            print(
                f"{load_name}  {slowdown - 1:8.0%}  {stall_rate:8.0%}  {len(results):6}  "
                f"{is_slower.mean():7.2%}  {is_noisy.mean():7.2%}  "
                f"{is_inconclusive.mean():12.2%}  {np.median(seconds):9.0f} s"
            )
        samples = np.array([get_sorted_samples(record) for record in records])
        base, candidate, call_counts = samples.T
        deviations = ", ".join(f"{value:.1%}" for value in np.log(candidate / base).std(axis=1))
        fit_times = ", ".join(f"{value:.1f}" for value in 1000 * (base / call_counts).mean(axis=1))
        minutes = sum(record["seconds"] for record in records) / 60
        print(
            f"      from {len(records)} process pairs in {minutes:.1f} min; standard deviation of "
            f"one pair's ratio {deviations}; a fit takes {fit_times} ms"
        )


def get_sorted_samples(record):
    return [sample for _, sample in sorted(record["samples"].items())]


def replay_check(records, slowdown, stall_rate, noise, rng):
    """Return whether a check exits with 1, with 3, has an inconclusive case, and its seconds.

    One case gets the `slowdown`, in a random fraction `stall_rate` of its calls.
    """
    cases = sorted(records[0]["samples"])
    slowed_case = rng.choice(cases)
    # Blocks of adjacent samples, so that a noisy period stays contiguous. No pair is used twice.
    indices = np.roll(range(len(records)), rng.integers(len(records)))
    blocks = np.array_split(indices, len(records) // 3 or 1)
    rng.shuffle(blocks)
    remaining = (records[index] for index in np.concatenate(blocks))
    current_time = 0.0

    def measure_cases(pending_cases):
        nonlocal current_time
        record = next(remaining, None)
        if record is None:
            sys.exit(f"A check can take {BUDGET_SECONDS} s of samples. Record more.")
        current_time += record["seconds"]  # in full, though a real check skips decided cases
        samples = {}
        for case in pending_cases:
            base, candidate, call_count = record["samples"][case]
            candidate = base * (candidate / base) ** noise
            if case == slowed_case:
                stall_count = rng.binomial(call_count, stall_rate)
                extra = candidate * (slowdown - 1) * stall_count / (call_count * stall_rate)
                candidate += extra
                current_time += extra
            samples[case] = PairedTimings(base, candidate, call_count)
        return samples

    ratios = run_sequential_test(
        cases, measure_cases, BUDGET_SECONDS, lambda: current_time
    ).values()
    verdicts = {ratio.verdict for ratio in ratios}
    is_noisy = "slower" not in verdicts and any(ratio.is_too_noisy for ratio in ratios)
    return "slower" in verdicts, is_noisy, "inconclusive" in verdicts, current_time


def run_full_check(directory, arguments):
    with create_repository(arguments.busy, arguments.slowdown, arguments.period, arguments.memoize):
        command = [sys.executable, "-m", "kbench", "check", "--against", "HEAD", *OVERRIDES]
        start_time = time.monotonic()
        process = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        line = {
            "load": get_load_name(arguments.busy),
            "slowdown": arguments.slowdown,
            "period": arguments.period,
            "memoize": arguments.memoize,
            "exit": process.returncode,
            "seconds": round(time.monotonic() - start_time),
            "cases": re.findall(r"^(\w+) .* ([\d.]+ to [\d.]+)", process.stdout, re.MULTILINE),
        }
    print(process.stdout)
    append_json_line(directory / "confirmed.jsonl", line)


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def get_load_name(busy):
    return "busy" if busy else "idle"


def append_json_line(path, line):
    with path.open("a") as file:
        print(json.dumps(line), file=file)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    steps = {"record": record_samples, "replay": replay_samples, "confirm": run_full_check}
    parser.add_argument("step", choices=steps)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--busy", action="store_true", help="run a busy process in parallel")
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--slowdown", type=float, default=1.0)
    parser.add_argument("--period", type=int, default=1, help="stall once in this many calls")
    parser.add_argument("--memoize", action="store_true", help="cache results by their centers")
    parser.add_argument("--noise", type=float, default=1.0, help="multiply the recorded noise")
    parser.add_argument("--replays", type=int, default=3000)
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True, exist_ok=True)
    steps[arguments.step](arguments.directory.resolve(), arguments)


if __name__ == "__main__":
    main()
