"""Binding sockets so that none is stolen, and no stranger gets in."""

import fcntl
import os
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import zmq

from rtdefocus.core.errors import InputError
from rtdefocus.wire import endpoints


@dataclass(frozen=True)
class Curve:
    """The daemon's secret key, and the public keys that may connect over TCP."""

    secret: bytes
    allowed: Collection[bytes]

    def callback(self, domain: str, key: bytes) -> bool:
        return key in self.allowed

    def enforce(self, context: zmq.Context, stack: ExitStack) -> None:
        """Without this CURVE would encrypt, and let anyone in."""
        from zmq.auth.thread import ThreadAuthenticator  # it brings asyncio along

        authenticator = ThreadAuthenticator(context)
        authenticator.configure_curve_callback(credentials_provider=self)
        authenticator.start()
        stack.callback(authenticator.stop)


def check_guarded(places: Sequence[str], has_curve: bool) -> None:
    for place in places:
        if not endpoints.is_local(place) and not has_curve:
            raise InputError(
                f"{place} is open to the network, which needs CURVE and a list of allowed keys: "
                "make keys with `rtdefocus keys`, or use 127.0.0.1"
            )


def bind(socket: zmq.Socket, places: Sequence[str], curve: Curve | None, stack: ExitStack) -> list[str]:
    """Binds files for this user and group, and TCP with `curve`. Returns the endpoints with their real ports."""
    check_guarded(places, curve is not None)
    bound = []
    for place in sorted(places):  # files first: a listener keeps the options that it was bound with
        try:
            if path := endpoints.socket_file(place):
                _bind_file(socket, place, path.absolute(), stack)
            else:
                if curve:
                    socket.curve_server, socket.curve_secretkey = True, curve.secret
                socket.ipv6 = "[" in place
                socket.bind(place.replace("//localhost:", "//127.0.0.1:"))
        except (OSError, zmq.ZMQError) as error:
            raise InputError(f"cannot listen on {place}: {_explain(error)}") from error
        bound.append(socket.getsockopt_string(zmq.LAST_ENDPOINT))
    return bound


def _bind_file(socket: zmq.Socket, place: str, path: Path, stack: ExitStack) -> None:
    # ZeroMQ removes whatever is at the path, be it another daemon's socket or a document.
    if path.exists() and not path.is_socket():
        raise InputError(f"cannot listen on {place}: that is a file, not a socket; name another path")
    lock_file = Path(f"{path}.lock")
    lock = os.open(lock_file, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    stack.callback(os.close, lock)
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    stack.callback(lock_file.unlink, missing_ok=True)
    if endpoints.is_served(place):
        raise BlockingIOError
    umask = os.umask(0o117)
    try:
        socket.bind(place)
    finally:
        os.umask(umask)
    stack.callback(path.unlink, missing_ok=True)


def _explain(error: OSError | zmq.ZMQError) -> str:
    if isinstance(error, BlockingIOError) or error.errno == zmq.EADDRINUSE:
        return "it is already in use; stop the other daemon, or give this one its own --publish and --control"
    return f"{os.strerror(error.errno or 0)}; name another endpoint"
