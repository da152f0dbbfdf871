"""Teaching the network. It runs the searches itself, so it learns from the states that it really meets."""

from itertools import pairwise

import numpy as np

from calibration.autofocus.searches import FRAMES, Searches
from rtdefocus.focus import network
from rtdefocus.focus.network import BINS, BLANK, COSTS, EDGES, FAILURE, QUANTILES, REACH, SHARP, sigmoid
from rtdefocus.training.network import Adam

BATCH = 1024
_POOL = 1 << 14  # searches played between spells of learning
_MOVE_PLACES = np.r_[np.arange(len(QUANTILES)), -9, 99].astype(np.float32)
_CENTRES = ((EDGES[1:] + EDGES[:-1]) / 2).astype(np.float32)


def _targets(searches, active, outputs, anchor, unit):
    """Where each of the network's moves would land: searches × moves."""
    chances = network.softmax(outputs[:, :BINS])
    below = chances.cumsum(axis=1)
    cell = np.minimum((below[:, None] < QUANTILES.astype(np.float32)[:, None]).sum(axis=2), BINS - 1)
    top, mass = (np.take_along_axis(each, cell, axis=1) for each in (below, chances))
    offsets = np.sinh(EDGES[cell + 1] - (top - QUANTILES) / mass * (EDGES[1] - EDGES[0]))
    beside = np.maximum(np.exp(outputs[:, REACH].clip(-6, 3)), searches.step[active] / np.abs(unit))
    return searches.landing(active, anchor + unit * np.vstack([offsets.T, -beside, beside])).T


def play(rng, windows, layers):
    """The inputs and right answers of every state of a pool of searches, shuffled.

    A move's cost is learned by temporal differences: it is 1 more than the least cost of the state that it led to.
    """
    searches, active, states, moved = Searches(rng, windows, _POOL), np.arange(_POOL), [], None
    for frame in range(FRAMES):
        each = np.arange(len(active))
        inputs, (anchor, unit, slots) = network.encode(searches.evidence(active))
        outputs = network.forward(layers, inputs)[-1]
        targets = _targets(searches, active, outputs, anchor, unit)
        seen = (np.abs(targets[..., None] - searches.positions[active, None, : frame + 1]) < 1e-4).any(axis=2)
        costs = np.where(seen, 99, np.exp(outputs[:, COSTS].clip(0, 3)))
        endings = np.where(slots >= 0, FAILURE * sigmoid(-outputs[:, SHARP]) + (slots != frame), 99)
        ending = np.minimum(endings.min(axis=1), 1 + FAILURE * sigmoid(-outputs[:, BLANK]))
        if moved is not None:
            states[-1][1][moved, 4] = 1 + np.minimum(ending, costs.min(axis=1))

        move = (costs - rng.gumbel(size=costs.shape) * rng.choice([0.03, 0.15, 0.6], (len(active), 1))).argmin(axis=1)
        sharp = np.where(slots >= 0, searches.sharp[active[:, None], slots], np.nan)
        focus = np.arcsinh((searches.focus[active] - anchor) / unit).clip(EDGES[0], EDGES[-1])
        reach = np.log(np.maximum(searches.reach[active], 1e-4) / np.abs(unit))
        answers = np.column_stack([focus, reach, searches.blank[active], move, np.full(len(move), np.nan), sharp])
        states.append((inputs, answers.astype(np.float32)))
        # Some searches go on when they could stop, or the cost of going on would never be learned.
        moved = (ending > rng.uniform(0.3, 2.5, len(active))) & ~seen[each, move] & (frame < FRAMES - 1)
        active = active[moved]
        if not len(active):
            break
        searches.look(active, targets[each, move][moved])
    order = rng.permutation(sum(len(inputs) for inputs, _ in states))
    return [np.concatenate(part)[order] for part in zip(*states)]


def slopes(outputs, answers):
    """The loss's gradient at the outputs, and its parts."""
    focus, (reach, blank, move, cost), sharp = answers[:, :1], answers[:, 1:5].T, answers[:, 5:]
    label = np.exp(-(np.minimum(np.abs(_CENTRES - focus) / 0.1, 6) ** 2))
    label /= label.sum(axis=1, keepdims=True)
    chances, slope = network.softmax(outputs[:, :BINS]), np.empty_like(outputs)
    slope[:, :BINS] = (chances - label) * (1 - blank[:, None])
    slope[:, REACH] = np.tanh(2 * (outputs[:, REACH] - reach)) * (1 - blank) / 2
    slope[:, SHARP] = 1.5 * np.nan_to_num(sigmoid(outputs[:, SHARP]) - sharp)
    # Neighbouring moves cost much the same, so each learns a little from the others.
    apart = np.abs(_MOVE_PLACES - _MOVE_PLACES[move.astype(int), None])
    expected = np.exp(outputs[:, COSTS].clip(-1, 3))
    slope[:, COSTS] = 1.5 * 0.25**apart * np.nan_to_num(1 - cost[:, None] / expected).clip(-4, 1)
    slope[:, BLANK] = sigmoid(outputs[:, BLANK]) - blank
    return slope, -np.mean(np.log((chances * label).sum(axis=1) + 1e-9) * (1 - blank))


def learn(rng, windows, hidden, steps, layers=None, rate=3e-3):
    sizes = network.encode(Searches(rng, windows, 1).evidence([0]))[0].shape[1], *hidden, network.OUTPUTS
    if layers is None:
        layers = [rng.standard_normal((a + 1, b), np.float32) * (1 / a) ** 0.5 for a, b in pairwise(sizes)]
        layers[-1] *= 0.1
        layers[-1][-1, COSTS] = 1
    optimiser = Adam(layers)
    while optimiser.steps < steps:
        inputs, answers = play(rng, windows, layers)
        losses = []
        for start in range(0, len(inputs) - BATCH, BATCH):
            values = network.forward(layers, inputs[start : start + BATCH])
            slope, loss = slopes(values[-1], answers[start : start + BATCH])
            losses.append(loss)
            gradients = []
            for layer, value in zip(layers[::-1], values[-2::-1]):
                gradients.append(np.vstack([value.T @ slope, slope.sum(axis=0)]))
                if layer is not layers[0]:
                    slope = slope @ layer[:-1].T * (value > 0)
            pace = min(optimiser.steps / 200, 1, max(1.3 * (1 - optimiser.steps / steps), 0.003))
            optimiser.step(gradients[::-1], rate * pace, decay=0.03)
        print(f"step {optimiser.steps}: loss {np.mean(losses):.3f}, cost {np.nanmean(answers[:, 4]):.2f}", flush=True)
    return layers
