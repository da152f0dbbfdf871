"""Accuracy maximisation analysis: the linear filters from whose responses a class is best identified.

The original criterion is that of Geisler, Najemnik and Ing (2009), and the Gaussian one that of Jaini and Burge (2017).
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy import optimize, special

from rtdefocus.core.errors import InputError
from rtdefocus.core.progress import Progress, silent

Cost = Callable[[np.ndarray], tuple[float, np.ndarray]]  # filters to the mean -log p(right class), and its gradient

_NOISE = 0.05  # of the stimuli's RMS distance from their mean; with less, filters fit the examples and not the task
_GROUP = 600  # the original criterion compares every pair of stimuli, so it takes them about this many at a time
_STARTS = 8


def ama(
    stimuli: np.ndarray,
    labels: np.ndarray,
    count: int = 6,
    *,
    criterion: Literal["gaussian", "original"] = "gaussian",
    noise: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> np.ndarray:
    """Dimensions × `count` orthonormal filters, each the best addition to those before it.

    `stimuli` is examples × dimensions, and `labels` has each example's class. `noise` is the standard deviation of a
    filter's response to one stimulus.
    """
    stimuli = np.asarray(stimuli, float)
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if stimuli.ndim != 2 or classes.shape != stimuli.shape[:1] or not np.isfinite(stimuli).all():
        raise InputError("AMA needs finite stimuli, examples × dimensions, and one label for each example")
    if len(sizes) < 2 or sizes.min() < 2 or not 1 <= count <= stimuli.shape[1]:
        raise InputError("AMA needs two classes or more, two examples of each, and no more filters than dimensions")
    if (stimuli == stimuli[0]).all():
        raise InputError("AMA needs stimuli that differ")
    stimuli = stimuli - stimuli.mean(axis=0)
    covariance = stimuli.T @ stimuli / len(stimuli)
    noise = noise or _NOISE * float(covariance.trace()) ** 0.5
    cost = {"gaussian": gaussian_cost, "original": original_cost}[criterion](stimuli, classes, noise)
    rng, filters = np.random.default_rng(seed), np.empty((stimuli.shape[1], 0))
    for index in range(count):
        free = np.linalg.qr(filters, "complete")[0][:, index:]
        variances, axes = np.linalg.eigh(free.T @ covariance @ free)
        whitening = free @ axes / np.sqrt(variances.clip(0) + noise**2)  # searching in these takes a tenth of the steps
        tries = [_next_filter(cost, filters, whitening, rng.standard_normal(len(axes))) for _ in range(_STARTS)]
        best = min(tries, key=lambda found: found[0])[1]
        filters = np.c_[filters, best * np.sign(best[np.abs(best).argmax()])]
        progress("Finding filters", (index + 1) / count)
    return filters


def _next_filter(cost: Cost, fixed: np.ndarray, whitening: np.ndarray, start: np.ndarray) -> tuple[float, np.ndarray]:
    def objective(coordinates: np.ndarray) -> tuple[float, np.ndarray]:
        length = np.linalg.norm(raw := whitening @ coordinates)
        value, gradient = cost(np.c_[fixed, unit := raw / length])
        return value, whitening.T @ (gradient[:, -1] - unit * (unit @ gradient[:, -1])) / length

    start /= np.linalg.norm(start)
    result = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxfun": 120, "ftol": 1e-7})
    raw = whitening @ result.x
    return result.fun, raw / np.linalg.norm(raw)


def gaussian_cost(stimuli: np.ndarray, classes: np.ndarray, noise: float) -> Cost:
    """The decoder takes each class's responses to be Gaussian."""
    right = np.arange(classes.max() + 1)[:, None] == classes
    means = np.array([stimuli[members].mean(axis=0) for members in right])
    covariances = np.array([np.atleast_2d(np.cov(stimuli[members].T)) for members in right])

    def cost(filters: np.ndarray) -> tuple[float, np.ndarray]:
        spread = covariances @ filters
        precisions = np.linalg.inv(filters.T @ spread + noise**2 * np.eye(filters.shape[1]))
        offsets = (stimuli @ filters).T - (means @ filters)[..., None]  # classes × filters × examples
        pulls = precisions @ offsets
        logs = special.log_softmax((np.linalg.slogdet(precisions)[1][:, None] - (offsets * pulls).sum(axis=1)) / 2, 0)
        errors = (np.exp(logs) - right)[:, None] / len(stimuli)
        weighted = errors * pulls
        by_covariance = weighted @ pulls.swapaxes(1, 2) - errors.sum(axis=2)[..., None] * precisions
        gradient = means.T @ weighted.sum(axis=2) - (weighted.sum(axis=0) @ stimuli).T
        return -logs[right].mean(), gradient + (spread @ by_covariance).sum(axis=0)

    return cost


def original_cost(stimuli: np.ndarray, classes: np.ndarray, noise: float) -> Cost:
    """The decoder knows the mean response to every stimulus, and the noise about it."""
    count = -(-len(stimuli) // _GROUP)
    by_class = np.argsort(classes, kind="stable")
    groups = [
        (members, classes[members, None] == classes[members]) for members in (by_class[n::count] for n in range(count))
    ]

    def cost(filters: np.ndarray) -> tuple[float, np.ndarray]:
        responses, value = stimuli @ filters / noise, 0.0
        by_response = np.empty_like(responses)
        for members, same in groups:
            points = responses[members]
            half = (points**2).sum(axis=1) / 2
            likelihood = np.exp(np.maximum(points @ points.T - half - half[:, None], -60))
            overall, own = likelihood.sum(axis=1, keepdims=True), (likelihood * same).sum(axis=1, keepdims=True)
            value += np.log(overall / own).sum()
            links = likelihood * (1 / overall - same / own)
            by_response[members] = links @ points + links.T @ points - links.sum(axis=0)[:, None] * points
        return value / len(stimuli), stimuli.T @ by_response / (noise * len(stimuli))

    return cost
