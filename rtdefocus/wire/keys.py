"""CURVE keys, in the certificate files that ZeroMQ's own libraries read."""

import os
import re
from pathlib import Path

import zmq
from zmq.utils import z85

from rtdefocus.core.errors import InputError
from rtdefocus.files.atomic import atomic_write


def make_keys(name: Path) -> tuple[Path, Path]:
    """Writes NAME.key, which may be handed out, and NAME.key_secret, which only this user can read."""
    public_file, secret_file = Path(f"{name}.key"), Path(f"{name}.key_secret")
    for path in (public_file, secret_file):
        if path.exists():
            raise InputError(f"{path} exists, and whoever trusts it would be shut out: remove it, or take another name")
    public, secret = zmq.curve_keypair()
    certificate = b'# ZeroMQ CURVE certificate\nmetadata\n    version = "1"\ncurve\n    public-key = "%s"\n' % public
    with atomic_write(secret_file, 0o600) as file:
        file.write(certificate + b'    secret-key = "%s"\n' % secret)
    with atomic_write(public_file) as file:
        file.write(certificate)
    return public_file, secret_file


def public_key(source: str | Path) -> bytes:
    """The key in a certificate file, or a key given as its 40 characters."""
    text = os.fsencode(source)
    return text if _is_key(text) and not os.path.lexists(source) else _read(source, "public")


def key_pair(path: str | Path) -> tuple[bytes, bytes]:
    secret = _read(path, "secret")
    return zmq.curve_public(secret), secret


def _read(path: str | Path, which: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            found = re.search(rb'%s-key\s*=\s*"(.{40})"' % which.encode(), file.read(2**16))
    except OSError as error:
        raise InputError(f"cannot read the key {path}: {error.strerror}") from error
    if found is None or not _is_key(found[1]):
        raise InputError(f"{path} holds no {which} key: make a pair with `rtdefocus keys NAME`")
    return found[1]


def _is_key(text: bytes) -> bool:
    return len(text) == 40 and set(text) <= set(z85.Z85CHARS)
