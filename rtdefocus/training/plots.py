"""A trial as the paper's figures. Needs the `plot` extra."""

from pathlib import Path
from typing import Any

import numpy as np

from rtdefocus.core.errors import InputError, RtdefocusError
from rtdefocus.defocus.spectrum import pairs
from rtdefocus.files.atomic import atomic_write
from rtdefocus.training.evaluation import Trial

try:
    from matplotlib.figure import Figure
except ImportError as error:
    raise RtdefocusError("plots need matplotlib: install rtdefocus with its `plot` extra") from error

FORMATS = ("png", "pdf", "svg")


def check_format(path: Path) -> str:
    if (name := path.suffix[1:].lower()) not in FORMATS:
        raise InputError(f"cannot write {path}: a plot is one of {', '.join(FORMATS)}")
    return name


def plot(trial: Trial, found: np.ndarray, comparison: dict[str, list[float]], path: Path) -> None:
    """`found` and `comparison` are from `Trial.compare_filters`. A network's first layer is no set to look at."""
    decoder, figure = trial.profile.decoder, Figure((15, 8.5), layout="constrained")
    filters = decoder.layers[0][:-1] if decoder.activation == "quadratic" else found
    panels = figure.subplot_mosaic("aab;cde")
    _filters(panels["a"], trial, filters)
    _clouds(panels["b"], trial, filters)
    _estimates(panels["c"], trial)
    _signs(panels["d"], trial)
    for name, shares in comparison.items():
        panels["e"].plot(np.arange(len(shares)) + 1, shares, "o-", label=name)
    panels["e"].set(title="Kinds of filter", xlabel="filters", ylabel="share of levels identified", ylim=(0, 1))
    panels["e"].legend()
    figure.suptitle(trial.profile.name, parse_math=False)
    with atomic_write(path) as file:
        figure.savefig(file, format=check_format(path), dpi=90)


def _filters(panel: Any, trial: Trial, filters: np.ndarray) -> None:
    """The features' runs of rings, side by side."""
    spectrum = trial.profile.spectrum
    colours = [("first", "second", "third")[n] for n in range(spectrum.planes)]
    products = pairs(spectrum.planes)[: None if spectrum.features == "cross" else spectrum.planes]
    names = [f"{colours[a]} channel" if a == b else f"{colours[a]} × {colours[b]}" for a, b in products]
    names = [name + f", bowtie {n + 1}" * (spectrum.sectors > 1) for name in names for n in range(spectrum.sectors)]
    runs = filters[-len(names) * spectrum.rings :].reshape(len(products), spectrum.rings, spectrum.sectors, -1)
    for place, run in enumerate(runs.swapaxes(1, 2).reshape(len(names), spectrum.rings, -1)):
        for number, weights in enumerate(run.T):
            label = None if place else f"filter {number + 1}"
            panel.plot(place + 2 * spectrum.frequencies, weights, f"C{number}", lw=2.4 * 0.75**number, label=label)
        panel.axvline(place, color="0.8", lw=0.8)
    panel.set_xticks(np.arange(len(names)) + 0.5, names)
    panel.set(title="AMA filters", xlabel="each from 0 to half a cycle a pixel", ylabel="weight", xlim=(0, len(names)))
    panel.legend(ncols=3)


def _clouds(panel: Any, trial: Trial, filters: np.ndarray) -> None:
    responses = trial.features @ filters
    colours = "coolwarm" if trial.profile.signed else "viridis"
    dots = panel.scatter(responses[:, 0], responses[:, 1 % filters.shape[1]], 4, trial.answers.truth, cmap=colours)
    panel.figure.colorbar(dots, label=f"defocus, {trial.profile.unit}")
    panel.set(title="Responses", xlabel="filter 1", ylabel="filter 2")


def _estimates(panel: Any, trial: Trial) -> None:
    answers, middles = trial.every_tile, np.unique(trial.bins)
    errors = [(answers.estimate - answers.truth)[trial.bins == middle] for middle in middles]
    lowest, low, median, high, highest = middles + np.transpose([np.percentile(e, [5, 16, 50, 84, 95]) for e in errors])
    panel.axline((0, 0), slope=1, color="0.8", lw=0.8)
    panel.vlines(middles, lowest, highest, "C0", lw=1, label="90%")
    panel.vlines(middles, low, high, "C0", lw=4, label="68%")
    panel.plot(middles, median, "k.", ms=4, label="median")
    panel.set(title="Posterior mean, every tile", xlabel=f"defocus, {trial.profile.unit}", ylabel="estimate")
    panel.legend()


def _signs(panel: Any, trial: Trial) -> None:
    middles = np.unique(trial.bins)
    curves = {"answered": (trial.answers, "answered")}
    if trial.profile.signed:
        curves |= {
            "sign right, every tile": (trial.every_tile, "sign"),
            "sign right, answered": (trial.answers, "sign"),
        }
    for label, (answers, key) in curves.items():
        panel.plot(
            middles, [answers.where(trial.bins == middle).score(0)[key] for middle in middles], "o-", label=label
        )
    title = "Sign" if trial.profile.signed else "One frame gives this camera no sign"
    panel.set(title=title, xlabel=f"defocus, {trial.profile.unit}", ylabel="share of tiles", ylim=(0, 1.03))
    panel.legend()
