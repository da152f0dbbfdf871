"""Running a file of checks from tests/guest/inside in the guest."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.guest import usb_webcam

ROOT = Path(__file__).parents[2]
LIMIT_S = 1500  # some five times what a run takes on two busy cores

marks = [
    pytest.mark.slow,
    pytest.mark.timeout(LIMIT_S + 300),
    pytest.mark.skipif(not shutil.which("qemu-system-x86_64"), reason="needs the packages in .ci/run"),
]


def pytest_command(*files):
    paths = " ".join(f"tests/guest/inside/{file}" for file in files)
    # It stops at the first failure, which may have left a driver in a state that hangs the rest.
    options = "--exitfirst -v --tb=short --color=no --timeout=0 --durations=8 -p no:cacheprovider"
    return f".venv/bin/python -m pytest {options} {paths}"


def boot(out, commands):
    usb_webcam.draw(out / "pictures")
    command = [ROOT / "tests/guest/boot", out, commands]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | {"LIMIT_S": str(LIMIT_S)})
    assert result.returncode == 0, "the guest's own report is in the captured output"
