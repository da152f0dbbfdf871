"""The posterior over the sharp position, and the other evidence that is multiplied into it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rtdefocus.focus import network
from rtdefocus.focus.network import Evidence

_AROUND = np.sinh(np.linspace(-3, 3, 25))  # cell edges added round a clue, in its spreads


class Clue(NamedTuple):
    """The sharp position is near one of `places`. With chance `doubt` the clue is worthless, so it can be overruled."""

    places: np.ndarray
    spread: float
    doubt: float

    def likelihood(self, places: np.ndarray, span: float) -> np.ndarray:
        apart = (places[:, None] - self.places) / self.spread
        student = 0.375 / self.spread * (1 + apart * apart / 4) ** -2.5
        return self.doubt + (1 - self.doubt) * span * student.mean(axis=1)


@dataclass(frozen=True, eq=False)
class Belief:
    """Lengths are in travel."""

    edges: np.ndarray  # of the cells, rising
    below: np.ndarray  # the chance that the sharp position lies below each edge
    reach: float  # how far from it a frame is still sharp
    positions: np.ndarray  # of the frames
    sharp: np.ndarray  # each frame's chance of being sharp
    costs: np.ndarray  # of each move that the network weighs: the moves to come, with failure counted in
    blank: float  # the chance that no position is sharper than any other

    @classmethod
    def from_frames(cls, evidence: Evidence) -> "Belief":
        """`evidence` holds one search."""
        inputs, layout = network.encode(evidence)
        outputs = network.forward(network.shipped_layers(), inputs)[-1][0].astype(float)
        anchor, unit, frames = (each[0] for each in layout)
        mass = network.softmax(outputs[: network.BINS])[:: 1 if unit > 0 else -1]
        sharp = np.zeros(evidence.positions.shape[1])
        sharp[frames[frames >= 0]] = network.sigmoid(outputs[network.SHARP])[frames >= 0]
        edges, reach = anchor + abs(unit) * np.sinh(network.EDGES), abs(unit) * np.exp(outputs[network.REACH])
        blank = network.sigmoid(outputs[network.BLANK])
        costs = np.exp(outputs[network.COSTS])
        if unit < 0:
            costs = np.concatenate([costs[-3::-1], costs[:-3:-1]])
        return cls(edges, _running_share(mass), reach, evidence.positions[0], sharp, costs, blank)

    def given(self, clues: Sequence[Clue], span: float) -> "Belief":
        """Bayes's rule. `span` is the lens's whole travel."""
        if not clues:
            return self
        finer = [clue.places[0] + clue.spread * _AROUND for clue in clues if len(clue.places) == 1]
        edges = np.sort(np.concatenate([self.edges, *finer]))
        prior = np.diff(np.interp(edges, self.edges, self.below))
        centres = (edges[1:] + edges[:-1]) / 2
        likelihood = np.prod([clue.likelihood(centres, span) for clue in clues], axis=0)
        # A frame's odds of being sharp change by how much likelier the clues are within its reach than outside it.
        near = np.exp(-(np.minimum(np.abs(centres - self.positions[:, None]) / self.reach, 3) ** 4))
        inside, outside = ((part @ (prior * likelihood) + 1e-30) / (part @ prior + 1e-30) for part in (near, 1 - near))
        sharp = self.sharp * inside / (self.sharp * inside + (1 - self.sharp) * outside)
        return replace(self, edges=edges, below=_running_share(prior * likelihood), sharp=sharp)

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
