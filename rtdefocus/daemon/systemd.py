"""Telling systemd that we are ready and alive."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    """Does nothing outside a service."""
    if path := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, suppress(OSError):
            line.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + path[1:] if path[0] == "@" else path)
