"""`rtdefocus service`."""

import os
import shlex
from pathlib import Path
from typing import Any

import click

from rtdefocus.cli.devices import source_table
from rtdefocus.cli.output import json_option, print_json
from rtdefocus.core.errors import InputError


@click.group("service")
def command() -> None:
    """Runs the daemon at every boot, under systemd.

    \b
    Example:
      sudo "$(which rtdefocus)" service install
    """


@command.command()
@click.option("-c", "--config", "file", type=click.Path(path_type=Path), help="Use this file, where it is.")
@source_table
@click.option("--profile", metavar="P", help="A shipped profile's name, or a file.")
@click.option("--dry-run", "--print", is_flag=True, help="Print the files and commands, and change nothing.")
@click.option("--no-start", is_flag=True, help="Enable the service, but leave starting it to the next boot.")
@click.option("--root", type=click.Path(path_type=Path), default="/", help="Install into a system image.")
@json_option
def install(
    file: Path | None,
    table: dict[str, Any],
    profile: str | None,
    dry_run: bool,
    no_start: bool,
    root: Path,
    as_json: bool,
) -> None:
    """Installs, enables and starts the service, with a user of its own.

    It runs /etc/rtdefocus/rtdefocus.toml, which is written for the camera that you name, or else the first one found,
    unless it exists.

    \b
    Examples:
      rtdefocus service install --dry-run
      sudo "$(which rtdefocus)" service install --device /dev/video0 --profile webcam.npz
    """
    from rtdefocus.daemon import config, lifecycle
    from rtdefocus.tools import service

    root, table = root.absolute(), table | ({"profile": profile} if profile else {})
    existing, new_text = file or root / service.CONFIG.relative_to("/"), None
    if file or existing.exists():
        if table:
            raise InputError(f"{existing} says which cameras to run: edit it, and leave out --{next(iter(table))}")
        settings = config.load(existing)
    else:
        camera = table | {"device": service.lasting_name(table.get("device"))}
        settings = config.anchored(config.convert({"cameras": {"camera": camera}}, config.Config), Path.cwd())
        new_text = service.config_text(config.as_table(settings.cameras["camera"]))
    lifecycle.check(settings)
    steps = service.plan(
        file.absolute() if file else service.CONFIG,
        new_text,
        settings.files(),
        serial=any(camera.lens.is_class for camera in settings.cameras.values()),
        start=not no_start,
        root=root,
    )
    for warning in steps.warnings:
        click.echo(f"Warning: {warning}", err=True)
    if not dry_run:
        if root == Path("/") and os.geteuid():
            raise InputError('only root can install a service: use sudo "$(which rtdefocus)", or see --dry-run')
        if not as_json:
            click.echo("Installing. A first start compiles the kernels, which can take a minute or two ...", err=True)
        service.carry_out(steps)
    if as_json:
        print_json({"files": {str(path): text for path, text in steps.files.items()}, "commands": steps.commands})
        return
    for path, text in steps.files.items():
        click.echo(f"# Would write {path}:\n{text}" if dry_run else f"Wrote {path}")
    for words in steps.commands:
        click.echo(f"{'# Would run:' if dry_run else 'Ran'} {shlex.join(words)}")
    if not dry_run:
        click.echo("To use `rtdefocus watch` and `ctl`: sudo usermod -aG rtdefocus $USER, and log in again.")
