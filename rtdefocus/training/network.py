"""Fitting the network decoder: cross-entropy against soft labels, by AdamW."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

_BATCH = 512
_RATE, _DECAY, _WARM_UP = 6e-3, 0.02, 0.03
_MOMENTA = 0.9, 0.99


class Adam:
    """Updates arrays in place from their gradients."""

    def __init__(self, parameters: Sequence[np.ndarray]) -> None:
        self.parameters, self.steps = parameters, 0
        self.moments = [(np.zeros_like(each), np.zeros_like(each)) for each in parameters]

    def step(self, gradients: Sequence[np.ndarray], rate: float, decay: float = 0.0) -> None:
        self.steps += 1
        first, second = _MOMENTA
        corrected = rate * (1 - second**self.steps) ** 0.5 / (1 - first**self.steps)
        for parameter, gradient, (mean, square) in zip(self.parameters, gradients, self.moments):
            mean += (1 - first) * (gradient - mean)
            square += (1 - second) * (gradient * gradient - square)
            parameter *= 1 - rate * decay
            parameter -= corrected * mean / (np.sqrt(square) + 1e-8)


def gradients(layers: Sequence[np.ndarray], inputs: np.ndarray, targets: np.ndarray) -> list[np.ndarray]:
    """Of the mean cross-entropy, for each layer."""
    activations = [inputs]
    for layer in layers[:-1]:
        activations.append(np.maximum(activations[-1] @ layer[:-1] + layer[-1], 0))
    error = activations[-1] @ layers[-1][:-1] + layers[-1][-1]
    error -= error.max(axis=1, keepdims=True)
    np.exp(np.maximum(error, -30, out=error), out=error)  # the floor keeps slow denormal numbers out
    error /= error.sum(axis=1, keepdims=True)
    error -= targets
    error /= len(inputs)
    return backward(layers, activations, error)


def backward(layers: Sequence[np.ndarray], activations: Sequence[np.ndarray], error: np.ndarray) -> list[np.ndarray]:
    """Each layer's gradient, from each layer's inputs and the loss's gradient at the last one's outputs."""
    result = []
    for layer, activation in zip(layers[::-1], activations[::-1]):
        result.append(np.vstack([activation.T @ error, error.sum(axis=0)]))
        if activation is not activations[0]:
            error = (error @ layer[:-1].T) * (activation > 0)
    return result[::-1]


def fit_network(
    inputs: np.ndarray,
    labels: np.ndarray,
    targets: np.ndarray,
    hidden: Sequence[int],
    epochs: int,
    rng: np.random.Generator,
    progress: Callable[[float], None],
) -> tuple[np.ndarray, ...]:
    """Layers for standardised `inputs`. Example n should give the distribution `targets[labels[n]]`."""
    # Neighbouring bands are much alike, and the cue is in their differences. Partial whitening lets descent reach it.
    variances, axes = np.linalg.eigh(inputs.T @ inputs / len(inputs))
    whitening = (axes / np.sqrt(variances.clip(0) + 0.01)).astype(np.float32)
    inputs = inputs @ whitening
    layers = [
        np.vstack([rng.normal(0, count**-0.5, (count, width)), np.zeros(width)]).astype(np.float32)
        for count, width in pairwise([inputs.shape[1], *hidden, targets.shape[1]])
    ]
    optimiser = Adam(layers)
    for epoch in range(epochs):
        batches = np.array_split(rng.permutation(len(inputs)), max(len(inputs) // _BATCH, 1))
        for index, batch in enumerate(batches):
            done = (epoch + (index + 1) / len(batches)) / epochs
            rate = _RATE * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            optimiser.step(gradients(layers, inputs[batch], targets[labels[batch]]), rate, _DECAY)
        progress((epoch + 1) / epochs)
    return np.vstack([whitening @ layers[0][:-1], layers[0][-1]]), *layers[1:]
