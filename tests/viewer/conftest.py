import subprocess
import sys
from types import SimpleNamespace

import pytest


@pytest.fixture
def start_viewer(sockets):
    """Starts `rtdefocus view` on the test's sockets."""
    processes = []

    def start(*options, port=0):
        endpoints = "--publish", sockets.publish, "--control", sockets.control
        command = [sys.executable, "-m", "rtdefocus", "view", "--port", str(port), *endpoints, *options]
        processes.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return SimpleNamespace(url=process.stdout.readline().split()[-1], process=process)

    yield start
    for process in processes:
        process.kill()
        process.communicate()
