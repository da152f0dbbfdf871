"""Kernels are laid out for the width of the host's vectors, so each host also runs the layouts of the others."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from rtdefocus.simd import VECTOR_BYTES

ONLY_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
# LLVM splits a vector that is wider than the registers.
AT_WIDTH = """
import runpy, rtdefocus.simd
rtdefocus.simd.VECTOR_BYTES = {}
runpy.run_module("tests.platforms.answers", run_name="__main__")
"""


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_kernels_answer_alike_at_the_widths_of_neon_avx2_and_avx512(tmp_path):
    def answer(width, **settings):
        command = [sys.executable, "-c", AT_WIDTH.format(width), tmp_path / "answers"]
        result = subprocess.run(
            command, cwd=Path(__file__).parents[2], env=os.environ | settings, capture_output=True, text=True
        )
        print(result.stdout)
        assert result.returncode == 0, result.stderr
        assert f"{8 * width}-bit vectors" in result.stdout

    answer(VECTOR_BYTES)
    for width in {16, 32, 64} - {VECTOR_BYTES}:
        processor = ONLY_AVX2 if VECTOR_BYTES == 64 else {}
        answer(width, NUMBA_CACHE_DIR=str(tmp_path / f"kernels{width}"), **processor)
