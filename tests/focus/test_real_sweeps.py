"""Recorded sweeps, through the commands and the socket."""

import subprocess
import sys

import numpy as np
import pytest

from benchmarks.focus_accuracy import sweep_runs
from benchmarks.focus_sweeps import RealSweep, scored, sharpness
from rtdefocus.files.sweeps import read_sweep

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name, calibrated", [("phone-boxes", True), ("mono-plate", False)])
def test_a_replayed_sweep_reaches_focus_and_publishes_maps(name, calibrated, data, start_daemon, tmp_path):
    sweep, profile = read_sweep(data / "sweeps" / name), tmp_path / "phone.npz" if calibrated else "generic"
    if calibrated:
        subprocess.run([sys.executable, "-m", "rtdefocus", "calibrate", sweep.folder, "-o", profile], check=True)
    client = start_daemon("--sweep", sweep.folder, "--profile", profile).client
    focus = next(focus for focus in client.subscribe("focus") if focus.state != "scanning")
    frame, real = np.abs(sweep.positions - focus.position).argmin(), RealSweep.read(sweep.folder)
    centre = [sharpness(sweep.image(index), 3, 3)[4] for index in range(len(sweep))]
    assert focus.state == "focused" and centre[frame] > 0.9 * max(centre)
    assert np.isfinite(next(client.subscribe("defocus")).magnitude.ravel()[scored(real.tiles)]).mean() > 0.5


def test_calibration_saves_moves_in_another_scene(data):
    gear, plate = (RealSweep.read(data / "sweeps" / name) for name in ("mono-gear", "mono-plate"))
    generic, calibrated = (sweep_runs(gear, cases) for cases in (gear.uncalibrated(), gear.calibrated_on(plate)))
    assert calibrated[:, 0].mean() + 0.5 < generic[:, 0].mean() <= 3.8
    for _, sharp, right, answered in generic.mean(axis=0), calibrated.mean(axis=0):
        assert sharp >= 0.97 and right >= 0.95 * answered
