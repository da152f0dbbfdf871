import os
from pathlib import Path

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
