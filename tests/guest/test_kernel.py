"""The drivers and the daemon, on Debian's own uvcvideo and vivid."""

import os
import subprocess
import sys

from tests.guest.host import boot, marks, pytest_command

pytestmark = marks

GUEST_CPU = {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": ""}
WARM_UP = """
import numpy as np
from rtdefocus import DefocusEstimator, Picture, Profile
from rtdefocus.devices.buffers import Layout
from rtdefocus.devices.settings import PixelFormat

estimator = DefocusEstimator(Profile.load("generic"))
estimator.estimate(Picture(np.zeros((128, 128, 3), np.uint8), "BGR"))
estimator.estimate(Layout(PixelFormat("YUYV"), (128, 128), (256,)).picture([np.frombuffer(bytes(2**15), np.uint8)]))
"""


def test_drivers_and_daemon_on_a_real_kernel(tmp_path):
    # Compiling here for the guest's processor is ten times as fast as compiling there.
    environment = os.environ | GUEST_CPU | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    subprocess.run([sys.executable, "-c", WARM_UP], env=environment, check=True)
    settings = " ".join(f"{name}={value}" for name, value in GUEST_CPU.items())
    boot(tmp_path, f"{settings} NUMBA_CACHE_DIR=/out/kernels {pytest_command('check_drivers.py', 'check_daemon.py')}")
