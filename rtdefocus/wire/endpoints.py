"""Where the sockets are, and who can reach them."""

import ipaddress
import os
import socket
import stat
import tempfile
from pathlib import Path
from typing import NamedTuple

from rtdefocus.core.errors import InputError

SERVICE_DIRECTORY = Path("/run/rtdefocus")


class Endpoints(NamedTuple):
    publish: str
    control: str

    @classmethod
    def inside(cls, directory: Path) -> "Endpoints":
        return cls(f"ipc://{directory}/publish", f"ipc://{directory}/control")


def own_directory() -> Path:
    """Where a daemon that this user starts puts its sockets."""
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        return Path(runtime, "rtdefocus")
    return Path(tempfile.gettempdir(), f"rtdefocus-{os.getuid()}")


def make_own_directory() -> None:
    directory = own_directory()
    try:
        directory.mkdir(0o750, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {directory}: {error.strerror}; give --publish and --control") from error
    if _is_foreign(directory):
        raise InputError(f"{directory} is open to other users: remove it, or give --publish and --control")


def runtime_directories() -> list[Path]:
    """Where clients look for a daemon: this user's directory, then the service's."""
    own = own_directory()
    return [SERVICE_DIRECTORY] if own == SERVICE_DIRECTORY or _is_foreign(own) else [own, SERVICE_DIRECTORY]


def candidates() -> list[Endpoints]:
    """The first running daemon's endpoints or, with none running, all at which one may appear."""
    everywhere = [Endpoints.inside(directory) for directory in runtime_directories()]
    return next(([place] for place in everywhere if is_served(place.control)), everywhere)


def find(publish: str | None = None, control: str | None = None) -> Endpoints:
    """The given endpoints, and for those not given a running daemon's."""
    found = Endpoints(publish, control) if publish and control else candidates()[0]
    return Endpoints(publish or found.publish, control or found.control)


def socket_file(endpoint: str) -> Path | None:
    return Path(endpoint.removeprefix("ipc://")) if endpoint.startswith("ipc://") else None


def is_served(endpoint: str) -> bool:
    """Whether a program listens at an `ipc://` endpoint, or may behind permissions that shut us out."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(socket_file(endpoint)))
        except OSError as error:
            return isinstance(error, PermissionError | BlockingIOError)
    return True


def is_local(endpoint: str) -> bool:
    """Whether only this machine can reach an endpoint. Refuses all but socket files and TCP."""
    scheme, _, place = endpoint.partition("://")
    host, _, port = place.rpartition(":")
    if scheme == "ipc" and place[:1] not in ("", "@", "*") and "\0" not in place:
        return True
    if scheme != "tcp" or not host or not (port == "*" or (port.isdecimal() and len(port) < 6 and int(port) < 2**16)):
        raise InputError(f"{endpoint!r} is not an endpoint: write ipc:///path/to/socket or tcp://HOST:PORT")
    try:
        return host in ("localhost", "lo") or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _is_foreign(directory: Path) -> bool:
    """Anyone can make a folder in /tmp ahead of us, and so stand in for the daemon."""
    if not os.path.lexists(directory):
        return False
    status = directory.lstat()
    return status.st_uid != os.getuid() or bool(status.st_mode & stat.S_IWOTH)
