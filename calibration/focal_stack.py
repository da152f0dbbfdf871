"""Learns θ and λ of the focal-stack method from rendered scenes, and writes rtdefocus/depth/focal_stack.json.

    python calibration/focal_stack.py

θ and the weight of adjacent slices make the true slice likeliest. λ₂ then gives the field its smallest error.
"""

from pathlib import Path

import msgspec
import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from rtdefocus.depth import focal_stack
from rtdefocus.depth.field import Field
from rtdefocus.depth.focal_stack import FAINTEST, SLICES, Model, sharpness, solve_stack
from rtdefocus.depth.rectify import frozen
from rtdefocus.depth.refocus import average_views
from rtdefocus.depth.rig import Rig
from rtdefocus.scenes.arrays import objects, render, true_disparity

SIDE, TRAINING, HELD_OUT = 128, 10, 4


def example(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each detector's response, 3 × slices × H × W, and the true fractional slice."""
    rng = np.random.default_rng(1000 + seed)
    rig, reach = Rig.grid(*[int(rng.choice([5, 7, 9]))] * 2), rng.uniform(1.5, 3)
    layers = objects(rng, SIDE, SIDE, -reach, reach)
    contrast, noise = rng.uniform(0.15, 1), rng.uniform(0.5, 3)
    greys = [contrast * view.mean(axis=2) + rng.normal(10, noise, (SIDE, SIDE)) for view in render(layers, rig.offsets)]
    stack = np.empty((SLICES, SIDE, SIDE, 1), np.float32)
    views = {index: frozen(grey.clip(0, 255).astype(np.uint8)) for index, grey in enumerate(greys)}
    average_views(views, rig.offsets, np.linspace(-reach, reach, SLICES), stack, 1)
    responses = [[sharpness(plane[..., 0], theta) for plane in stack] for theta in np.eye(3).tolist()]
    return np.array(responses), (true_disparity(layers) + reach) / (2 * reach) * (SLICES - 1)


def learn_theta(examples: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, float]:
    responses = np.concatenate([each[..., ::4, ::4].reshape(3, SLICES, -1) for each, _ in examples], axis=2)
    truth = np.concatenate([np.rint(each[::4, ::4]).astype(int).ravel() for _, each in examples])

    def surprise(numbers: np.ndarray) -> float:
        theta, (adjacent, sureness) = numbers[:3] / numbers[:3].sum(), numbers[3:]
        sharp = np.tensordot(theta, responses, 1)
        padded = np.pad(sharp, ((1, 1), (0, 0)), mode="edge")
        pooled = (sharp + adjacent * (padded[2:] + padded[:-2])) / (1 + 2 * adjacent) / (sharp.max(axis=0) + FAINTEST)
        return -log_softmax(sureness * pooled, axis=0)[truth, np.arange(len(truth))].mean()

    found = minimize(surprise, [1, 1, 1, 0.1, 5], bounds=[(0.01, 10)] * 3 + [(0, 1), (1, 50)]).x
    return found[:3] / found[:3].sum(), float(found[3])


def error(model: Model, examples: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """The mean error in slices, counting at most two."""
    field, theta = Field(SIDE, SIDE, 1), np.float32(model.theta)
    misses = [solve_stack(field, np.tensordot(theta, each, 1), model)[0] - truth for each, truth in examples]
    return float(np.minimum(np.abs(misses), 2).mean())


def main() -> None:
    examples = [example(seed) for seed in range(TRAINING + HELD_OUT)]
    training, held_out = examples[:TRAINING], examples[TRAINING:]
    theta, adjacent = learn_theta(training)
    weights = tuple(theta.round(3).tolist()), round(adjacent, 3)
    models = [Model(*weights, step, jump) for step in (1, 2, 4, 8, 16) for jump in (40, 80, 160, 240)]
    model = min(models, key=lambda model: error(model, training))
    alone, joint = (error(each, held_out) for each in (Model(*weights, 0, 0), model))
    print(f"{model}\nError on held-out scenes: {joint:.3f} slices, and {alone:.3f} without the field")
    Path(focal_stack.__file__).with_suffix(".json").write_bytes(msgspec.json.encode(model) + b"\n")


if __name__ == "__main__":
    main()
