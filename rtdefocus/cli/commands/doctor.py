"""`rtdefocus doctor`."""

import os
import sys
from typing import TYPE_CHECKING

import click

from rtdefocus.cli.connection import client_options
from rtdefocus.cli.devices import source_options
from rtdefocus.cli.output import json_option, print_json, progress_bar

if TYPE_CHECKING:
    from rtdefocus.devices.sources import Source
    from rtdefocus.wire.client import Client

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}
_INDENT = " " * 20


@click.command("doctor")
@click.option("--profile", default="generic", show_default=True, metavar="P", help="The profile to check and to time.")
@source_options
@client_options
@json_option
def command(profile: str, source: "Source | None", client: "Client", as_json: bool) -> None:
    """Checks this machine and its cameras, and gives cures.

    With --device it also takes frames from that camera. It exits 1 if it finds a problem.

    \b
    Examples:
      rtdefocus doctor
      rtdefocus doctor --device /dev/video0 --size 1920x1080 --profile webcam.npz
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from rtdefocus.tools.doctor import cameras, software, trials

    findings = [*software.check_installation(), *software.check_cache(), *cameras.check_cameras()]
    findings += software.check_daemon(client)
    with progress_bar() as progress:
        findings += trials.check_speed(profile, source, progress)
    healthy = all(finding.level != "problem" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "findings": findings})
    for finding in [] if as_json else findings:
        level = click.style(f"{finding.level:8}", _COLOURS[finding.level])
        lines = [finding.text, *finding.details, *([f"cure: {finding.cure}"] if finding.cure else [])]
        # A device chooses its own name, and must not get to steer the terminal.
        shown = ("".join(letter if letter.isprintable() else "?" for letter in line) for line in lines)
        click.echo(f"{level}{finding.topic:12}" + f"\n{_INDENT}".join(shown))
    sys.exit(0 if healthy else 1)
