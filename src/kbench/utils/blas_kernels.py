"""The instruction sets of x86 CPUs and of OpenBLAS kernels, to detect a kernel that is too old."""

import re
from functools import cache
from pathlib import Path

# In ascending order, with the flag in /proc/cpuinfo that OpenBLAS requires.
_CPU_FLAGS = {"SSE": "sse2", "AVX": "avx", "AVX2": "avx2", "AVX-512": "avx512vl"}
# The names that `openblas_get_corename` returns.
_KERNEL_NAMES = {
    "SSE": "Katmai Coppermine Northwood Prescott Banias Atom Core2 Penryn Dunnington Nehalem "
    "Athlon Opteron Opteron_SSE3 Barcelona Nano Bobcat",
    "AVX": "Sandybridge Bulldozer Piledriver Steamroller",
    "AVX2": "Haswell Zen Excavator",
    "AVX-512": "SkylakeX Cooperlake SapphireRapids",
}


@cache
def get_cpu_instruction_set() -> str | None:
    """Return the CPU's widest instruction set, or None unless it is an x86 CPU under Linux."""
    cpuinfo_path = Path("/proc/cpuinfo")
    if not cpuinfo_path.exists():
        return None
    flags = cpuinfo_path.read_text().partition("\n\n")[0].split()
    return next((name for name in reversed(_CPU_FLAGS) if _CPU_FLAGS[name] in flags), None)


def find_outdated_kernels(blas_description: str, cpu_instruction_set: str) -> dict[str, str]:
    """Return the instruction set of each library of `describe_blas` that is below the CPU's."""
    instruction_sets = list(_CPU_FLAGS)
    if cpu_instruction_set not in instruction_sets:
        return {}
    lower_sets = instruction_sets[: instruction_sets.index(cpu_instruction_set)]
    return {
        library: instruction_set
        for library in re.split("[,;] ", blas_description)
        for instruction_set in lower_sets
        if set(library.lower().split()) & set(_KERNEL_NAMES[instruction_set].lower().split())
    }
