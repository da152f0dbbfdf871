"""`rtdefocus depth`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rtdefocus.cli.arrays import FILE, check_outputs, layout_options, open_array, search_options
from rtdefocus.cli.output import json_option, print_json, print_table, progress_bar
from rtdefocus.core.errors import InputError
from rtdefocus.core.pool import cores

if TYPE_CHECKING:
    import numpy as np

    from rtdefocus.core.maps import DepthMap
    from rtdefocus.core.progress import Progress
    from rtdefocus.depth.lens_sweep import SweepDepth
    from rtdefocus.depth.rig import Rig

_FOR_ARRAYS = "grid", "reference", "flip", "rig_file", "disparity_range", "metres_range", "quality"


@dataclass(frozen=True)
class _Outputs:
    maps: tuple[Path, ...]
    metres: Path | None
    confidence: Path | None
    picture: Path | None


@click.command("depth")
@layout_options
@click.option("--sweep", is_flag=True, help="VIEWS is one lens's sweep.  [default: if it has a positions.csv]")
@click.option("--quality", type=click.Choice(["fast", "best"]), help="[default: fast]")
@click.option("--method", type=click.Choice(["matching", "focal-stack"]), help="[default: matching]")
@click.option("--scale", type=float, default=1.0, help="Work on views this much smaller, such as 0.5.")
@search_options
@click.option(
    "-o",
    "--output",
    "maps",
    multiple=True,
    type=FILE,
    help="Disparity (.pfm, .npy, .tif), its colours (.png, .jpg), every array (.npz) or a point cloud (.ply).",
)
@click.option("--metres", type=FILE, help="Depth in metres (.pfm, .npy, .tif) or 16-bit millimetres (.png).")
@click.option("--confidence", type=FILE, help="Confidence from 0 to 1 (.pfm, .npy, .tif).")
@click.option("--picture", type=FILE, help="The picture that the map belongs to; a sweep's is all in focus.")
@json_option
def command(paths: tuple[Path, ...], sweep: bool, as_json: bool, **options: Any) -> None:
    """Makes a depth map from an array's views or a lens's sweep.

    VIEWS is a folder, a list of files or one mosaic, row by row from the top left.

    \b
    Examples:
      rtdefocus depth left.png right.png -o depth.png
      rtdefocus depth scene --grid 9x9 --quality best -o disparity.pfm
      rtdefocus depth scene --rig rig.json --metres millimetres.png -o cloud.ply
      rtdefocus depth sweep -o depth.png --picture sharp.png
    """
    from rtdefocus.files.positions import TABLE

    outputs = _Outputs(*(options.pop(name) for name in ("maps", "metres", "confidence", "picture")))
    options["threads"] = cores() if options["threads"] is None else options["threads"]
    beside = [paths[0], *(paths[0].glob("*.[cC][sS][vV]") if len(paths) == 1 else ())]
    sweep = sweep or (any(path.name.lower() == TABLE for path in beside) and not options["grid"])
    with progress_bar() as progress:
        summary = (_from_sweep if sweep else _from_array)(paths, options, outputs, progress)
    if as_json:
        print_json(summary)
        return
    click.echo("{width}×{height} map from {views} views, {measured:.1%} of it measured".format(**summary))
    spreads = {name: summary.get(f"{name}_percentiles") for name in ("disparity", "metres", "position")}
    text = "median {1:.4g}, from {0:.4g} to {2:.4g} (1% to 99%)"
    rows = [[name, text.format(*spread)] for name, spread in spreads.items() if spread]
    if searched := summary.get("disparity_range"):
        rows.append(["searched", "disparity from {:.4g} to {:.4g}".format(*searched)])
    print_table(["", ""], rows)
    if not any(vars(outputs).values()):
        click.echo("Nothing was saved: add -o depth.png to see it.")


def _from_array(
    paths: tuple[Path, ...], options: dict[str, Any], outputs: _Outputs, progress: "Progress"
) -> dict[str, Any]:
    from rtdefocus.depth.estimator import DepthEstimator
    from rtdefocus.files.views import list_views

    layout = {name: options.pop(name) for name in ("grid", "reference", "flip", "rig_file")}
    _check(outputs, [*list_views(paths), *filter(None, [layout["rig_file"]])])
    rig, views = open_array(paths, **layout, progress=progress)
    if not rig.calibrated:
        _refuse_metres(outputs, "need a calibrated rig: give --rig, from `rig calibrate` or `rig import`")
    estimator = DepthEstimator(rig, **{name: value for name, value in options.items() if value is not None})
    progress("Matching, and on the first run compiling", 0)
    depth = estimator.estimate(views)
    if estimator.alignment and estimator.alignment.problem:
        click.echo(f"Warning: {estimator.alignment.problem}", err=True)
    _write(outputs, depth, depth.disparity, "disparity, pixels a step", rig)
    summary = _summarise(depth.confidence, disparity=depth.disparity, metres=depth.metres)
    return summary | {"views": len(views), "disparity_range": estimator.disparity_range}


def _from_sweep(
    paths: tuple[Path, ...], options: dict[str, Any], outputs: _Outputs, progress: "Progress"
) -> dict[str, Any]:
    from rtdefocus.depth.lens_sweep import depth_from_sweep
    from rtdefocus.files.sweeps import read_sweep

    if len(paths) > 1:
        raise InputError("a sweep is one folder, with its images and positions.csv: name only that")
    if given := [name.removesuffix("_file").replace("_", "-") for name in _FOR_ARRAYS if options[name]]:
        raise InputError(f"--{given[0]} is for an array, and {paths[0]} is a lens's sweep: leave it out")
    if options["method"] == "matching":
        raise InputError(f"{paths[0]} is a lens's sweep, which has only the method focal-stack: leave out --method")
    _refuse_metres(outputs, "need an array: a sweep gives the lens's position for each pixel")
    sweep = read_sweep(paths[0])
    _check(outputs, list(sweep.files))
    depth = depth_from_sweep(sweep, options["scale"], options["threads"], progress)
    _write(outputs, depth, depth.position, "lens position")
    return _summarise(depth.confidence, position=depth.position) | {"views": len(sweep)}


def _check(outputs: _Outputs, inputs: list[Path]) -> None:
    from rtdefocus.depth.export import FLOAT_SUFFIXES, PICTURE_SUFFIXES
    from rtdefocus.files.images import SUFFIXES

    kinds = [
        *((path, (*FLOAT_SUFFIXES, *PICTURE_SUFFIXES, ".npz", ".ply")) for path in outputs.maps),
        (outputs.metres, (*FLOAT_SUFFIXES, ".png")),
        (outputs.confidence, FLOAT_SUFFIXES),
        (outputs.picture, SUFFIXES),
    ]
    check_outputs([(path, suffixes) for path, suffixes in kinds if path], inputs)


def _refuse_metres(outputs: _Outputs, cause: str) -> None:
    if outputs.metres or any(path.suffix.lower() == ".ply" for path in outputs.maps):
        raise InputError(f"metres and point clouds {cause}")


def _write(
    outputs: _Outputs, depth: "DepthMap | SweepDepth", values: "np.ndarray", title: str, rig: "Rig | None" = None
) -> None:
    from rtdefocus.depth import export
    from rtdefocus.files.images import write_image

    arrays = vars(depth)
    scale = ("metres", rig.metres) if rig and rig.calibrated else (title, float)
    for path in outputs.maps:
        suffix = path.suffix.lower()
        if suffix in export.FLOAT_SUFFIXES:
            export.write_floats(path, values)
        elif suffix in export.PICTURE_SUFFIXES:
            write_image(path, export.coloured(values, depth.confidence, *scale))
        elif suffix == ".npz":
            export.write_arrays(path, arrays)
        else:
            export.write_points(path, arrays["metres"], arrays["intrinsics"], arrays["picture"])
    if outputs.metres and outputs.metres.suffix.lower() == ".png":
        write_image(outputs.metres, export.millimetres(arrays["metres"]))
    elif outputs.metres:
        export.write_floats(outputs.metres, arrays["metres"])
    if outputs.confidence:
        export.write_floats(outputs.confidence, depth.confidence)
    if outputs.picture:
        write_image(outputs.picture, arrays["picture"])


def _summarise(confidence: "np.ndarray", **maps: "np.ndarray | None") -> dict[str, Any]:
    """The share of pixels that is measured, and each map's 1st, 50th and 99th percentile among them."""
    import numpy as np

    from rtdefocus.depth.plan import TRUSTED

    measured = confidence >= TRUSTED
    summary: dict[str, Any] = {"width": measured.shape[1], "height": len(measured), "measured": float(measured.mean())}
    for name, values in maps.items():
        if values is not None:
            known = values[measured & np.isfinite(values)]
            summary[f"{name}_percentiles"] = np.percentile(known, [1, 50, 99]).tolist() if known.size else None
    return summary
