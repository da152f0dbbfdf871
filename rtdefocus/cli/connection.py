"""The options of commands that talk to a running daemon."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click


def client_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the endpoints and keys, and passes `client` in their place."""

    @click.option("--publish", metavar="ENDPOINT", help="Where the daemon publishes. Found unaided by default.")
    @click.option("--control", metavar="ENDPOINT", help="Where it takes commands. Found unaided by default.")
    @click.option("--key", metavar="FILE", help="Your secret key, for CURVE over TCP.")
    @click.option("--server-key", metavar="FILE", help="The daemon's public key.")
    @wraps(command)
    def connected(
        publish: str | None, control: str | None, key: str | None, server_key: str | None, **rest: Any
    ) -> None:
        from rtdefocus.wire.client import Client

        with Client(publish, control, key=key, server_key=server_key) as client:
            command(client=client, **rest)

    return connected


patience_option = click.option(
    "--timeout", type=click.FloatRange(0, 86_400), default=10, show_default=True, help="Seconds to wait for a daemon."
)
