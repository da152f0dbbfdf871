from pathlib import Path

import click

from rtdefocus.cli.output import json_option, print_json, print_table


@click.command("estimate")
@click.argument("image", type=click.Path(path_type=Path))
@click.option("--profile", "source", default="generic", show_default=True, help="A shipped name or a file.")
@click.option(
    "-o",
    "--output",
    "outputs",
    multiple=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="An overlay (.png, .jpg), every array (.npz), or one array (.npy): defocus, or with no sign, magnitude.",
)
@json_option
def command(image: Path, source: str, outputs: tuple[Path, ...], as_json: bool) -> None:
    """Estimates the defocus of each tile of a picture.

    \b
    Example:
      rtdefocus estimate photo.jpg -o overlay.png -o tiles.npz
    """
    from rtdefocus.defocus.estimator import DefocusEstimator
    from rtdefocus.defocus.export import arrays_of, summarise, write_map
    from rtdefocus.defocus.profile import Profile
    from rtdefocus.files.atomic import check_writable
    from rtdefocus.files.images import read_image

    profile, pixels = Profile.load(source), read_image(image)
    for output in outputs:
        check_writable(output, [image, source])
    tiles = DefocusEstimator(profile).estimate(pixels)
    for output in outputs:
        write_map(output, tiles, pixels, profile.signed)
    summary = summarise(tiles)
    if as_json:
        print_json(summary | arrays_of(tiles))
        return
    click.echo(f"{image}: {summary['columns']}×{summary['rows']} tiles of {tiles.tile} px, profile {profile.name}")
    rows = [[name.replace("_", " "), f"{count} tiles"] for name, count in summary["reasons"].items() if count]
    for name in ("magnitude", "defocus")[: 1 + profile.signed]:
        if spread := summary[f"{name}_percentiles"]:
            rows.append(
                [name, "median {1:.3g}, from {0:.3g} to {2:.3g} ".format(*spread) + f"{tiles.unit} (10% to 90%)"]
            )
    print_table(["", ""], rows)
