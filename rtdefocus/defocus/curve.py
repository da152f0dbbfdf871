"""What a focus sweep taught us about a camera and its lens."""

from dataclasses import dataclass

import numpy as np

from rtdefocus.core.errors import InputError


@dataclass(frozen=True, eq=False)
class BlurCurve:
    """How detail fades as the lens leaves focus.

    Distance from focus is counted in *widths*. One width is how far a typical tile can be defocused before its
    sharpness falls to 70%.
    """

    width: float  # in the lens's unit, which is the profile's, where the lens's scale is typical
    positions: np.ndarray  # rising lens positions ...
    travel: np.ndarray  # ... and the widths from the first to each, which hardly rise where the glass stays still
    offsets: np.ndarray  # rising distances from focus, in widths, starting at 0
    frequencies: np.ndarray  # of the rings, in cycles a pixel
    contrast: np.ndarray  # offsets × rings: a typical tile's power over its squared brightness
    subjects: np.ndarray  # even quantiles of the positions at which the sweeps' tiles were sharp
    delay: int | None = None  # frames that the lens takes to arrive, where measured
    backlash: float = 0.0  # travel lost on turning round; `positions` are those reached from below
    dioptres: np.ndarray | None = None  # rows of (position, dioptres), where a known distance was given
    layers: tuple[np.ndarray, ...] = ()  # the autofocus network, after practice on the sweeps

    def __post_init__(self) -> None:
        tables = self.positions, self.travel, self.offsets, self.frequencies, self.contrast, self.subjects
        sound = (
            all(np.isfinite(table).all() and table.size for table in tables)
            and self.positions.shape == self.travel.shape == (max(self.positions.size, 2),)
            and self.contrast.shape == (*self.offsets.shape, *self.frequencies.shape)
            and (np.diff(self.positions) > 0).all()
            and (np.diff(self.travel) > 0).all()
            and (self.contrast > 0).all()
            and all(layer.ndim == 2 and np.isfinite(layer).all() for layer in self.layers)
            and self.width > 0
            and self.backlash >= 0
        )
        if not sound:
            raise InputError("the blur curve is damaged: run `rtdefocus calibrate` again")
