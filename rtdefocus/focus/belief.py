"""The posterior over the sharp position, and the other evidence that is multiplied into it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rtdefocus.focus import network
from rtdefocus.focus.clues import Clue
from rtdefocus.focus.network import Evidence

_AROUND = np.sinh(np.linspace(-3, 3, 25))  # cell edges added round a clue, in its spreads


@dataclass(frozen=True, eq=False)
class Belief:
    """Lengths are in travel."""

    edges: np.ndarray  # of the cells, rising
    below: np.ndarray  # the chance that the sharp position lies below each edge
    reach: float  # how far from it a frame is still sharp
    positions: np.ndarray  # of the frames
    sharp: np.ndarray  # each frame's chance of being sharp
    costs: np.ndarray  # of each move that the network weighs: the moves to come, with failure counted in
    limits: np.ndarray
    past: float  # the chance that the sharp position lies beyond the limits
    failure: float  # the cost of a wrong ending, in moves

    @classmethod
    def from_frames(cls, layers: Sequence[np.ndarray], evidence: Evidence) -> "Belief":
        """`evidence` holds one search."""
        inputs, layout = network.encode(evidence)
        outputs = network.forward(layers, inputs)[-1][0].astype(float)
        anchor, unit, frames = (each[0] for each in layout)
        mass = network.softmax(outputs[: network.BINS])[:: 1 if unit > 0 else -1]
        sharp = np.zeros(evidence.positions.shape[1])
        sharp[frames[frames >= 0]] = network.sigmoid(outputs[network.SHARP])[frames >= 0]
        edges, reach = anchor + abs(unit) * np.sinh(network.EDGES), abs(unit) * np.exp(outputs[network.REACH])
        past, failure = network.sigmoid(outputs[network.PAST]), float(network.failure_cost(evidence)[0])
        costs = np.exp(outputs[network.COSTS])
        if unit < 0:
            costs = np.concatenate([costs[-3::-1], costs[:-3:-1]])
        return cls(
            edges, _running_share(mass), reach, evidence.positions[0], sharp, costs, evidence.limits[0], past, failure
        )

    def given(self, clues: Sequence[Clue]) -> "Belief":
        """Bayes's rule."""
        if not clues:
            return self
        low, high = self.limits
        finer = [clue.places[0] + clue.spread * _AROUND for clue in clues if len(clue.places) == 1]
        edges = np.sort(np.concatenate([self.edges, *finer]))
        prior = np.diff(np.interp(edges, self.edges, self.below))
        centres = (edges[1:] + edges[:-1]) / 2
        likelihood = np.prod([clue.likelihood(centres, high - low) for clue in clues], axis=0)
        # A frame's odds of being sharp change by how much likelier the clues are within its reach than outside it.
        near = np.exp(-(np.minimum(np.abs(centres - self.positions[:, None]) / self.reach, 3) ** 4))
        # So do the odds of being past an end stop.
        near = np.vstack([near, np.abs(centres - (low + high) / 2) > (high - low) / 2 + self.reach])
        inside, outside = ((part @ (prior * likelihood) + 1e-30) / (part @ prior + 1e-30) for part in (near, 1 - near))
        chances = np.append(self.sharp, self.past)
        chances = chances * inside / (chances * inside + (1 - chances) * outside)
        return replace(
            self, edges=edges, below=_running_share(prior * likelihood), sharp=chances[:-1], past=chances[-1]
        )

    def chance_below(self, places: Any) -> Any:
        return np.interp(places, self.edges, self.below)

    def chance_near(self, places: Any) -> Any:
        """That a frame taken at each place would be sharp."""
        return self.chance_below(places + self.reach) - self.chance_below(places - self.reach)

    def quantile(self, share: Any) -> Any:
        return np.interp(share, self.below, self.edges)


def _running_share(mass: np.ndarray) -> np.ndarray:
    running = np.concatenate([[0], np.cumsum(mass)])
    return running / running[-1]
