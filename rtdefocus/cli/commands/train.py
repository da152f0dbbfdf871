from pathlib import Path

import click

from rtdefocus.cli.accuracy import print_report
from rtdefocus.cli.output import json_option, print_json, progress_bar


@click.command("train")
@click.argument("description", type=click.Path(path_type=Path))
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The profile.")
@click.option("--scenes", type=click.Path(path_type=Path), help="A folder of sharp photographs: sRGB or linear 16-bit.")
@click.option("--method", type=click.Choice(["network", "paper"]), help="Instead of the description's.")
@click.option("--effort", type=click.FloatRange(0.01, 8), help="Scales the examples and the time; 1 is usual.")
@click.option("--seed", type=click.IntRange(0), help="Instead of the description's.")
@json_option
def command(description: Path, output: Path, scenes: Path | None, as_json: bool, **settings: object) -> None:
    """Makes a profile from a description of a lens and sensor.

    The report is from scenes that were left out of training.

    \b
    Example:
      rtdefocus train calibration/bayer-module.toml -o module.npz
    """
    from rtdefocus.files.atomic import check_writable
    from rtdefocus.training.recipe import read_recipe
    from rtdefocus.training.scenery import find_photos
    from rtdefocus.training.train import train

    recipe = read_recipe(description, **{key: value for key, value in settings.items() if value is not None})
    photos = find_photos(scenes) if scenes else []
    check_writable(output, [description, *photos])
    with progress_bar() as progress:
        profile = train(recipe, photos, progress)
    profile.save(output)
    if as_json:
        print_json(profile.report)
    else:
        print_report(profile.report)
        click.echo(f"Wrote {output}")
