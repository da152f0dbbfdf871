"""`rtdefocus rig`."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rtdefocus.cli.arrays import FILE, check_outputs, open_array
from rtdefocus.cli.boards import board_options, coaching, parse_length
from rtdefocus.cli.devices import capture_table, parse_size
from rtdefocus.cli.output import json_option, print_json, print_table, progress_bar
from rtdefocus.cli.serving import stop_on_signals

if TYPE_CHECKING:
    import numpy as np

    from rtdefocus.depth.rig import Rig
    from rtdefocus.training.rigs.boards import Board

_SETTLING = 15  # frames that a live check passes over, while the exposure settles
_output = click.option("-o", "--output", type=FILE, required=True, metavar="RIG.json")
_reference = click.option(
    "--reference", type=int, metavar="N", help="The camera that maps belong to, from 0.  [default: the middle one]"
)
_array = click.option("--array", "devices", metavar="DEVICE", multiple=True, help="Each live camera, or one wide.")
_MODEL = click.Choice(["pinhole", "fisheye"])


@click.group("rig")
def command() -> None:
    """Calibrates an array, so that its depth is in metres.

    \b
    Example:
      rtdefocus rig board -o board.svg
      rtdefocus rig calibrate --array /dev/video0 --array /dev/video2 --square 25mm -o rig.json
    """


@command.command("board")
@click.option("-o", "--output", type=FILE, required=True, metavar="BOARD.svg")
@click.option("--paper", type=click.Choice(["a4", "letter", "a3", "a2", "a1"], False), default="a4", show_default=True)
def draw_board(output: Path, paper: str) -> None:
    """Draws a board to print, from a browser for one, and to fix on something flat.

    \b
    Example:
      rtdefocus rig board --paper a3 -o board.svg
    """
    from rtdefocus.files.atomic import atomic_write
    from rtdefocus.training.rigs.boards import printable

    check_outputs([(output, [".svg"])], [])
    board = printable(paper)
    with atomic_write(output) as file:
        file.write(board.svg(paper).encode())
    click.echo(f"Wrote {output}. Printed at 100%, it needs --square {1000 * board.square:g}mm: measure it to be sure.")


@command.command()
@click.argument("paths", metavar="[PICTURES]...", nargs=-1, type=FILE)
@_output
@board_options
@click.option("--model", type=_MODEL, default="pinhole", show_default=True, help="fisheye for lenses over 110° or so.")
@_reference
@click.option("--grid", metavar="ROWSxCOLUMNS", help="Each picture holds all the views, side by side.")
@_array
@capture_table
@click.option("--save", type=FILE, metavar="DIR", help="Keep the pictures that --array takes.")
@json_option
def calibrate(
    paths: tuple[Path, ...],
    output: Path,
    board: "Board | None",
    model: Any,
    reference: int | None,
    grid: str | None,
    devices: tuple[str, ...],
    table: dict[str, Any],
    save: Path | None,
    as_json: bool,
) -> None:
    """Makes a rig from pictures of a board, or from live cameras while you show them one.

    PICTURES is a folder for each camera, or one folder with names like left01.png and right01.png.

    \b
    Examples:
      rtdefocus rig calibrate left right --chessboard 9x6 --square 25mm -o rig.json
      rtdefocus rig calibrate --array /dev/video0 --array /dev/video2 --square 25mm -o rig.json
      rtdefocus rig calibrate --array /dev/video0 --size 2560x720 --grid 1x2 --square 25mm -o rig.json
    """
    from rtdefocus.files.views import parse_grid
    from rtdefocus.training.rigs import calibration, geometry, live, pictures

    _one_source(paths, devices, table | ({"save": save} if save else {}))
    if board is None:
        raise click.UsageError("measure the side of the board's squares, and give it like --square 25mm")
    check_outputs([(output, [".json"])], paths)
    shape = parse_grid(grid) if grid else None
    if devices:
        names, sets = _live(devices, table, shape, stop_on_signals())
        geometry.check_count(len(names), reference)
        with closing(sets), coaching() as feedback:
            session = live.collect(sets, board, names, feedback, save)
    with progress_bar() as progress:
        if paths:
            session = pictures.read_session(paths, board, shape, progress)
        rig = calibration.calibrate(session, model, reference, progress)
    _finish(rig, output, as_json)


@command.command("import")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=FILE)
@_output
@_reference
@click.option("--unit", metavar="LENGTH", callback=parse_length, help="OpenCV: that of T, such as m, mm or 25mm.")
@click.option("--size", metavar="WxH", callback=parse_size, help="OpenCV: the pictures' size, if the files omit it.")
@click.option("--model", type=_MODEL, help="OpenCV: the lens model, if there are four coefficients.")
@json_option
def import_files(paths: tuple[Path, ...], output: Path, reference: int | None, as_json: bool, **hints: Any) -> None:
    """Makes a rig from OpenCV's, ROS's or Kalibr's calibration, or a light field's parameters.cfg.

    \b
    Examples:
      rtdefocus rig import intrinsics.yml extrinsics.yml --unit mm --size 640x480 -o rig.json
      rtdefocus rig import left.yaml right.yaml -o rig.json
      rtdefocus rig import camchain.yaml -o rig.json
    """
    from rtdefocus.training.rigs.imports import Hints, import_rig

    check_outputs([(output, [".json"])], paths)
    _finish(import_rig(paths, Hints(**hints), reference), output, as_json)


@command.command()
@click.argument("paths", metavar="[VIEWS]...", nargs=-1, type=FILE)
@click.option("--rig", "rig_file", metavar="FILE", type=FILE, help="The rig to check.")
@click.option("--grid", metavar="ROWSxCOLUMNS", help="How the cameras stand without one, or the views in a mosaic.")
@click.option("--flip", type=click.Choice(["rows", "columns", "both"]), help="The grid's axes that run backwards.")
@board_options
@_array
@capture_table
@json_option
def check(
    paths: tuple[Path, ...],
    rig_file: Path | None,
    grid: str | None,
    flip: str | None,
    board: "Board | None",
    devices: tuple[str, ...],
    table: dict[str, Any],
    as_json: bool,
) -> None:
    """Says whether views of any textured scene agree with their rig, and exits with 1 if not.

    With a board in view it checks distances too. With only --rig it describes the rig.

    \b
    Examples:
      rtdefocus rig check left.png right.png --rig rig.json
      rtdefocus rig check --array /dev/video0 --array /dev/video2 --rig rig.json --square 25mm
    """
    from rtdefocus.depth.rig import Rig
    from rtdefocus.files.views import parse_grid
    from rtdefocus.training.rigs.inspection import inspect

    if rig_file and not (paths or devices or board or table):
        return _describe(Rig.load(rig_file), as_json)
    _one_source(paths, devices, table)
    with progress_bar() as progress:
        if paths:
            rig, views = open_array(paths, grid, None, flip, rig_file, progress)
        else:
            shape = parse_grid(grid) if grid else None
            rig = Rig.load(rig_file) if rig_file else Rig.grid(*shape or (1, len(devices)), flip=flip or "")
            with closing(_live(devices, table, shape or (1, len(rig)))[1]) as sets:
                views = next(islice(sets, _SETTLING, None))
        progress("Checking, and on the first run compiling", 0)
        verdict = inspect(rig, views, board)
    if as_json:
        print_json(verdict)
    else:
        rows = [(index, "–" if math.isnan(miss) else f"{miss:.2f} px") for index, miss in enumerate(verdict.misses)]
        print_table(["camera", "out of line"], rows)
        if verdict.board:
            click.echo(f"The board: {_reading(vars(verdict.board), '+')}.")
    if verdict.problem:
        raise click.ClickException(verdict.problem)
    return None if as_json else click.echo("The views agree with the rig.")


def _one_source(paths: tuple[Path, ...], devices: tuple[str, ...], live_options: dict[str, Any]) -> None:
    if bool(paths) == bool(devices):
        raise click.UsageError("give either pictures or --array")
    if paths and live_options:
        raise click.UsageError(f"--{next(iter(live_options))} needs --array")


def _live(
    devices: tuple[str, ...],
    table: dict[str, Any],
    grid: tuple[int, int] | None,
    stopping: Callable[[], bool] = lambda: False,
) -> tuple[list[str], "Generator[list[np.ndarray], None, None]"]:
    """The cameras' names, and their pictures."""
    from rtdefocus.daemon.config import RigSettings, convert
    from rtdefocus.depth.rig import Rig
    from rtdefocus.devices.arrays import make_array
    from rtdefocus.training.rigs.live import complete_sets

    settings = convert(table | {"devices": devices}, RigSettings)
    array = make_array(devices, settings, grid)
    names = [settings.at(device).name for device in devices]
    if grid and len(devices) == 1:
        names = [f"view {index}" for index in range(len(Rig.grid(*grid)))]
    return names, complete_sets(array, stopping)


