"""Teaching the network. It runs the searches itself, so it learns from the states that it really meets."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rtdefocus.focus import network
from rtdefocus.focus.network import BINS, BLANK, COSTS, EDGES, PAST, QUANTILES, REACH, SHARP, sigmoid
from rtdefocus.training.network import Adam, backward
from rtdefocus.training.practice.searches import FRAMES, Searches

_BATCH = 512
_PASSES = 2  # over each pool, since playing costs nearly as much as learning
_MOVE_PLACES = np.r_[np.arange(len(QUANTILES)), -9, 99].astype(np.float32)
_CENTRES = ((EDGES[1:] + EDGES[:-1]) / 2).astype(np.float32)


class Answers(NamedTuple):
    """What the network should have said in each state."""

    focus: np.ndarray  # on the scale of its bins
    reach: np.ndarray
    blank: np.ndarray
    past: np.ndarray
    sharp: np.ndarray  # states × slots; NaN for an empty one
    move: np.ndarray  # the one taken ...
    cost: np.ndarray  # ... and what it turned out to cost; NaN if the search ended


def _targets(searches: Searches, active: np.ndarray, outputs: np.ndarray, layout: network.Layout) -> np.ndarray:
    """Where each of the network's moves would land: searches × moves."""
    (anchor, unit, _), chances = layout, network.softmax(outputs[:, :BINS])
    below = chances.cumsum(axis=1)
    cell = np.minimum((below[:, None] < QUANTILES.astype(np.float32)[:, None]).sum(axis=2), BINS - 1)
    top, mass = (np.take_along_axis(each, cell, axis=1) for each in (below, chances))
    offsets = np.sinh(EDGES[cell + 1] - (top - QUANTILES) / mass * (EDGES[1] - EDGES[0]))
    beside = np.maximum(np.exp(outputs[:, REACH].clip(-6, 3)), searches.step[active] / np.abs(unit))
    return searches.landing(active, anchor + unit * np.vstack([offsets.T, -beside, beside])).T


def _play(searches: Searches, layers: Sequence[np.ndarray]) -> tuple[np.ndarray, Answers]:
    """The inputs and right answers of every state of a pool of searches.

    A move's cost is learned by temporal differences: it is 1 more than the least cost of the state that it led to.
    """
    rng, active, moved = searches.rng, searches.everyone, None
    states: list[tuple[np.ndarray, Answers]] = []
    for frame in range(FRAMES):
        each = np.arange(len(active))
        evidence = searches.evidence(active)
        (inputs, layout), failure = network.encode(evidence), network.failure_cost(evidence)
        (anchor, unit, slots), outputs = layout, network.forward(layers, inputs)[-1]
        targets = _targets(searches, active, outputs, layout)
        seen = np.abs(targets[..., None] - searches.positions[active, None, : frame + 1]).min(axis=2) < 1e-4
        costs = np.where(seen, 99, np.exp(outputs[:, COSTS].clip(0, 3)))
        endings = np.where(slots >= 0, failure[:, None] * sigmoid(-outputs[:, SHARP]) + (slots != frame), 99)
        ending = np.minimum(endings.min(axis=1), 1 + failure * sigmoid(-outputs[:, [BLANK, PAST]].max(axis=1)))
        if moved is not None:
            states[-1][1].cost[moved] = 1 + np.minimum(ending, costs.min(axis=1))

        move = (costs - rng.gumbel(size=costs.shape) * rng.choice([0.03, 0.15, 0.6], (len(active), 1))).argmin(axis=1)
        sharp = np.where(slots >= 0, searches.sharp[active[:, None], slots], np.nan)
        focus = np.arcsinh((searches.focus[active] - anchor) / unit).clip(EDGES[0], EDGES[-1])
        reach = np.log(np.maximum(searches.reach[active], 1e-4) / np.abs(unit))
        ends = searches.blank[active], searches.past[active]
        states.append((inputs, Answers(focus, reach, *ends, sharp, move, np.full(len(move), np.nan))))
        # Some searches go on when they could stop, or the cost of going on would never be learned.
        moved = (ending > rng.uniform(0.3, 2.5, len(active))) & ~seen[each, move] & (frame < FRAMES - 1)
        active = active[moved]
        if not len(active):
            break
        searches.look(active, targets[each, move][moved])
    seen_inputs, answers = zip(*states)
    return np.concatenate(seen_inputs), Answers(*(np.concatenate(part, dtype=np.float32) for part in zip(*answers)))


def _slopes(outputs: np.ndarray, answers: Answers) -> np.ndarray:
    """The loss's gradient at the outputs."""
    label = np.exp(-(np.minimum(np.abs(_CENTRES - answers.focus[:, None]) / 0.1, 6) ** 2))
    label /= label.sum(axis=1, keepdims=True)
    slope, textured = np.empty_like(outputs), 1 - answers.blank
    slope[:, :BINS] = (network.softmax(outputs[:, :BINS]) - label) * textured[:, None]
    slope[:, REACH] = np.tanh(2 * (outputs[:, REACH] - answers.reach)) * textured / 2
    slope[:, SHARP] = 1.5 * np.nan_to_num(sigmoid(outputs[:, SHARP]) - answers.sharp)
    # Neighbouring moves cost much the same, so each learns a little from the others.
    apart = np.abs(_MOVE_PLACES - _MOVE_PLACES[answers.move.astype(int), None])
    expected = np.exp(outputs[:, COSTS].clip(-1, 3))
    slope[:, COSTS] = 1.5 * 0.25**apart * np.nan_to_num(1 - answers.cost[:, None] / expected).clip(-4, 1)
    slope[:, BLANK] = sigmoid(outputs[:, BLANK]) - answers.blank
    slope[:, PAST] = sigmoid(outputs[:, PAST]) - answers.past
    return slope


def learn(
    layers: Sequence[np.ndarray], draw: Callable[[], Searches], steps: int, rate: float, done: Callable[[float], None]
) -> None:
    """Improves `layers` in place. `draw` gives a fresh pool of searches, and `done` hears the share done."""
    optimiser = Adam(layers)
    while optimiser.steps < steps:
        inputs, answers = _play(searches := draw(), layers)
        order = np.concatenate([searches.rng.permutation(len(inputs)) for _ in range(_PASSES)])
        for batch in np.array_split(order, max(len(order) // _BATCH, 1))[: steps - optimiser.steps]:
            values = network.forward(layers, inputs[batch])
            slope = _slopes(values[-1], Answers(*(part[batch] for part in answers)))
            share = (optimiser.steps + 0.5) / steps
            optimiser.step(
                backward(layers, values[:-1], slope), rate * min(30 * share, 1, 1.3 * (1 - share)), decay=0.02
            )
        done(optimiser.steps / steps)
