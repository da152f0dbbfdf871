"""These checks run inside the guest, as root, on its drivers. `tests/guest/test_kernel.py` starts them."""

import subprocess
import sys
from pathlib import Path

import pytest

from rtdefocus.devices.v4l2 import names
from tests.devices.contracts import eventually
from tests.guest.inside.tools import shell


class Webcam:
    """The USB webcam and its cable."""

    def __init__(self, port=0):
        self._port = port
        self.plug()

    def plug(self):
        script = Path(__file__).parents[1] / "usb_webcam.py"
        self.process = subprocess.Popen([sys.executable, "-S", script, "/out/pictures", str(self._port)])
        self.device, self.metadata = eventually(lambda: len(nodes := self._nodes()) == 2 and nodes, pause=0.1)

    def unplug(self):
        self.process.kill()
        self.process.wait()
        eventually(lambda: not self._nodes(), pause=0.1)

    def _nodes(self):
        identities = {node: names._identify(node) for node in names.present()}  # None for one that goes meanwhile
        ours = [node for node, found in identities.items() if found and f"-{self._port + 1}:" in found.port.name]
        return [node for node in ours if Path(node).exists()]


@pytest.fixture(scope="session")
def usb():
    # nodrop hands damaged frames on, as newer kernels do by default.
    shell("modprobe -d /kmod uvcvideo nodrop=1 && modprobe -d /kmod vhci-hcd")


@pytest.fixture
def webcam(usb):
    names._first_seen.clear()
    webcam = Webcam()
    yield webcam
    webcam.unplug()


@pytest.fixture
def vivid():
    """The kernel's test camera, single-planar and multi-planar, showing colour bars."""
    names._first_seen.clear()
    shell("modprobe -d /kmod vivid n_devs=2 node_types=1,1 multiplanar=1,2 vid_cap_nr=10,11")
    devices = ["/dev/video10", "/dev/video11"]
    for device in devices:
        shell(f"v4l2-ctl -d {device} --set-ctrl osd_text_mode=2 --set-fmt-video width=320,height=180")
    yield devices
    shell("modprobe -d /kmod --remove vivid")
