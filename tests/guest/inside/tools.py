"""Looking at devices with other people's tools, and at the daemon as a client."""

import subprocess

from tests.devices.contracts import eventually
from tests.guest.usb_webcam import SHARP

PATIENCE = 600  # seconds: enough for an emulated daemon to compile its kernels


def shell(command):
    result = subprocess.run(command, shell=True, text=True, capture_output=True)
    assert result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
    return result.stdout


def controls(device, *names):
    lines = shell(f"v4l2-ctl -d {device} --get-ctrl {','.join(names)}").splitlines()
    values = {name: int(value.split()[0]) for name, value in (line.split(":") for line in lines)}
    return [values[name] for name in names]


def wait_for(client, topic, wanted):
    """The first message from now on that `wanted` accepts."""
    with client.subscribe(topic) as messages:
        return eventually(lambda: (message := messages.receive(1)) and wanted(message) and message, PATIENCE)


def assert_focuses(client, device):
    focus = wait_for(client, "focus", lambda focus: focus.state in ("focused", "failed"))
    assert focus.state == "focused", focus.reason
    assert abs(focus.position - SHARP) <= 5
    assert controls(device, "focus_automatic_continuous", "focus_absolute") == [0, focus.position]
    return focus
