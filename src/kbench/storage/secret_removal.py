"""Masks the secrets in an output directory that kbench wrote without redacting them."""

import json
from collections.abc import Callable
from typing import Any

import yaml

from kbench.storage.file_names import CONFIG_NAME, JOURNAL_NAME, MANIFEST_NAME
from kbench.storage.output_directory import OutputDirectory
from kbench.utils.redaction import redact, redact_backend_names, redact_command, register_secrets

# The keys of a backend in sweep.json that hold values of its options.
_OPTION_KEYS = ("options", "swept_values")


def redact_output_directory(directory: OutputDirectory) -> None:
    """Rewrite those of the journal, config.yaml and sweep.json that contain a secret.

    The manifest must have been validated. Every other file is rebuilt from these three.
    """
    manifest = json.loads((directory.path / MANIFEST_NAME).read_bytes())
    config_path = directory.path / CONFIG_NAME
    config = yaml.safe_load(config_path.read_bytes()) if config_path.exists() else {}
    register_secrets([dataset.get("url") for dataset in config.get("dataset", [])])
    register_secrets([backend["options"] for backend in manifest["backends"]])
    new_names = redact_backend_names(backend["name"] for backend in manifest["backends"])

    def rename_backend(name: str) -> str:
        return new_names.get(name) or redact_backend_names([name])[name]

    redacted_config = config and _redact_config(config, rename_backend)
    redacted_manifest = _redact_manifest(manifest, rename_backend)
    has_secrets = redacted_config != config or redacted_manifest != manifest
    # The manifest is written last, so that a retry after an interruption still finds its secrets.
    _redact_journal(directory, rename_backend, has_secrets)
    if redacted_config != config:
        text = yaml.safe_dump(redacted_config, sort_keys=False, allow_unicode=True)
        directory.write_file(CONFIG_NAME, text)
    if redacted_manifest != manifest:
        directory.write_file(MANIFEST_NAME, json.dumps(redacted_manifest, indent=2) + "\n")


def _redact_journal(
    directory: OutputDirectory, rename_backend: Callable[[str], str], has_secrets: bool
) -> None:
    path = directory.path / JOURNAL_NAME
    lines = path.read_bytes().split(b"\n") if path.exists() else []
    redacted_lines = [_redact_journal_line(line, rename_backend, has_secrets) for line in lines]
    if redacted_lines != lines:
        directory.write_file(JOURNAL_NAME, b"\n".join(redacted_lines))


def _redact_journal_line(
    line: bytes, rename_backend: Callable[[str], str], has_secrets: bool
) -> bytes:
    try:
        record = json.loads(line)
    except ValueError:
        # A partial line is no record, and may end in part of a secret. Without secrets it stays,
        # so that a resume after a full disk need not rewrite the journal.
        return b"" if has_secrets else line
    messages = {key: redact(record[key]) for key in ("error", "output") if key in record}
    redacted_record = record | messages | {"backend": rename_backend(record["backend"])}
    if all(redacted_record[key] == record[key] for key in ("backend", *messages)):
        return line
    return json.dumps(redacted_record, separators=(",", ":")).encode()


def _redact_config(config: dict[str, Any], rename_backend: Callable[[str], str]) -> dict[str, Any]:
    reference = config["match_iterations"]
    return config | {
        "dataset": [redact(dataset) | {"name": dataset["name"]} for dataset in config["dataset"]],
        "backends": [rename_backend(name) for name in config["backends"]],
        "backend": {
            rename_backend(name): redact(options) for name, options in config["backend"].items()
        },
        "match_iterations": reference and rename_backend(reference),
        "scheduler": redact(config["scheduler"]),
    }


def _redact_manifest(
    manifest: dict[str, Any], rename_backend: Callable[[str], str]
) -> dict[str, Any]:
    reference = manifest["match_iterations"]
    backends = []
    for backend in manifest["backends"]:
        options = {key: redact(backend[key]) for key in _OPTION_KEYS if key in backend}
        backends.append(backend | options | {"name": rename_backend(backend["name"])})
    return manifest | {
        "command": redact_command(manifest["command"]),
        "backends": backends,
        "match_iterations": reference and rename_backend(reference),
    }
