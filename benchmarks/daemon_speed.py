"""The daemon as its clients meet it, by the wall clock: latency, start-up, memory and commands."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.daemon_process import COMMAND, Daemon, receive, running, send_junk
from benchmarks.measure import Row, cpu_times
from rtdefocus import Client, DefocusEstimator, DepthEstimator, Profile, Rig
from rtdefocus.devices.simulated.imaging import Capture, render
from rtdefocus.files.images import write_image
from rtdefocus.files.sweeps import write_sweep
from rtdefocus.scenes import arrays
from rtdefocus.scenes.textures import texture

wall_times = partial(cpu_times, clock=time.perf_counter)
PROFILE = "reference-rgb"


def sweep(folder: Path, width: int, height: int) -> np.ndarray:
    """Writes a sweep from 0 to 4 D, and returns its sharp frame."""
    rng = np.random.default_rng(0)
    light = texture(rng, 270, 480, "leaves")
    images = {at: np.tile(render(light, at - 2.0, Capture(), rng), (4, 4, 1))[:height, :width] for at in range(5)}
    write_sweep(folder, images.items())
    return images[2].copy()


def latency(daemon: Daemon, topic: str, case: str, estimate: Callable[[], object]) -> Row:
    """The daemon is timed in turn with the bare estimate, which runs between its frames."""
    ages, bare = [], []
    with daemon.subscriber(topic, conflate=True) as socket:
        for _ in range(6):
            ages += [receive(socket)[1] for _ in range(15)][3:]
            bare.append(1000 * wall_times(estimate, rounds=5)[0])
    ours, peer = statistics.median(ages), statistics.median(bare)
    return Row(f"capture to subscriber, {case}", f"{ours:.2f} ms", f"bare estimate {peer:.2f} ms", _allowed(ours, peer))


def _allowed(ours: float, bare: float) -> str:
    return f"{ours / (1.5 * bare + 1):.2f} of 1.5× + 1 ms"


def beside_bad_clients(daemon: Daemon) -> Iterator[Row]:
    """A reader at two a second, while another subscriber is frozen and a third client sends junk."""
    done, before, ages = threading.Event(), daemon.usage().megabytes, []

    def flood() -> None:
        with daemon.commander() as socket:
            rng = np.random.default_rng(0)
            while not done.wait(0.0005):
                send_junk(socket, rng)

    (thread := threading.Thread(target=flood)).start()
    with daemon.subscriber("", rcvhwm=1), daemon.subscriber("defocus", conflate=True) as slow:
        for _ in range(20):
            time.sleep(0.5)
            ages.append(receive(slow)[1])
        grown = daemon.usage().megabytes - before
    done.set()
    thread.join()
    yield Row("oldest 1080p map, read twice a second beside junk and a frozen subscriber", f"{max(ages):.0f} ms")
    yield Row("memory gained meanwhile", f"{grown:.1f} MB")


def commands(daemon: Daemon) -> Iterator[Row]:
    with Client(daemon.publish, daemon.control) as client:
        status, window = wall_times(client.status, lambda: client.window((0.4, 0.4, 0.2, 0.2)))
    yield Row("Client.status", f"{1000 * status:.2f} ms")
    yield Row("Client.window, a command for the lens", f"{1000 * window:.2f} ms")
    lines = {"--help": ["--help"], "ctl status": ["ctl", "status", *daemon.options]}
    jobs = [partial(subprocess.run, [*COMMAND, *words], check=True, capture_output=True) for words in lines.values()]
    *times, imports = wall_times(*jobs, partial(_imports, "numpy, zmq"), rounds=5)
    for name, seconds in zip(lines, times):
        yield _beside(f"rtdefocus {name}", seconds, "import NumPy, pyzmq", imports)


def start(*options: object, topics: tuple[str, ...], env: dict[str, str] | None = None) -> None:
    with running(*options, env=env) as daemon:
        for socket in [daemon.subscriber(topic) for topic in topics]:
            with socket:
                receive(socket)


def starts(folder: Path, views: list[object]) -> Iterator[Row]:
    cases = {
        "a 1080p sweep": partial(start, "--sweep", folder / "1080", topics=("defocus",)),
        "3×3 views": partial(start, *views, topics=("depth",)),
        "simulated camera and array": partial(start, topics=("defocus", "depth")),
    }
    *times, imports = wall_times(*cases.values(), partial(_imports, "numba, cv2, zmq"), rounds=3)
    for name, seconds in zip(cases, times):
        yield _beside(f"start to first map, {name}", seconds, "import numba, OpenCV, pyzmq", imports)
    began = time.perf_counter()
    start(topics=("defocus", "depth"), env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "empty cache")})
    yield Row("first start, compiling, simulated camera and array", f"{time.perf_counter() - began:.1f} s")


def _imports(modules: str) -> None:
    subprocess.run([sys.executable, "-c", f"import {modules}"], check=True)


def _beside(case: str, ours: float, name: str, peer: float) -> Row:
    return Row(case, f"{ours:.2f} s", f"{name} {peer:.2f} s", f"{ours / peer:.1f}× its time")


def run(data: Path | None) -> Iterator[Row]:
    estimator = DefocusEstimator(Profile.load(PROFILE))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for width, height in ((640, 480), (1920, 1080)):
            estimate = partial(estimator.estimate, sweep(folder / str(height), width, height))
            with running("--sweep", folder / str(height), "--profile", PROFILE) as daemon:
                yield latency(daemon, "defocus", f"{width}×{height} defocus", estimate)
                if height == 1080:
                    yield Row("resident memory, one 1080p camera", f"{daemon.usage().megabytes:.0f} MB")
                    yield from beside_bad_clients(daemon)
                    yield latency(daemon, "frame", "the 1080p frame itself", estimate)._replace(peer="", ratio="")
                    yield from commands(daemon)

        rig = Rig.grid(3, 3)
        views = arrays.render(arrays.objects(np.random.default_rng(0), 480, 640, 1, 9), rig.offsets)
        write_image(folder / "views.png", np.vstack([np.hstack(views[row : row + 3]) for row in (0, 3, 6)]))
        options = ["--views", folder / "views.png", "--grid", "3x3", "--disparity-range", 0, 10]
        with running(*options, "--rate", 15) as daemon:
            yield latency(
                daemon, "depth", "3×3 of 640×480 depth", partial(DepthEstimator(rig, (0, 10)).estimate, views)
            )
        yield from starts(folder, options)
