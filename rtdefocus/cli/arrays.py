"""What the commands that read an array's views share: their options, and opening what those name."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rtdefocus.cli.options import with_options
from rtdefocus.core.errors import InputError
from rtdefocus.core.progress import Progress
from rtdefocus.files.atomic import check_writable

if TYPE_CHECKING:
    import numpy as np

    from rtdefocus.depth.rig import Rig

FILE = click.Path(path_type=Path)
_LAYOUT = [
    click.argument("paths", metavar="VIEWS...", nargs=-1, required=True, type=FILE),
    click.option("--grid", metavar="ROWSxCOLUMNS", help="How the cameras stand, such as 9x9.  [default: a pair]"),
    click.option("--reference", type=int, nargs=2, metavar="ROW COLUMN", help="From 0.  [default: the centre]"),
    click.option("--flip", type=click.Choice(["rows", "columns", "both"]), help="The grid's axes that run backwards."),
    click.option("--rig", "rig_file", metavar="FILE", type=FILE, help="A calibrated rig, which gives metres."),
]
_SEARCH = [
    click.option("--disparity-range", type=float, nargs=2, metavar="LO HI", help="Pixels a step.  [default: found]"),
    click.option("--metres-range", type=float, nargs=2, metavar="NEAR FAR", help="The same, for a calibrated rig."),
    click.option("--check/--no-check", default=True, help="Refuse views that seem out of order.  [default: check]"),
    click.option("--threads", type=int, help="[default: every core]"),
]
layout_options, search_options = partial(with_options, _LAYOUT), partial(with_options, _SEARCH)


def open_array(
    paths: Sequence[Path],
    grid: str | None,
    reference: tuple[int, int] | None,
    flip: str | None,
    rig_file: Path | None,
    progress: Progress,
) -> tuple["Rig", list["np.ndarray"]]:
    """The rig and the views that `layout_options` name."""
    from rtdefocus.depth.rig import Rig
    from rtdefocus.files.views import list_views, parse_grid, read_views

    files, shape = list_views(paths), parse_grid(grid) if grid else None
    if rig_file:
        if reference or flip:
            raise InputError("a rig's file says where its cameras stand: leave out --reference and --flip")
        rig = Rig.load(rig_file)
        if len(files) not in (1, len(rig)):
            raise InputError(f"{rig_file} has {len(rig)} cameras, but there are {len(files)} views: give one for each")
        return rig, read_views(files, shape or (1, len(rig)), progress)
    if shape is None and len(files) != 2:
        found = "one picture" if len(files) == 1 else f"{len(files)} views"
        raise InputError(f"cannot tell how the cameras stand from {found}: give --grid ROWSxCOLUMNS, or --rig")
    shape = shape or (1, 2)
    return Rig.grid(*shape, reference, flip or ""), read_views(files, shape, progress)


def check_outputs(outputs: Iterable[tuple[Path, Collection[str]]], inputs: Sequence[Path]) -> None:
    """Refuses, before any work, a file that lacks one of its suffixes, cannot be written, or would replace another."""
    written = set()
    for path, suffixes in outputs:
        if path.suffix.lower() not in suffixes:
            raise InputError(f"cannot tell what to write to {path}: end its name in {', '.join(suffixes)}")
        if path.resolve() in written:
            raise InputError(f"{path} is named for two outputs: give each its own file")
        written.add(path.resolve())
        check_writable(path, inputs)
