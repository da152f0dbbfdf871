"""The daemon as a process: what it prints, how it stops, and what its clients import."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import rtdefocus
from rtdefocus.cli import main
from rtdefocus.files.sweeps import write_sweep
from tests.daemon.rigging import first

RUN = [sys.executable, "-m", "rtdefocus", "run"]


def run(sockets, *options, **keywords):
    command = [*RUN, *map(str, options), "--publish", sockets.publish, "--control", sockets.control]
    return subprocess.run(command, capture_output=True, text=True, **keywords)


def test_with_no_options_it_focuses_makes_depth_and_stops_on_sigterm(start_daemon):
    daemon = start_daemon()
    first(daemon.client.subscribe("focus"), lambda focus: focus.state == "focused")
    assert np.nanmedian(first(daemon.client.subscribe("depth")).metres) > 0
    assert np.isfinite(first(daemon.client.subscribe("defocus")).metres).any()
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.wait() == 0
    printed = daemon.log.read_text()
    for words in ("camera: moving the lens to", "camera: focused at", "array: making depth maps"):
        assert words in printed
    assert "Traceback" not in printed


def test_it_stops_after_a_count_of_frames(sockets, sweep):
    result = run(sockets, "--sweep", sweep, "--frames", 7, "--rate", 100)
    assert (result.returncode, result.stderr) == (0, "")
    assert "camera: 7 defocus maps" in result.stdout


def test_a_frame_smaller_than_a_tile_gets_one_line(sockets, tmp_path):
    write_sweep(tmp_path, [(position, np.zeros((30, 40), np.uint8)) for position in range(3)])
    result = run(sockets, "--sweep", tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "40×30" in result.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--sweep nowhere", "nowhere"),
        ("--views nowhere --grid 3x3", "nowhere"),
        ("--views nowhere", "give a grid"),
        ("--recording nowhere.mcap", "nowhere.mcap"),
        ("--device nowhere.mp4", "no video file nowhere.mp4"),
        ("--profile nowhere.npz", "nowhere.npz"),
        ("-c nowhere.toml", "cannot read nowhere.toml"),
        ("--device simulated --quality best", "--quality is for an array"),
        ("--device simulated --window 0.9 0.9 0 0", "window"),
        ("--disparity-range 2 -1.5", "lower first"),
    ],
)
def test_a_mistake_gets_a_clear_line(options, complaint):
    result = CliRunner().invoke(main, ["run", "--check", *options.split()])
    assert isinstance(result.exception, SystemExit)
    assert complaint in result.output.splitlines()[-1]


def test_clients_import_nothing_heavy(serve, sweep):
    daemon = serve(cameras={"eye": {"sweep": sweep}})
    daemon.status()
    script = """if True:
        import sys
        from rtdefocus import Client
        from rtdefocus.cli import main
        for words in (["--help"], ["ctl", "status", *sys.argv[1:]], ["watch", "-n", "3", *sys.argv[1:]]):
            main(words, standalone_mode=False)
        print(sorted({"numba", "scipy", "cv2", "zmq"} & set(sys.modules)))
    """
    options = "--publish", daemon.publish, "--control", daemon.control, "--timeout", "99"
    assert subprocess.check_output([sys.executable, "-c", script, *options], text=True).endswith("['zmq']\n")


@pytest.mark.slow
def test_a_first_start_says_that_it_compiles_and_can_be_stopped_meanwhile(sockets, sweep, tmp_path):
    cache = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    command = [*RUN, "--sweep", sweep, "--publish", sockets.publish, "--control", sockets.control]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **cache) as process:
        assert "compiling kernels" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    cache["env"]["NUMBA_CACHE_DIR"] += "/again"  # the stopped one may have finished compiling
    starts = [run(sockets, "--sweep", sweep, "--frames", 1, **cache).stdout for _ in range(2)]
    assert ["compiling" in printed for printed in starts] == [True, False]


@pytest.mark.slow
def test_with_a_read_only_home_and_package_later_starts_still_use_a_cache(sockets, sweep, tmp_path):
    """Root may write to any folder, but not where a file stands in its place."""
    package = tmp_path / "rtdefocus"
    shutil.copytree(Path(rtdefocus.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in [tmp_path / "home", *(module.with_name("__pycache__") for module in package.rglob("__init__.py"))]:
        blocked.touch()
    place = {"env": {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}, "cwd": tmp_path}
    starts = [run(sockets, "--sweep", sweep, "--frames", 1, **place) for _ in range(2)]
    assert [(start.returncode, "compiling" in start.stdout) for start in starts] == [(0, True), (0, False)]


@pytest.mark.slow
def test_cotton_is_published_with_the_right_disparity(start_daemon, data):
    import cv2

    scene = data / "arrays" / "cotton"
    daemon = start_daemon("--views", scene, "--grid", "9x9", "--disparity-range", -1.7, 1.6)
    truth = cv2.imread(str(scene / "gt_disp_lowres.pfm"), cv2.IMREAD_UNCHANGED)
    assert np.median(np.abs(first(daemon.client.subscribe("depth")).disparity - truth)) < 0.07
