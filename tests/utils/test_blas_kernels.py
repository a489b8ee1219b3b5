"""A BLAS kernel is outdated if its instruction set is below the CPU's."""

import pytest

from kbench.utils.blas_kernels import find_outdated_kernels

FAISS_BLAS = "openblas 0.3.15 Prescott (faiss_cpu)"
NUMPY_BLAS = "openblas 0.3.30 Haswell (numpy)"


@pytest.mark.parametrize(
    ("cpu_instruction_set", "expected"),
    [
        ("AVX-512", {FAISS_BLAS: "SSE", NUMPY_BLAS: "AVX2"}),
        ("AVX2", {FAISS_BLAS: "SSE"}),
        ("SSE", {}),
        ("", {}),
    ],
)
def test_find_outdated_kernels(cpu_instruction_set, expected):
    description = f"mkl 2025.0, {FAISS_BLAS}, {NUMPY_BLAS}"
    assert find_outdated_kernels(description, cpu_instruction_set) == expected
