"""Scenes of flat, tilted layers, as any camera of an array sees them, with their true disparity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from rtdefocus.core import srgb
from rtdefocus.scenes.textures import fractal_noise, texture

MARGIN = 64  # pixels of each layer beyond the reference view, for the other views to see
_FINE = 4  # outlines are drawn this much larger, so that edges fall between pixels


@dataclass(frozen=True, eq=False)
class Layer:
    light: np.ndarray  # with `MARGIN` all round, × 4: linear RGB times coverage, and coverage
    disparity: float  # at the centre of the reference view
    tilt: tuple[float, float] = (0, 0)  # its change for each pixel down and right
    shift: tuple[float, float] = (0, 0)  # how far the layer has moved, down and right

    @property
    def size(self) -> tuple[int, int]:
        """The views' width and height."""
        return self.light.shape[1] - 2 * MARGIN, self.light.shape[0] - 2 * MARGIN

    def plane(self) -> np.ndarray:
        """Disparity's coefficients of x, y and 1."""
        slope = np.array(self.tilt[::-1], float)
        return np.append(slope, self.disparity - slope @ (np.array(self.size) - 1) / 2)

    def seen_from(self, down: float, right: float) -> np.ndarray:
        to_reference = np.array([[1, 0, self.shift[1] - MARGIN], [0, 1, self.shift[0] - MARGIN], [0, 0, 1]])
        to_view = np.eye(2, 3) - np.outer([right, down], self.plane())
        warp = to_view @ to_reference
        return cv2.warpAffine(self.light, warp, self.size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    def moved(self, down: float, right: float) -> "Layer":
        return replace(self, shift=(down, right))


def render(layers: Sequence[Layer], offsets: Sequence[Sequence[float]] | np.ndarray) -> list[np.ndarray]:
    """An 8-bit sRGB view from each (down, right) offset. Layers are listed from the back."""
    views = []
    for offset in offsets:
        light = layers[0].seen_from(*offset)
        for layer in layers[1:]:
            seen = layer.seen_from(*offset)
            light = seen + (1 - seen[..., 3:]) * light
        views.append(srgb.encode(light[..., :3]))
    return views


def true_disparity(layers: Sequence[Layer]) -> np.ndarray:
    """For each pixel of the reference view, that of the nearest layer to cover half of it."""
    y, x = np.indices(layers[0].size[::-1])
    truth = np.zeros(y.shape, np.float32)
    for layer in layers:
        across, down, level = layer.plane()
        np.copyto(truth, across * x + down * y + level, where=layer.seen_from(0, 0)[..., 3] >= 0.5)
    return truth


def objects(rng: np.random.Generator, height: int, width: int, low: float, high: float, count: int = 3) -> list[Layer]:
    """A wall with rounded shapes before it, each in its own share of a range of disparity."""
    outlines = []
    for place in rng.permutation(count):
        canvas = _canvas(height, width)
        centre = MARGIN + width * (place + 1) / (count + 1) + 1j * (MARGIN + height * rng.uniform(0.3, 0.7))
        turn = np.linspace(0, 2 * np.pi, 90)
        lobes = sum(rng.uniform(0, 0.3) / order * np.cos(order * turn + rng.uniform(0, 7)) for order in range(2, 6))
        edge = centre + min(height, width) * rng.uniform(0.17, 0.26) * (1 + lobes) * np.exp(1j * turn)
        outlines.append(cv2.fillPoly(canvas, [(_FINE * np.c_[edge.real, edge.imag]).astype(np.int32)], 255))
    return _stack(rng, height, width, outlines, low, high)


def thin_structures(rng: np.random.Generator, height: int, width: int, low: float, high: float) -> list[Layer]:
    """Objects behind a crate's mesh, with gaps of a few pixels, and some loose wires."""
    mesh, wires = _canvas(height, width), _canvas(height, width)
    y, x = (np.arange(size, dtype=np.float32) / _FINE - MARGIN for size in mesh.shape)
    y, pitch, lean = y[:, None], rng.uniform(11, 16), rng.uniform(0.1, 0.9)
    bars = ((x + lean * y) % pitch < 0.3 * pitch) | ((y - lean * x) % pitch < 0.3 * pitch)
    mesh[bars & (abs(x / width - 0.4) < 0.25) & (abs(y / height - 0.62) < 0.22)] = 255
    for ends in rng.uniform(0, 1, (7, 2, 2)) * wires.shape[::-1]:
        cv2.line(wires, *ends.astype(int).tolist(), 255, int(_FINE * rng.uniform(1.5, 4)))
    middle = (low + high) / 2
    return objects(rng, height, width, low, middle, 2) + _stack(rng, height, width, [mesh, wires], low, high, middle)


def _canvas(height: int, width: int) -> np.ndarray:
    return np.zeros((_FINE * (height + 2 * MARGIN), _FINE * (width + 2 * MARGIN)), np.uint8)


def _stack(
    rng: np.random.Generator,
    height: int,
    width: int,
    outlines: list[np.ndarray],
    low: float,
    high: float,
    start: float | None = None,
) -> list[Layer]:
    """Textured layers with those outlines: before a wall at `low`, or with no wall from `start` on."""
    shape = height + 2 * MARGIN, width + 2 * MARGIN
    covers = [cv2.resize(outline, shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255) for outline in outlines]
    if start is None:
        covers.insert(0, np.ones(shape, np.float32))
    bounds = np.linspace(low if start is None else start, high, len(covers) + 1)
    layers = []
    for cover, far, near in zip(covers, bounds, bounds[1:]):
        light = texture(rng, *shape, "leaves") * np.exp(0.08 * fractal_noise(rng, *shape, 0))[..., None]
        light = cv2.GaussianBlur(np.dstack([light * cover[..., None], cover]), None, 0.4)
        down, right = rng.uniform(-0.45, 0.45, 2) * (near - far) / (height, width)
        layers.append(Layer(light, (far + near) / 2, (down, right)))
    return layers
