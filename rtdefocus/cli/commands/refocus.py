"""`rtdefocus refocus`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rtdefocus.cli.arrays import FILE, check_outputs, layout_options, open_array, search_options
from rtdefocus.cli.output import json_option, print_json, progress_bar
from rtdefocus.core.errors import InputError
from rtdefocus.core.pool import cores

if TYPE_CHECKING:
    from rtdefocus.core.maps import DepthMap

_SPOT = 0.01  # of the picture's sides, each way around a chosen point


@click.command("refocus")
@layout_options
@click.option(
    "--at", type=click.FloatRange(0, 1), nargs=2, metavar="X Y", help="Focus on this point.  [default: 0.5 0.5]"
)
@click.option("--disparity", type=float, help="Or on this plane, in pixels a step.")
@click.option("--metres", type=float, help="Or at this distance, with a calibrated rig.")
@click.option("--all-in-focus", is_flag=True, help="Or each pixel at its own depth.")
@click.option("--stack", type=click.IntRange(2, 1000), metavar="N", help="Or on N planes across the range.")
@click.option(
    "--aperture", type=click.FloatRange(0, 1), default=1.0, help="The share of the rig's radius.  [default: 1]"
)
@search_options
@click.option("-o", "--output", type=FILE, required=True, help="A picture, or with --stack a new folder.")
@json_option
def command(
    at: tuple[float, float] | None,
    disparity: float | None,
    metres: float | None,
    all_in_focus: bool,
    stack: int | None,
    aperture: float,
    output: Path,
    as_json: bool,
    **options: Any,
) -> None:
    """Focuses an array's views after the fact, as one large lens.

    VIEWS is a folder, a list of files or one mosaic, row by row from the top left.

    \b
    Examples:
      rtdefocus refocus scene --grid 9x9 --at 0.3 0.6 -o near.png
      rtdefocus refocus scene --rig rig.json --metres 2.5 --aperture 0.5 -o plane.png
      rtdefocus refocus scene --grid 9x9 --stack 16 -o stack
    """
    if sum(choice is not None for choice in (at, disparity, metres, all_in_focus or None, stack)) > 1:
        raise InputError("the focus is given twice: use one of --at, --disparity, --metres, --all-in-focus and --stack")
    import numpy as np

    from rtdefocus.depth import refocus
    from rtdefocus.depth.estimator import DepthEstimator
    from rtdefocus.files.images import SUFFIXES, write_image
    from rtdefocus.files.sweeps import write_sweep
    from rtdefocus.files.views import list_views

    layout = {name: options.pop(name) for name in ("paths", "grid", "reference", "flip", "rig_file")}
    check_outputs([] if stack else [(output, SUFFIXES)], list_views(layout["paths"]))
    threads = options["threads"] = cores() if options["threads"] is None else options["threads"]
    with progress_bar() as progress:
        rig, views = open_array(**layout, progress=progress)
        plane = disparity if metres is None else float(rig.disparity(metres))
        estimator = DepthEstimator(rig, quality="best" if all_in_focus else "fast", **options)
        progress("Focusing, and on the first run compiling", 0)
        estimator.survey(views, find_range=plane is None)
        rig, planes = estimator.rig, [] if plane is None else [plane]
        if all_in_focus:
            write_image(output, refocus.all_in_focus(rig, views, estimator.estimate(views).disparity, aperture))
        elif stack:
            if estimator.disparity_range is None:
                raise InputError("the views show too little texture to find their range: give --disparity-range")
            planes = np.linspace(*estimator.disparity_range, stack).tolist()
            write_sweep(output, ((each, refocus.refocus(rig, views, each, aperture, threads)) for each in planes))
        else:
            planes = planes or [_disparity_at(estimator.estimate(views), *(at or (0.5, 0.5)))]
            write_image(output, refocus.refocus(rig, views, planes[0], aperture, threads))
    distances = rig.metres(np.array(planes)).tolist() if rig.calibrated else None
    if as_json:
        print_json({"output": output, "aperture": aperture, "disparities": planes, "metres": distances})
        return
    focus = "all in focus" if all_in_focus else f"{stack} slices at a" if stack else "focused at a"
    focus += f" disparity of {_span(planes)}" if planes else ""
    click.echo(f"{output}: {focus}" + (f", which is {_span(distances)} m" if distances else ""))


def _disparity_at(depth: "DepthMap", x: float, y: float) -> float:
    import numpy as np

    spot = tuple(
        slice(int(max(share - _SPOT, 0) * side), int((share + _SPOT) * side) + 1)
        for share, side in zip((y, x), depth.disparity.shape)
    )
    return float(np.quantile(depth.disparity[spot], 0.5, method="lower"))


def _span(numbers: list[float]) -> str:
    return " to ".join(f"{number:.4g}" for number in dict.fromkeys((numbers[0], numbers[-1])))