def _finish(rig: "Rig", output: Path, as_json: bool) -> None:
    rig.save(output)
    _describe(rig, as_json)
    report = rig.made_from
    if report.get("strays"):
        click.echo(f"Left out, as they disagree with the rest: shots {', '.join(report['strays'])}", err=True)
    for need in report.get("needs", [])[:4]:
        click.echo(f"For a better rig, show the board {need}.", err=True)
    if not as_json:
        if "miss" in report:
            fit = f"{report['shots']} shots, to {report['miss']:.3f} px; focal lengths to {report['focal_doubt']:.2%}"
            click.echo(f"Fitted {fit}.")
        if report.get("left_out"):
            click.echo(f"Boards left out of the fit, at the median: {_reading(report['left_out'], '')}.")
        click.echo(f"Wrote {output}. Give it to run or depth as --rig {output}, with the cameras in this order.")


def _reading(reading: dict[str, float], sign: str) -> str:
    return (
        f"{reading['distance']:.3f} m away, {reading['distance_error']:{sign}.2%} off the true distance, "
        f"and flat to {1000 * reading['flatness']:.2f} mm"
    )


def _describe(rig: "Rig", as_json: bool) -> None:
    if as_json:
        return print_json({name: getattr(rig, name) for name in ("reference", "positions", "calibration", "made_from")})
    calibration = rig.calibration
    scale, unit = (1000 * calibration.step, "mm") if calibration else (1, "steps")
    if len(rig) <= 32:
        rows = [
            (index, *(f"{round(scale * at, 2) + 0.0:.2f}" for at in place)) for index, place in enumerate(rig.offsets)
        ]
        names = rig.made_from.get("cameras")
        if isinstance(names, list) and len(names) == len(rig):
            rows = [(f"{row[0]} {name}", *row[1:]) for row, name in zip(rows, names)]
        print_table(["camera", f"{unit} down", f"{unit} right"], rows)
    click.echo(f"{len(rig)} cameras; maps belong to camera {rig.reference}.")
    if calibration:
        lens = "{}×{} pictures, with a focal length of {:.1f} px".format(*calibration.size, calibration.pinhole.fx)
        click.echo(f"{lens}. A step is {scale:.2f} mm, and 1 m is a disparity of {rig.disparity(1.0):.2f}.")
    return None
