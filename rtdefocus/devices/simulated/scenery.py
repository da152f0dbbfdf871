"""What the simulated camera looks at: flat layers, each at its own distance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtdefocus.devices.simulated.imaging import blur, blur_plane
from rtdefocus.scenes.textures import texture


@dataclass(frozen=True, eq=False)
class Layer:
    light: np.ndarray  # H×W×3, linear
    dioptres: float  # one over its distance in metres
    extent: tuple[float, float, float, float] | None = None  # the part that is there, as a window; None for all


def still_life(width: int = 640, height: int = 480, seed: int = 1) -> tuple[Layer, ...]:
    """A wall at 2 m, a card in the middle at 33 cm, and a nearer card in one corner at 20 cm."""
    light = texture(np.random.default_rng(seed), height, width, "leaves")
    return (
        Layer(light, 0.5),
        Layer(light[::-1, ::-1], 3.0, (0.25, 0.2, 0.5, 0.65)),
        Layer(light[::-1], 5.0, (0.0, 0.66, 0.21, 0.34)),
    )


def view(layers: Sequence[Layer], dioptres: float) -> np.ndarray:
    """The light on the pixels when the lens focuses at `dioptres`. Layers run from back to front."""
    seen = np.zeros(layers[0].light.shape, np.float32)
    for layer in layers:
        defocus = dioptres - layer.dioptres
        if layer.extent is None:
            seen = blur(layer.light, defocus)
            continue
        height, width = layer.light.shape[:2]
        x, y, w, h = layer.extent
        cover = np.zeros((height, width), np.float32)
        cover[round(y * height) : round((y + h) * height), round(x * width) : round((x + w) * width)] = 1
        seen = blur(layer.light * cover[..., None], defocus) + seen * (1 - blur_plane(cover, defocus))[..., None]
    return seen
