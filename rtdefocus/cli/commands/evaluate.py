from pathlib import Path

import click

from rtdefocus.cli.accuracy import print_report
from rtdefocus.cli.output import json_option, print_json, print_table, progress_bar

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("evaluate")
@click.argument("source", metavar="PROFILE")
@click.option("--scenes", type=click.Path(path_type=Path), help="Photographs to score on, instead of built-in scenes.")
@click.option("--plot", type=_FILE, help="Draw filters, responses, estimates and signs in this PNG, PDF or SVG file.")
@click.option("--save", type=_FILE, help="Save the spectra, filters, posteriors and answers in this .npz file.")
@json_option
def command(source: str, scenes: Path | None, plot: Path | None, save: Path | None, as_json: bool) -> None:
    """Measures a profile on its own simulated camera.

    Photographs that it was trained on are left out. A profile from a sweep shows the report stored in it.

    \b
    Example:
      rtdefocus evaluate reference-rgb --plot reference.png
    """
    from rtdefocus.defocus.profile import Profile
    from rtdefocus.files.atomic import check_writable
    from rtdefocus.training.evaluation import evaluate
    from rtdefocus.training.scenery import find_photos

    profile = Profile.load(source)
    if "description" not in profile.made_from and not (scenes or plot or save):
        print_json(profile.report) if as_json else print_table(["", ""], profile.report.items())
        return
    found = find_photos(scenes) if scenes else []
    for path in filter(None, (plot, save)):
        check_writable(path, [source, *found])
    if plot:
        from rtdefocus.training import plots

        plots.check_format(plot)
    with progress_bar() as progress:
        trial, photos = evaluate(profile, found, progress)
        filters, comparison = trial.compare_filters(progress)
    if save:
        trial.save(save)
    if plot:
        plots.plot(trial, filters, comparison, plot)
    if as_json:
        print_json(trial.report(photos) | {"levels_identified": comparison})
        return
    print_report(trial.report(photos))
    click.echo("\nLevels identified, by the number of filters\n")
    counts = [str(count + 1) for count in range(filters.shape[1])]
    print_table(["", *counts], ([name, *(f"{share:.0%}" for share in row)] for name, row in comparison.items()))
