"""`rtdefocus keys`."""

from pathlib import Path

import click

from rtdefocus.cli.output import json_option, print_json


@click.command("keys")
@click.argument("name", type=click.Path(path_type=Path))
@json_option
def command(name: Path, as_json: bool) -> None:
    """Makes a CURVE key pair, for use over a network.

    Hand out NAME.key, and keep NAME.key_secret.

    The daemon needs a pair, and so does each client.

    \b
    Example:
      rtdefocus keys daemon && rtdefocus keys laptop
      rtdefocus run --publish tcp://*:5555 --control tcp://*:5556 --key daemon.key_secret --allow laptop.key
    """
    from rtdefocus.wire import keys

    public, secret = keys.make_keys(name)
    if as_json:
        print_json({"public": public, "secret": secret, "public_key": keys.public_key(public).decode()})
    else:
        click.echo(f"Wrote {public}, to hand out, and {secret}, to keep to yourself.")
