"""What the results depend on besides the settings: the machine, the libraries and the commit."""

import os
import platform
import re
import socket
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path

from kbench.utils.blas_kernels import get_cpu_instruction_set

# Finding a distribution by its import name is slow, so the common ones are listed.
_DISTRIBUTION_NAMES = {
    "sklearn": "scikit-learn",
    "sklearnex": "scikit-learn-intelex",
    "faiss": "faiss-cpu",
}
_REPORTED_LIBRARIES = ("kbench", "numpy", "scipy", "sklearn")


@cache
def get_cpu_model() -> str:
    cpuinfo_path = Path("/proc/cpuinfo")
    if not cpuinfo_path.exists():
        brand = _read_command_output("sysctl", "-n", "machdep.cpu.brand_string")
        return brand or platform.machine()
    first_processor = cpuinfo_path.read_text().split("\n\n")[0]
    fields = dict(re.findall(r"^(.*?)\s*: (.*)$", first_processor, re.MULTILINE))
    parts = [fields.get("model name", platform.machine())]
    # Virtual machines often give several CPU generations one name, so the numbers are included.
    for key in ("cpu family", "model", "CPU part"):
        if key in fields:
            parts.append(f"{key} {fields[key]}")
    return ", ".join(parts)


def count_usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def find_distribution(import_name: str) -> metadata.Distribution | None:
    try:
        return metadata.distribution(_DISTRIBUTION_NAMES.get(import_name, import_name))
    except metadata.PackageNotFoundError:
        names = metadata.packages_distributions().get(import_name)
        return metadata.distribution(names[0]) if names else None


@cache
def describe_blas() -> str:
    """Name the BLAS libraries that this process has loaded, with their versions and kernels."""
    from threadpoolctl import threadpool_info

    descriptions = set()
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            words = [pool["internal_api"], pool["version"], pool.get("architecture")]
            # A wheel bundles its libraries in the directory PACKAGE.libs.
            directory = Path(pool["filepath"]).parent
            if directory.suffix == ".libs":
                words.append(f"({directory.stem})")
            descriptions.add(" ".join(filter(None, words)))
    return ", ".join(sorted(descriptions))


def get_host_info() -> dict[str, str]:
    host_info = {
        "host": socket.gethostname(),
        "cpu": get_cpu_model(),
        "cores": str(count_usable_cores()),
        "system": platform.platform(),
    }
    instruction_set = get_cpu_instruction_set()
    if instruction_set:
        host_info["instruction set"] = instruction_set
    return host_info


def get_system_info(libraries: frozenset[str] = frozenset()) -> dict[str, str]:
    """Return the host, the CPU, and the versions of Python, the core libraries and `libraries`."""
    system_info = get_host_info() | {"python": platform.python_version()}
    for import_name in (*_REPORTED_LIBRARIES, *sorted(libraries)):
        distribution = find_distribution(import_name)
        if distribution is not None:
            fields = distribution.metadata  # Each access parses the file again.
            system_info[fields["Name"]] = fields["Version"]
    return system_info


def get_git_state() -> dict[str, str]:
    """Return the current directory's commit, and whether tracked files differ from it."""
    commit = _read_command_output("git", "rev-parse", "--verify", "--quiet", "HEAD")
    if not commit:
        return {}
    changes = _read_command_output("git", "--no-optional-locks", "status", "--porcelain", "-uno")
    return {"git_commit": commit, "git_dirty": "true" if changes else "false"}


def _read_command_output(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    except OSError:
        return ""
