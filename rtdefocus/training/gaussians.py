"""The paper's decoder: a Gaussian over the filters' responses at each level of defocus."""

import numpy as np
from scipy import interpolate

from rtdefocus.defocus.decoder import MAX_WIDTH

MAX_D_PRIME = 0.5  # between neighbouring levels


def fit_gaussians(responses: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values of `truth`, and the responses' mean and covariance at each."""
    levels = np.unique(truth)
    means = np.array([responses[truth == level].mean(axis=0) for level in levels])
    covariances = np.array([np.atleast_2d(np.cov(responses[truth == level].T)) for level in levels])
    return levels, means, covariances + 1e-6 * responses.var(axis=0).max() * np.eye(responses.shape[1])


def interpolated(levels: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, ...]:
    """More levels, until neighbours are within `MAX_D_PRIME`: a cubic spline for means, and lines for covariances."""
    spline, lines = interpolate.CubicSpline(levels, means), interpolate.make_interp_spline(levels, covariances, k=1)
    for parts in range(1, (MAX_WIDTH - 2) // (len(levels) - 1) + 1):
        finer = np.interp(np.arange((len(levels) - 1) * parts + 1) / parts, np.arange(len(levels)), levels)
        if d_primes(spline(finer), lines(finer)).max() <= MAX_D_PRIME:
            break
    return finer, spline(finer), lines(finer)


def d_primes(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """The Mahalanobis distance from each level to the next."""
    steps = np.diff(means, axis=0)[..., None]
    return np.sqrt((steps * np.linalg.solve((covariances[1:] + covariances[:-1]) / 2, steps)).sum(axis=(1, 2)))


def likelihood_layer(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """The decoder's layer from responses and their products to each level's log likelihood."""
    precisions = np.linalg.inv(covariances)
    linear = (precisions @ means[..., None])[..., 0]
    a, b = np.triu_indices(means.shape[1])
    bias = (np.linalg.slogdet(precisions)[1] - (linear * means).sum(axis=1)) / 2
    layer = np.c_[linear, -precisions[:, a, b] / (1 + (a == b)), bias].T
    return np.c_[layer, np.r_[np.zeros(len(layer) - 1), -1e30]]  # it has no model of foreign frames


def log_likelihoods(responses: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """What a `likelihood_layer` gives for these responses."""
    a, b = np.triu_indices(responses.shape[1])
    return np.c_[responses, responses[:, a] * responses[:, b], np.ones(len(responses))] @ layer


def identified(responses: np.ndarray, truth: np.ndarray, fitted: np.ndarray) -> float:
    """The share of examples outside `fitted` whose level is identified by Gaussians fitted to those inside."""
    levels, means, covariances = fit_gaussians(responses[fitted], truth[fitted])
    logs = log_likelihoods(responses[~fitted], likelihood_layer(means, covariances))
    return float(np.mean(levels[logs.argmax(axis=1)] == truth[~fitted]))
