"""The two usual ways to focus, which read a window's true sharpness curve. Each returns the frames that it moves to."""

import numpy as np


def _vertex(positions, values):
    """The top of the parabola through three points, and its height; the best point if it opens upward."""
    curve = np.polynomial.Polynomial.fit(positions, values, 2).convert()
    if len(curve.coef) < 3 or curve.coef[2] >= 0:
        return positions[np.argmax(values)], np.max(values)
    top = np.clip(-curve.coef[1] / (2 * curve.coef[2]), np.min(positions), np.max(positions))
    return top, curve(top)


class _Lens:
    def __init__(self, positions, start):
        self.positions, self.visits = positions, [start]

    def move(self, target):
        index = int(np.abs(self.positions - target).argmin())
        if index != self.visits[-1]:
            self.visits.append(index)
        return index

    def around_best(self, sharpness):
        """The best frame seen and its neighbours."""
        seen = np.unique(self.visits)
        best = int(sharpness[seen].argmax())
        return seen[max(min(best - 1, len(seen) - 3), 0) :][:3]


def contrast_scan(positions, sharpness, start):
    """After libcamera's: coarse steps from one end until sharpness falls to 75%, three fine steps, and a last move."""
    lens, best = _Lens(positions, start), 0
    coarse = np.linspace(positions[0], positions[-1], 11)
    for count, target in enumerate(coarse):
        value = sharpness[lens.move(target)]
        best = max(best, value)
        if value < 0.75 * best and count > 1:
            break
    three = lens.around_best(sharpness)
    peak, _ = _vertex(positions[three], sharpness[three])
    fine = max((coarse[1] - coarse[0]) / 4, np.median(np.diff(positions)))
    for offset in (fine, 0, -fine):
        lens.move(peak + offset)
    three = lens.around_best(sharpness)
    lens.move(_vertex(positions[three], sharpness[three])[0])
    return lens.visits[1:]


def parabolic_search(positions, sharpness, start):
    """Climbs in fifths of the range until the peak is bracketed, then follows parabolas until one promises under 2%."""
    lens, fifth = _Lens(positions, start), np.ptp(positions) / 5
    lens.move(positions[start] + np.copysign(fifth, positions.mean() - positions[start]))
    while True:
        seen = np.unique(lens.visits)
        best = seen[sharpness[seen].argmax()]
        if best == seen[0] > 0:
            lens.move(positions[best] - fifth)
        elif best == seen[-1] < len(positions) - 1:
            lens.move(positions[best] + fifth)
        elif len(seen) < 3:
            lens.move(positions[seen].mean())
        else:
            three = seen[np.argsort(sharpness[seen])[-3:]]
            top, height = _vertex(positions[three], np.log(sharpness[three]))
            if height < np.log(1.02 * sharpness[best]) or np.abs(positions - top).argmin() in seen:
                break
            lens.move(top)
        if len(np.unique(lens.visits)) == len(seen):
            break
    lens.move(positions[best])
    return lens.visits[1:]
