"""From features to a posterior over levels of defocus, and from that to an answer or a refusal."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from rtdefocus.core.errors import InputError

MAX_WIDTH = 2048  # of any layer; the kernel keeps them on its stack


@dataclass(frozen=True, eq=False)
class Decoder:
    """Standardised features pass through `layers`, each inputs × outputs with its bias as one more row.

    The first layer is the filters. Between layers, "relu" makes a network. "quadratic" appends the responses' products,
    in which the paper's Gaussians are linear. The last layer gives a logit for each level, and one for frames of a
    kind that the profile was not made for. The two end levels, or the last if all are positive, mean out of range.
    """

    centre: np.ndarray
    scale: np.ndarray  # features are (feature - centre) × scale
    layers: tuple[np.ndarray, ...]
    activation: Literal["relu", "quadratic"]
    levels: np.ndarray  # rising; from 0 if the sign cannot be told
    sharp: float  # defocus this small needs no sign
    radius: float  # the estimate is the posterior's mean within this of its mode
    max_sigma: float  # no answer beyond this
    sigma_gain: float = 1.0  # makes sigma true on scenes left out of training
    max_novelty: float = 1e9  # of the standardised features' mean square

    def __post_init__(self) -> None:
        arrays = [self.centre, self.scale, self.levels, *self.layers]
        if [array.ndim for array in arrays] != [1, 1, 1] + [2] * max(len(self.layers), 1):
            raise InputError("the decoder's arrays have the wrong dimensions")
        widths = [layer.shape[1] for layer in self.layers]
        inputs = [len(self.centre), *(n + n * (n + 1) // 2 * (self.activation == "quadratic") for n in widths[:-1])]
        chained = [len(layer) - 1 for layer in self.layers] == inputs and widths[-1] == len(self.levels) + 1
        if not (chained and len(self.scale) == len(self.centre) and max(*inputs, *widths) <= MAX_WIDTH):
            raise InputError(f"the decoder's layers do not fit together, or are wider than {MAX_WIDTH}")
        rising = len(self.levels) > 2 and all(a < b for a, b in pairwise(self.levels))
        if not (rising and all(np.isfinite(array).all() for array in arrays)):
            raise InputError("the decoder's levels must rise, and its numbers be finite")

    @property
    def signed(self) -> bool:
        return bool(self.levels[0] < 0)

    def rescaled(self, factor: float) -> "Decoder":
        """The same decoder in a unit of which `factor` make one of the old."""
        lengths = {name: getattr(self, name) * factor for name in ("levels", "sharp", "radius", "max_sigma")}
        return replace(self, **lengths)
