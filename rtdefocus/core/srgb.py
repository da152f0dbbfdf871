"""The sRGB transfer curve."""

import numpy as np


def decode(encoded: np.ndarray) -> np.ndarray:
    """Linear light as float32, from 8-bit samples or from floats of 0 to 1."""
    if encoded.dtype == np.uint8:
        return decode(np.arange(256) / 255)[encoded]
    curved = ((np.maximum(encoded, 0) + 0.055) / 1.055) ** 2.4
    return np.where(encoded <= 0.04045, encoded / 12.92, curved).astype(np.float32)


def encode(light: np.ndarray) -> np.ndarray:
    """8-bit samples from linear light, which is clipped to 0 and 1."""
    light = np.clip(light, 0, 1)
    # The curve lies below its toe's line beyond the toe, and is held at its starting value within it.
    encoded = np.minimum(12.92 * light, 1.055 * np.maximum(light, 0.0031308) ** (1 / 2.4) - 0.055)
    return (255 * encoded + 0.5).astype(np.uint8)
