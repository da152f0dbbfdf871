"""Looking at devices with other people's tools."""

import subprocess


def shell(command):
    result = subprocess.run(command, shell=True, text=True, capture_output=True)
    assert result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
    return result.stdout


def controls(device, *names):
    lines = shell(f"v4l2-ctl -d {device} --get-ctrl {','.join(names)}").splitlines()
    values = {name: int(value.split()[0]) for name, value in (line.split(":") for line in lines)}
    return [values[name] for name in names]
