"""The options that name a camera and its lens."""

import re
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import click

from rtdefocus.cli.options import with_options


def parse_size(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"\s*(\d{1,6})\s*[x×,]\s*(\d{1,6})\s*", text.lower())):
        raise click.BadParameter("write it like 1280x720")
    return int(sides[1]), int(sides[2])


_DEVICE = "/dev/videoN, picamera2[:N], a stream's URL, a video file, a ZeroMQ endpoint, or simulated."
_LENS = "own (the default), none, external, a V4L2 node, or your class as module:Class."
_CAPTURE = [
    click.option("--size", metavar="WxH", callback=parse_size, help="The frame size to ask the camera for."),
    click.option("--format", metavar="FORMAT", help="Its pixel format, such as YUYV, MJPEG or RGGB10."),
    click.option("--rate", type=float, help="Frames a second."),
    click.option("--exposure", type=float, help="Seconds."),
    click.option("--gain", type=float, help="In the driver's unit."),
    click.option("--align", type=click.Choice(["low", "high"]), help="Where 10- to 14-bit samples lie in 16 bits."),
]
_SOURCE = [
    click.option("--device", metavar="DEVICE", help=_DEVICE),
    *_CAPTURE,
    click.option("--lens", metavar="LENS", help=_LENS),
    click.option("--limits", type=float, nargs=2, metavar="LO HI", help="The travel that the lens may use."),
    click.option("--step", type=float, help="The lens's smallest move."),
]


def _tabled(decorators: list[Callable[[Any], Any]], command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes those that were given as `table`, laid out as in the configuration."""

    @wraps(command)
    def tabled(**options: Any) -> None:
        def given(**keys: str) -> dict[str, Any]:
            return {key: value for key, option in keys.items() if (value := options.pop(option, None)) is not None}

        lens = given(device="lens", limits="limits", step="step")
        table = given(**{key: key for key in ("device", "size", "format", "rate", "exposure", "gain", "align")})
        command(table=table | ({"lens": lens} if lens else {}), **options)

    return with_options(decorators, tabled)


source_table, capture_table = partial(_tabled, _SOURCE), partial(_tabled, _CAPTURE)


def source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes a `Source` as `source`, or None if none of them was given."""

    @source_table
    @wraps(command)
    def sourced(table: dict[str, Any], **options: Any) -> None:
        from rtdefocus.daemon.config import convert
        from rtdefocus.devices.sources import Source

        if table and "device" not in table:
            raise click.UsageError(f"--{next(iter(table))} needs --device")
        command(source=convert(table, Source) if table else None, **options)

    return sourced
