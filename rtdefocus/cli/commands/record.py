"""`rtdefocus record`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rtdefocus.cli.connection import client_options, patience_option
from rtdefocus.cli.output import json_option, print_json, progress_bar
from rtdefocus.cli.serving import stop_on_signals

if TYPE_CHECKING:
    from rtdefocus.wire.client import Client


@click.command("record")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True, metavar="FILE.mcap")
@click.option("--frames", type=click.IntRange(1), help="Stop after this many of each camera.  [default: at Ctrl-C]")
@click.option("--camera", help="Record only this camera or rig.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@patience_option
@json_option
@client_options
def command(
    client: "Client", output: Path, frames: int | None, camera: str | None, force: bool, timeout: float, as_json: bool
) -> None:
    """Records a running daemon's frames and results.

    Foxglove opens the file, and `run --recording` replays it.

    \b
    Example:
      rtdefocus record -o fault.mcap --frames 300
    """
    from rtdefocus.tools.recorder import record

    stopping = stop_on_signals()
    with progress_bar() as progress:
        summary = record(
            client,
            output,
            camera=camera,
            frames=frames,
            overwrite=force,
            patience=timeout,
            stopping=stopping,
            progress=progress,
        )
    if not summary.profiles and not client.control and client.publish:
        click.echo("No profile is inside: give --control as well, or replay with --profile.", err=True)
    if as_json:
        print_json(summary)
        return
    counts = [f"{count} frames of {name} ({summary.missed[name]} missed)" for name, count in summary.frames.items()]
    click.echo(f"Wrote {output}: {', '.join(counts) or 'no frames'}, {summary.bytes / 1e6:.1f} MB")
