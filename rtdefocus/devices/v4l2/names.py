"""Finding a device again after it was unplugged and came back under another number."""

from pathlib import Path
from typing import NamedTuple

SYSFS = Path("/sys/class/video4linux")


class _Identity(NamedTuple):
    model: tuple[str, str]  # the device's name, and which of its nodes this is
    port: Path


# For each name: what it first led to, and the ports that other devices held then. A camera and its lens share an entry.
_first_seen: dict[str, tuple[_Identity, set[Path]]] = {}


def present() -> list[str]:
    """Every video node and subdevice, in numeric order."""
    names = [path.name for pattern in ("video*", "v4l-subdev*") for path in SYSFS.glob(pattern)]
    return [f"/dev/{name}" for name in sorted(names, key=lambda name: (len(name), name))]


def locate(device: str) -> str | None:
    """Where the device that this name first meant is now, or None if it is gone. Links are left to udev."""
    nodes = {path: identity for path in present() if (identity := _identify(path))}
    if device not in _first_seen:
        if device in nodes:
            _first_seen[device] = nodes[device], {node.port for node in nodes.values()} - {nodes[device].port}
        return device
    wanted, taken = _first_seen[device]
    alike = [path for path, node in nodes.items() if node.model == wanted.model and node.port not in taken]
    return min(alike, key=lambda path: (nodes[path].port != wanted.port, path != device), default=None)


def lasting_name(device: str) -> str | None:
    """A link that udev keeps to this node across reboots."""
    links = (link for folder in ("by-id", "by-path") for link in sorted(Path("/dev/v4l", folder).glob("*")))
    return next((str(link) for link in links if link.resolve() == Path(device).resolve()), None)


def _identify(device: str) -> _Identity | None:
    entry = SYSFS / Path(device).name
    try:
        return _Identity(((entry / "name").read_text(), (entry / "index").read_text()), (entry / "device").resolve())
    except OSError:  # unplugged this moment
        return None
