import numpy as np
import pytest
from scipy import optimize, stats

from rtdefocus.core.errors import InputError
from rtdefocus.training import gaussians
from rtdefocus.training.ama import ama, gaussian_cost, original_cost
from rtdefocus.training.network import fit_network, gradients


def planted(seed=0):
    """Five classes that differ only in a quiet plane of ten dimensions, where PCA would never look."""
    rng = np.random.default_rng(seed)
    labels = np.arange(600) % 5
    stimuli = rng.normal(0, [0.3, 0.3, *np.linspace(1.5, 3, 8)], (600, 10))
    stimuli[:, :2] += np.c_[np.cos(labels * 1.2), 0.7 * np.sin(labels * 1.2)]
    turn = np.linalg.qr(rng.standard_normal((10, 10)))[0]
    return stimuli @ turn.T, labels, turn[:, :2]


@pytest.mark.parametrize("criterion", [gaussian_cost, original_cost])
def test_gradients_match_finite_differences(criterion):
    stimuli, labels, _ = planted()
    cost, filters = criterion(stimuli[:100], labels[:100], 0.5), np.random.default_rng(1).normal(0, 0.3, (10, 2))
    numeric = optimize.approx_fprime(filters.ravel(), lambda flat: cost(flat.reshape(10, 2))[0], 1e-7)
    np.testing.assert_allclose(cost(filters)[1].ravel(), numeric, atol=1e-5)


@pytest.mark.parametrize("criterion", ["gaussian", "original"])
def test_a_planted_plane_is_found_from_any_start(criterion):
    stimuli, labels, plane = planted()
    first, second = (ama(stimuli, labels, 2, criterion=criterion, noise=0.3, seed=seed) for seed in (0, 1))
    assert np.linalg.norm(plane.T @ first, axis=0).min() > 0.98
    assert np.abs(np.sum(first * second, axis=0)).min() > 0.99


def test_ama_beats_principal_components():
    stimuli, labels, _ = planted()
    fitted = np.arange(600) < 300
    components = np.linalg.eigh(np.cov(stimuli[fitted].T))[1][:, -2:]
    assert gaussians.identified(stimuli @ ama(stimuli[fitted], labels[fitted], 2), labels, fitted) > 0.8
    assert gaussians.identified(stimuli @ components, labels, fitted) < 0.3


@pytest.mark.parametrize(
    ("stimuli", "labels"),
    [
        (np.ones((4, 8)), [0, 1]),
        (np.full((4, 8), np.nan), [0, 0, 1, 1]),
        (np.eye(8), [0] * 8),
        (np.ones((4, 8)), [0, 0, 1, 1]),
    ],
)
def test_unusable_stimuli_are_refused(stimuli, labels):
    with pytest.raises(InputError, match="AMA needs"):
        ama(stimuli, labels)


def test_interpolation_brings_neighbours_within_half_a_d_prime():
    levels = np.arange(4.0)
    means, covariances = np.c_[3 * levels, levels**2], np.eye(2) * (1 + levels[:, None, None])
    finer, finer_means, finer_covariances = gaussians.interpolated(levels, means, covariances)
    assert 0.4 < gaussians.d_primes(finer_means, finer_covariances).max() <= 0.5
    np.testing.assert_allclose(finer_means, np.c_[3 * finer, finer**2], atol=1e-9)


def test_the_likelihood_layer_is_the_gaussians_log_density():
    means, covariances = np.array([[0, 1], [2, -1]]), np.array([[[1, 0.3], [0.3, 2]], [[0.5, -0.2], [-0.2, 1]]])
    x, y = 0.7, -0.4
    logs = np.array([x, y, x * x, x * y, y * y, 1]) @ gaussians.likelihood_layer(means, covariances)
    expected = [stats.multivariate_normal(*gaussian).logpdf([x, y]) for gaussian in zip(means, covariances)]
    np.testing.assert_allclose(logs[:2] - np.log(2 * np.pi), expected)


def logits(layers, values):
    for layer in layers[:-1]:
        values = np.maximum(values @ layer[:-1] + layer[-1], 0)
    return values @ layers[-1][:-1] + layers[-1][-1]


def test_the_network_s_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    first, last, inputs = (rng.standard_normal(shape) for shape in [(4, 5), (6, 3), (20, 3)])
    targets = rng.dirichlet(np.ones(3), 20)

    def loss(flat):
        scores = logits([flat.reshape(4, 5), last], inputs)
        return np.mean(np.log(np.exp(scores).sum(axis=1)) - (targets * scores).sum(axis=1))

    numeric = optimize.approx_fprime(first.ravel(), loss, 1e-7)
    np.testing.assert_allclose(gradients([first, last], inputs, targets)[0].ravel(), numeric, atol=1e-5)


def test_the_network_learns_what_no_line_separates():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((6000, 2), np.float32)
    labels = (inputs.prod(axis=1) > 0).astype(int)
    layers = fit_network(inputs[:5000], labels[:5000], np.eye(2, dtype=np.float32), [16], 40, rng, lambda done: None)
    assert np.mean(logits(layers, inputs[5000:]).argmax(axis=1) == labels[5000:]) > 0.95
