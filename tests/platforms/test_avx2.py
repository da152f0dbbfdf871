import os
import subprocess
import sys
from pathlib import Path

import pytest

from rtdefocus.simd import VECTOR_BYTES

ONLY_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.skipif(VECTOR_BYTES != 64, reason="needs AVX-512 to compare with")
def test_the_kernels_answer_alike_with_avx2_only(tmp_path):
    command = [sys.executable, "-m", "tests.platforms.answers", tmp_path]
    for settings, bits in (({}, 512), (ONLY_AVX2, 256)):
        result = subprocess.run(
            command, cwd=Path(__file__).parents[2], env=os.environ | settings, capture_output=True, text=True
        )
        print(result.stdout)
        assert result.returncode == 0, result.stderr
        assert f"{bits}-bit vectors" in result.stdout
