"""`rtdefocus view`."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from rtdefocus.cli.connection import client_options
from rtdefocus.core.errors import InputError

if TYPE_CHECKING:
    from rtdefocus.wire.client import Client


@click.command("view")
@click.option("--port", type=click.IntRange(0, 65535), default=8040, show_default=True, help="0 takes any free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 lets other machines in, with a token.")
@click.option("--token", envvar="RTDEFOCUS_TOKEN", show_envvar=True, help="One of your own, instead of a new one.")
@click.option("--allow-host", "names", metavar="NAME", multiple=True, help="Another name that leads to this machine.")
@client_options
def command(client: "Client", port: int, host: str, token: str | None, names: tuple[str, ...]) -> None:
    """Serves a live page, on which a click focuses.

    \b
    Examples:
      rtdefocus view
      rtdefocus view --host 0.0.0.0 --port 8000
    """
    if not find_spec("aiohttp"):
        raise InputError(
            "the page needs aiohttp: run `pip install aiohttp`, or install rtdefocus with the extra [view]"
        )
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from rtdefocus.viewer.access import Gate
    from rtdefocus.viewer.server import serve

    client.subscribe("status").close()  # a mistyped endpoint shows here, not in the browser
    serve(client, Gate(host, token, names), host, port, lambda address: click.echo(f"The page is at {address}"))
