"""`rtdefocus run`."""

import os
import sys
from typing import TYPE_CHECKING, Any

import click

from rtdefocus.cli.devices import source_table
from rtdefocus.cli.serving import leave, start_log, stop_on_signals
from rtdefocus.core.errors import RtdefocusError

if TYPE_CHECKING:
    from rtdefocus.daemon.config import Config

_SWITCH_S = 0.001  # how long a thread with a fresh frame may wait for the interpreter


@click.command("run")
@click.option("-c", "--config", "file", metavar="FILE.toml", help="Cameras and rigs, from a configuration file.")
@click.option("--check", is_flag=True, help="Check the settings and the files that they name, and start nothing.")
@source_table
@click.option("--sweep", metavar="DIR", help="Replay a focus sweep as a camera with a lens.")
@click.option("--recording", metavar="FILE.mcap", help="Replay what `rtdefocus record` wrote.")
@click.option("--profile", metavar="P", help="A shipped profile's name, or a file.  [default: generic]")
@click.option("--mode", type=click.Choice(["continuous", "auto", "manual"]), help="When to focus.")
@click.option("--window", type=float, nargs=4, metavar="X Y W H", help="Where to focus.  [default: the centre]")
@click.option("--views", metavar="DIR", help="Replay an array's views.")
@click.option("--array", "devices", metavar="DEVICE", multiple=True, help="Each camera of a live array, or one wide.")
@click.option("--grid", metavar="ROWSxCOLUMNS", help="How the array's cameras stand, such as 9x9.")
@click.option("--reference", type=int, nargs=2, metavar="ROW COLUMN", help="The camera that maps belong to.")
@click.option("--flip", type=click.Choice(["rows", "columns", "both"]), help="The grid's axes that run backwards.")
@click.option("--rig", metavar="R", help="A calibrated rig's file, which gives metres.")
@click.option("--disparity-range", type=float, nargs=2, metavar="LO HI", help="Pixels a step.  [default: found]")
@click.option("--metres-range", type=float, nargs=2, metavar="NEAR FAR", help="The same, for a calibrated rig.")
@click.option("--quality", type=click.Choice(["fast", "best"]), help="Of depth.  [default: fast]")
@click.option("--method", type=click.Choice(["matching", "focal-stack"]), help="Of depth.  [default: matching]")
@click.option("--scale", type=float, help="Work on views this much smaller.")
@click.option("--threads", type=int, help="For each camera and rig.  [default: 1]")
@click.option("--frames", type=click.IntRange(1), help="Stop when each camera and rig has done this many.")
@click.option("--publish", metavar="ENDPOINT", multiple=True, help="ipc:///path or tcp://HOST:PORT.")
@click.option("--control", metavar="ENDPOINT", multiple=True, help="The same, for commands.")
@click.option("--key", metavar="FILE", help="The daemon's secret key, for CURVE over TCP.")
@click.option("--allow", "allowed_keys", metavar="FILE", multiple=True, help="A client's public key.")
@click.option("-q", "--quiet", is_flag=True, help="Log only changes of health, not moves and rates.")
def command(file: str | None, check: bool, frames: int | None, quiet: bool, table: dict, **options: Any) -> None:
    """Runs the daemon. With no options: a simulated camera, lens and array.

    \b
    Examples:
      rtdefocus run
      rtdefocus run --device /dev/video0
      rtdefocus run --views scene --grid 9x9 --disparity-range -1.7 1.6
      rtdefocus run -c rtdefocus.toml --check
    """
    stopping = (lambda: True) if check else stop_on_signals()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and our matrices are small
    from rtdefocus.daemon import lifecycle

    config = _configure(file, table | {name: value for name, value in options.items() if value not in (None, ())})
    if check:
        lifecycle.check(config)
        click.echo(f"{file or 'The options'}: no mistakes found in {', '.join([*config.cameras, *config.rigs])}")
        return
    start_log(quiet)
    sys.setswitchinterval(_SWITCH_S)
    status = 0
    try:
        lifecycle.run(config, stopping, frames)
    except RtdefocusError as error:
        click.ClickException(str(error)).show()
        status = 1
    leave(status)


def _configure(file: str | None, options: dict[str, Any]) -> "Config":
    """The file, or the sources that the options name, with the other options laid over whatever takes them."""
    from rtdefocus.daemon import config

    def take(*names: str) -> dict[str, Any]:
        return {name: options.pop(name) for name in names if name in options}

    camera, rig = take("device", "sweep", "recording"), take("views", "devices")
    if file and (camera or rig):
        raise click.UsageError("the configuration file names the sources: give it or a source, not both")
    whole: dict[str, Any]
    if file:
        whole = {"cameras": {}, "rigs": {}} | config.as_table(config.load(file))
    elif camera or rig:
        whole = {"cameras": _cameras(camera), "rigs": {"array": rig} if rig else {}}
    else:
        whole = {"cameras": {"camera": {"device": "simulated"}}, "rigs": {"array": {"devices": ["simulated"]}}}

    whole |= take("publish", "control", "key", "allowed_keys")
    if focus := take("mode", "window"):
        options["focus"] = focus
    for name, value in options.items():
        groups = [("cameras", config.CameraSettings), ("rigs", config.RigSettings)]
        tables = [one for group, kind in groups if name in kind.__struct_fields__ for one in whole[group].values()]
        if not tables:
            option = next(iter(value)) if name == "focus" else name.replace("_", "-")
            needed = "a camera: add --device or --sweep" if whole["rigs"] else "an array: add --views or --array"
            raise click.UsageError(f"--{option} is for {needed}")
        for one in tables:
            one[name] = one.get(name, {}) | value if isinstance(value, dict) else value
    return config.convert(whole, config.Config)


def _cameras(source: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A recording's cameras keep their names."""
    if "recording" not in source:
        return {"camera": source} if source else {}
    from rtdefocus.devices.recorded import split_name
    from rtdefocus.wire.recording import Recording

    file, only = split_name(source["recording"])
    return {name: source | {"recording": f"{file}#{name}"} for name in ([only] if only else Recording(file).cameras)}
