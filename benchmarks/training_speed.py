"""`train` and `estimate` from the shell, by the wall clock."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.daemon_process import COMMAND
from benchmarks.measure import Row, cpu_times
from rtdefocus.devices.simulated.simulation import Simulation
from rtdefocus.files.images import write_image

DESCRIPTIONS = Path(__file__).parents[1] / "calibration"
shell = partial(subprocess.run, check=True, capture_output=True)


def run(data: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        write_image(photo := Path(folder, "photo.jpg"), np.tile(Simulation().picture()[0], (3, 3, 1))[:1080, :1920])
        jobs = [*COMMAND, "estimate", photo], [sys.executable, "-c", "import numba, cv2"]
        ours, imports = cpu_times(*(partial(shell, job) for job in jobs), rounds=5, clock=time.perf_counter)
        peer = f"import numba, OpenCV {imports:.2f} s"
        yield Row("rtdefocus estimate, a 1080p JPEG", f"{ours:.2f} s", peer, f"{ours / imports:.1f}× its time")
        for name in "chromatic-eye", "mono-cylinder", "bayer-module":
            began = time.perf_counter()
            result = shell([*COMMAND, "train", DESCRIPTIONS / f"{name}.toml", "-o", f"{folder}/p.npz", "--json"])
            score = json.loads(result.stdout)["published"]
            outcome = f"{score['answered']:.0%} answered, sign {score['sign']:.1%}"
            yield Row(f"rtdefocus train {name}.toml", f"{time.perf_counter() - began:.0f} s", "", outcome)
