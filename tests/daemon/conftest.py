import pytest

from rtdefocus.devices import arrays, module
from rtdefocus.devices.sources import make_camera
from rtdefocus.files.sweeps import write_sweep
from tests.daemon.rigging import Served, Webcam, sweep_images


@pytest.fixture(scope="session")
def images():
    return sweep_images()


@pytest.fixture(scope="session")
def sweep(images, tmp_path_factory):
    return str(write_sweep(tmp_path_factory.mktemp("sweep"), images.items()).folder)


@pytest.fixture
def serve(sockets):
    daemons = []

    def start(**tables):
        daemons.append(Served(sockets, **tables))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.stop()


@pytest.fixture
def plug(images, monkeypatch):
    """Plugs in a `Webcam`, which the device "fake://NAME" then stands for."""
    webcams = {}

    def make(source):
        return webcams.get(source.device) or make_camera(source)

    monkeypatch.setattr(module, "make_camera", make)
    monkeypatch.setattr(arrays, "make_camera", make)

    def plug_in(name, pictures=images):
        webcams[f"fake://{name}"] = webcam = Webcam(pictures)
        webcam.table = {"device": f"fake://{name}", "lens": {"delay": 1}, "timeout": 0.5}
        return webcam

    yield plug_in
    for webcam in webcams.values():
        webcam.fault = None
