"""What a calibration still needs to see: the board in every part of every view, and tilted both ways."""

from collections.abc import Sequence

import numpy as np

from rtdefocus.training.rigs.boards import Shot, Sighting

PARTS = np.array(
    [["top left", "top", "top right"], ["left", "middle", "right"], ["bottom left", "bottom", "bottom right"]]
)
EDGES = 0.25, 0.75  # of the picture: distortion is greatest at its rim, so the outer parts are narrow
TILTS = "turned left or right", "tipped up or down"
TILTED = np.cos(np.radians(22))
EACH_TILT = 2
TOGETHER = 10  # shots that each camera shares with another


class Coverage:
    def __init__(self, names: Sequence[str], size: tuple[int, int], shots: Sequence[Shot] = ()) -> None:
        self.names, self.size = names, size
        self.parts = np.zeros((len(names), 3, 3), bool)
        self.tilts = np.zeros((len(names), 2), int)
        self.together = np.zeros(len(names), int)
        for shot in shots:
            self.add(shot)

    def add(self, shot: Shot) -> None:
        seen = {camera: sighting for camera, sighting in enumerate(shot) if sighting}
        for camera, sighting in seen.items():
            column, row = np.digitize(sighting.pixels / self.size, EDGES).T
            self.parts[camera, row, column] = True
            self.tilts[camera] += _tilt(sighting)
            self.together[camera] += len(seen) > 1

    def needs(self) -> list[str]:
        """What to do with the board next. Empty when there is enough."""
        needs = [
            f"at the {', '.join(PARTS[~parts])} of {name}'s view"
            for name, parts in zip(self.names, self.parts)
            if not parts.all()
        ]
        needs += [tilt for tilt, least in zip(TILTS, self.tilts.min(axis=0)) if least < EACH_TILT]
        if (short := TOGETHER - self.together.min()) > 0:
            needs.append(
                f"to {self.names[int(self.together.argmin())]} and another camera at once, in {short} more poses"
            )
        return needs


def _tilt(sighting: Sighting) -> np.ndarray:
    """Whether the board is foreshortened across, and down. That needs no focal length."""
    affine = np.linalg.lstsq(np.insert(sighting.points[:, :2], 2, 1, axis=1), sighting.pixels, rcond=None)[0][:2]
    _, (long, short), (_, direction) = np.linalg.svd(affine)
    return (short < TILTED * long) & (np.abs(direction) > 0.6)
