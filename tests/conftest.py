import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

# Tests already run on every core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, max_examples=30, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the guest kernel, browser and real-data tests")
    parser.addoption("--data", type=Path, help="a folder of real sweeps, arrays and photographs")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("slow") and not config.getoption("--slow"):
            item.add_marker(pytest.mark.skip(reason="needs --slow"))


@pytest.fixture(scope="session")
def data(request):
    folder = request.config.getoption("--data")
    if folder is None or not folder.is_dir():
        pytest.skip("needs --data")
    return folder.resolve()


@pytest.fixture
def sockets():
    """Endpoints of the test's own. pytest's folders are too deep for a socket's name."""
    from rtdefocus.wire.endpoints import Endpoints

    with tempfile.TemporaryDirectory(prefix="rtd") as folder:
        yield Endpoints.inside(Path(folder))


@pytest.fixture
def start_daemon(sockets, tmp_path):
    """Starts `rtdefocus run` with the given options, and returns once each camera has a frame done or is known gone."""
    from rtdefocus import Client

    processes = []

    def start(*options, env=None):
        log = tmp_path / f"daemon{len(processes)}.log"
        endpoints = "--publish", sockets.publish, "--control", sockets.control
        with log.open("w") as output:
            command = [sys.executable, "-m", "rtdefocus", "run", *map(str, options), *endpoints]
            processes.append(process := subprocess.Popen(command, stdout=output, stderr=output, env=env))
        while "ready: " not in log.read_text():
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        return SimpleNamespace(**sockets._asdict(), client=Client(*sockets, timeout=30), process=process, log=log)

    yield start
    for process in processes:
        process.kill()
        process.wait()
