"""Flat scenes with the statistics of photographs: occluding shapes, buildings and print."""

import string

import cv2
import numpy as np

KINDS = ("leaves", "lattice", "text")
_SHARES = (0.55, 0.4, 0.05)
_OVERSAMPLING = 2  # shapes are drawn this much larger, so that edges fall between pixels


def texture(rng: np.random.Generator, height: int, width: int, kind: str | None = None) -> np.ndarray:
    """A sharp scene in linear light, height × width × 3 float32 from 0 to 1, of one of `KINDS` or a random one."""
    draw = {"leaves": _leaves, "lattice": _lattice, "text": _text}[kind or str(rng.choice(KINDS, p=_SHARES))]
    canvas = draw(rng, _OVERSAMPLING * height, _OVERSAMPLING * width)
    scene = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    scene *= scene  # the canvas holds the root of the light, which spends its 8 bits well
    shading = rng.uniform(0.03, 0.4) * fractal_noise(rng, height, width, rng.uniform(0.0, 0.7))
    tint = rng.uniform(0, 0.06) * np.dstack([fractal_noise(rng, height, width, 0.5) for _ in range(3)])
    return np.minimum(scene * np.exp(shading[..., None] + tint), 1)


def fractal_noise(rng: np.random.Generator, height: int, width: int, smoothness: float) -> np.ndarray:
    """Noise of unit variance. With `smoothness` 0 every octave has the same power, as in natural scenes."""
    noise = np.zeros((2, 2), np.float32)
    for octave in range(max(height, width).bit_length() - 2, -1, -1):
        size = max(height >> octave, 2), max(width >> octave, 2)
        noise = cv2.resize(noise, size[::-1], interpolation=cv2.INTER_CUBIC)
        noise += rng.standard_normal(size, np.float32) * 2 ** (smoothness * octave)
    return (noise - noise.mean()) / noise.std()


def _palette(rng: np.random.Generator, count: int) -> list[list[float]]:
    """Canvas colours. Most scenes are muted, and their surfaces differ more in lightness than in hue."""
    hues = rng.normal(0, rng.uniform(0.03, 0.3), (6, 3)) + rng.normal(0, 0.08, 3)
    hue = hues[rng.integers(0, len(hues), count)] + rng.normal(0, rng.uniform(0.005, 0.05), (count, 3))
    lightness = rng.normal(rng.uniform(-1.1, -0.4), rng.uniform(0.1, 0.6), (count, 1))
    return (255 * np.exp(lightness + hue).clip(0.04, 1)).tolist()


def _leaves(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Dead leaves: shapes whose sizes follow an inverse cube law, which makes the picture the same at every scale."""
    smallest = rng.choice([2, 3, 5, 9, 16])
    count = int(rng.uniform(0.02, 0.15) * height * width / smallest**2) + 8
    radii = np.minimum(smallest / np.sqrt(rng.uniform(1e-6, 1, count)), min(height, width) / 3)
    corners = rng.choice([3, 4, 6, 12])
    turns = 2 * np.pi * (np.arange(corners) + rng.uniform(-0.3, 0.3, (count, corners))) / corners
    stretch = np.exp(rng.normal(0, rng.uniform(0.1, 0.9), (count, 1)))
    heading = rng.normal(rng.uniform(0, np.pi), rng.choice([0.2, 3]), (count, 1))
    outline = (stretch * np.cos(turns) + 1j * np.sin(turns) / stretch) * np.exp(1j * heading) * radii[:, None]
    outline += rng.uniform(0, width, (count, 1)) + 1j * rng.uniform(0, height, (count, 1))
    colours = _palette(rng, count)
    canvas = np.full((height, width, 3), colours[-1], np.uint8)
    for points, colour in zip(np.dstack([outline.real, outline.imag]).astype(np.int32), colours):
        cv2.fillConvexPoly(canvas, points, colour)
    return canvas


def _lattice(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Facades: repeating cells of boxes and bars, in perspective, one in front of another."""
    canvas = np.full((height, width, 3), _palette(rng, 1)[0], np.uint8)
    for layer in range(rng.integers(1, 5)):
        cell_height, cell_width = (int(side) for side in np.exp(rng.uniform(2.3, 5.2, 2)))
        colours = _palette(rng, 8)
        cell = np.full((cell_height, cell_width, 3), colours[0], np.uint8)
        for colour in colours[1 : rng.integers(3, 8)]:
            top, left = rng.integers(0, (cell_height, cell_width))
            tall, wide = np.ceil(rng.uniform(0, 1.3, 2) ** 3 * (cell_height, cell_width)).astype(int) + 1
            cell[top : top + tall, left : left + wide] = colour
        wall = np.tile(cell, (6, 6, 1)).astype(np.float32)
        panes = np.exp(rng.normal(0, rng.uniform(0, 0.2), (6, 6))).astype(np.float32)
        wall *= panes.repeat(cell_height, 0).repeat(cell_width, 1)[..., None]
        view = np.eye(3)
        view[:2, :2] += rng.normal(0, rng.choice([0.02, 0.15, 0.5]), (2, 2))
        view[2, :2] = rng.uniform(-0.3, 0.6, 2) / (width, height)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        facade = cv2.warpPerspective(
            cv2.convertScaleAbs(wall), view, (width, height), flags=flags, borderMode=cv2.BORDER_WRAP
        )
        mask = np.full((height, width), layer == 0, np.uint8)
        cv2.fillPoly(mask, [(rng.uniform(-0.5, 1.5, (4, 2)) * (width, height)).astype(np.int32)], 1)
        cv2.copyTo(facade, mask, canvas)
    return canvas


def _text(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    paper, ink = sorted(_palette(rng, 2), key=sum, reverse=True)
    canvas = np.full((height, width, 3), np.add(paper, 255) / 2, np.uint8)
    scale, letters = rng.uniform(0.6, 2.5), list(string.ascii_lowercase + " " * 6)
    for baseline in range(0, height + int(30 * scale), int(34 * scale)):
        line = "".join(rng.choice(letters, int(width / scale / 8) + 1))
        cv2.putText(canvas, line, (0, baseline), cv2.FONT_HERSHEY_SIMPLEX, scale, [c / 2 for c in ink], int(2 * scale))
    return canvas
