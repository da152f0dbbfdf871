"""`rtdefocus calibrate`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rtdefocus.cli.devices import source_options
from rtdefocus.cli.output import json_option, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from rtdefocus.devices.sources import Source

_ABOVE_0 = click.FloatRange(0, min_open=True)


@click.command("calibrate")
@click.argument("sweeps", nargs=-1, type=click.Path(path_type=Path))
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True, metavar="P.npz")
@click.option("--distance", type=_ABOVE_0, multiple=True, metavar="METRES", help="To the target; once for each sweep.")
@click.option("--infinity", type=float, metavar="POSITION", help="Where infinity is sharp.  [default: the lowest]")
@click.option("--window", type=float, nargs=4, metavar="X Y W H", help="Where the target is.  [default: the centre]")
@source_options
@click.option("--max-step", type=_ABOVE_0, metavar="LENGTH", help="A stage's longest safe move. Needs --limits.")
@click.option("--save", type=click.Path(path_type=Path), metavar="DIR", help="Keep the sweep that --device takes.")
@json_option
def command(
    sweeps: tuple[Path, ...],
    output: Path,
    distance: tuple[float, ...],
    infinity: float | None,
    window: tuple[float, float, float, float] | None,
    source: "Source | None",
    max_step: float | None,
    save: Path | None,
    as_json: bool,
) -> None:
    """Makes a profile from focus sweeps.

    It reads recorded ones, or takes one now of any still, textured scene.

    \b
    Examples:
      rtdefocus calibrate --device /dev/video0 -o webcam.npz
      rtdefocus calibrate sweeps/near sweeps/far --distance 0.2 --distance 1.5 -o phone.npz
    """
    if bool(sweeps) == bool(source):
        raise click.UsageError("give either folders of sweeps or --device")
    if sweeps and (save or max_step):
        raise click.UsageError("--save and --max-step need --device")
    if source and max_step and source.lens.limits is None:
        raise click.UsageError("--max-step is for a stage, which needs a stated travel: give --limits")
    if len(distance) not in (0, max(len(sweeps), 1)) or (not distance and (window or infinity is not None)):
        raise click.UsageError("give --distance once for each sweep; --window and --infinity need it")
    if not output.parent.is_dir():
        raise click.UsageError(f"there is no folder {output.parent} for {output.name}")

    from rtdefocus.training.calibration import Targets, calibrate_device, calibrate_sweeps

    targets = Targets(distance, infinity, window)
    with progress_bar() as progress:
        if source:
            profile = calibrate_device(source, targets, max_step, save, progress)
        else:
            profile = calibrate_sweeps(sweeps, targets, progress)
    replace(profile, name=output.stem).save(output)
    if as_json:
        print_json({"profile": output, **profile.report})
        return
    print_table(["", ""], _rows(profile.report))
    click.echo(f"Wrote {output}. Use it with: rtdefocus run --profile {output} ...")


def _rows(report: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [
        ("sharpness peak", f"±{report['width']:.3g} at 70%, in the lens's unit"),
        ("position scale", "even" if report["unevenness"] < 0.05 else f"uneven by {report['unevenness']:.0%}; mapped"),
    ]
    if "delay" in report:
        rows += [("delay", f"{report['delay']} frames"), ("backlash", f"{report['backlash']:.3g}")]
    if "infinity" in report:
        rows.append(("distances", f"in metres, with infinity at position {report['infinity']:.4g}"))
    rows.append(("one frame gives the sign", "yes" if report["signed"] else "no; it comes from the lens's moves"))
    if not report["searches"]:
        return [*rows, ("moves to expect", "not measured: too few tiles have a peak")]
    return [
        *rows,
        ("moves to expect", f"{report['moves']:.1f}"),
        ("ends sharp", f"{report['ends_sharp']:.0%} of {report['searches']} searches on tiles left out of the fit"),
    ]
