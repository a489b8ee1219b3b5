"""Logs a check as an MLflow run. Runs are named after their commit, so charts show the history."""

import uuid
from collections.abc import Sequence
from dataclasses import replace

from kbench.gate.reporters import render_files
from kbench.gate.result import EXIT_PASSED, EXIT_REGRESSION, EXIT_UNMEASURED, GateResult
from kbench.gate.speed.git_checkout import SHORT_COMMIT_LENGTH
from kbench.storage.manifest import DatasetInfo
from kbench.tracking.privacy import WITHHELD_MESSAGE, allows_private_data
from kbench.tracking.runs import RunData, describe_datasets
from kbench.tracking.tracker import Tracker
from kbench.utils.diagnostics import get_logger
from kbench.utils.formatting import format_command
from kbench.utils.system_info import get_git_state, get_system_info

logger = get_logger(__name__)

_RUN_COLORS = {EXIT_PASSED: "#009e73", EXIT_REGRESSION: "#d55e00", EXIT_UNMEASURED: "#999999"}


def log_check(
    tracker: Tracker,
    result: GateResult,
    experiment: str,
    arguments: Sequence[str],
    *,
    share_points: bool,
    datasets: Sequence[DatasetInfo],
) -> None:
    """Log `result` as one run. A tracking error is a warning, and changes no exit status."""
    with tracker.capture_errors():
        is_trusted = allows_private_data(tracker.store, share_points)
        has_private_data = any(dataset.is_private for dataset in datasets)
        if has_private_data and not is_trusted:
            result = _withhold_messages(result)
        check_id = uuid.uuid4().hex[:12]
        run = replace(_build_run(result, arguments), datasets=describe_datasets(datasets))
        tracker.log_runs(experiment, check_id, run)
        tracker.upload_files(render_files(result))
    error = tracker.finish()
    if error:
        logger.warning("Tracking to %s failed, which changes no verdict: %s", tracker.store, error)


def _withhold_messages(result: GateResult) -> GateResult:
    """Return `result` without its free text, any of which may quote a backend's error."""
    case_verdicts = [
        replace(verdict, reason=WITHHELD_MESSAGE) if verdict.reason else verdict
        for verdict in result.case_verdicts
    ]
    errors = [WITHHELD_MESSAGE for _ in result.errors]
    return replace(result, case_verdicts=case_verdicts, errors=errors, notes=[])


def _build_run(result: GateResult, arguments: Sequence[str]) -> RunData:
    tags = get_system_info() | get_git_state()
    revision_name = "no commit"
    commit = tags.get("git_commit")
    if commit:
        tags["mlflow.source.git.commit"] = commit
        revision_name = commit[:SHORT_COMMIT_LENGTH]
        if tags["git_dirty"] == "true":
            revision_name += " with edits"
    tags |= {
        "kind": "check",
        "verdict": result.overall_verdict,
        "mlflow.runColor": _RUN_COLORS[result.exit_status],
    }
    params = {f"{gate}_against": base_name for gate, base_name in result.base_names.items()}
    params["command"] = format_command("check", *arguments)
    metrics = {name: [(0, value)] for name, value in _collect_metrics(result).items()}
    run_name = f"{revision_name} · {result.overall_verdict}"
    return RunData(run_name, params, tags, metrics, failed=result.exit_status != EXIT_PASSED)


def _collect_metrics(result: GateResult) -> dict[str, float]:
    metrics = {"exit_status": float(result.exit_status)}
    for verdict in result.case_verdicts:
        for metric, value in verdict.metrics.items():
            name = f"{metric} {verdict.case_id.backend} {verdict.case_id}"
            # MLflow's keys cannot contain = or +.
            metrics[name.replace("=", "").replace("+", "p")] = value
    return metrics
