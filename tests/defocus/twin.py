"""The defocus kernels again, in plain NumPy."""

import numpy as np
from scipy import signal, special

from rtdefocus.defocus.spectrum import pairs


def tiles_of(light, tile):
    """Tiles × planes × y × x, from H×W×planes."""
    rows, columns = light.shape[0] // tile, light.shape[1] // tile
    cut = light[: rows * tile, : columns * tile].reshape(rows, tile, columns, tile, -1)
    return cut.transpose(0, 2, 4, 1, 3).reshape(rows * columns, -1, tile, tile).astype(float)


def powers(light, spectrum):
    """Means (tiles × planes) and band powers (tiles × pairs × bands)."""
    tile, tiles = spectrum.tile, tiles_of(light, spectrum.tile)
    taper = signal.windows.tukey(tile, spectrum.taper, sym=False)
    window = np.outer(taper, taper)
    means = (tiles * window).sum(axis=(2, 3)) / window.sum()
    transforms = np.fft.fft2((tiles - means[..., None, None]) * window)
    ky, kx = np.meshgrid(*2 * [np.fft.fftfreq(tile, 1 / tile)], indexing="ij")
    ring = np.digitize(np.hypot(ky, kx), spectrum.edges) - 1
    heading = np.degrees(np.arctan2(ky, kx)) - spectrum.angle + 90 / spectrum.sectors
    sector = heading % 180 // (180 / spectrum.sectors)
    masks = [(ring == r) & (sector == s) for r in range(spectrum.rings) for s in range(spectrum.sectors)]
    products = np.stack([(transforms[:, a] * transforms[:, b].conj()).real for a, b in pairs(tiles.shape[1])], axis=1)
    return means, np.stack([products[..., mask].mean(axis=-1) for mask in masks], axis=-1) / np.sum(window**2)


def features(light, spectrum):
    means, power = powers(light, spectrum)
    planes, threshold = spectrum.planes, np.repeat(spectrum.threshold or [0] * spectrum.rings, spectrum.sectors)
    contrast = power / np.stack([means[:, a] * means[:, b] for a, b in pairs(planes)], axis=1)[..., None]
    own = np.maximum(contrast[:, :planes], threshold) + 0.1 * spectrum.shot_noise / means[..., None]
    if spectrum.features == "paper":
        logs = np.log(own).reshape(len(own), -1)
        logs -= logs.mean(axis=1, keepdims=True)
        return logs / np.linalg.norm(logs, axis=1, keepdims=True)
    middle = (planes - 1) // 2
    columns = [np.log(means), np.sqrt((tiles_of(light, spectrum.tile)[:, :, 1:, 4::8] > 0.96).mean(axis=(2, 3)))]
    columns += [np.log(own[:, n] / (1 if n == middle else own[:, middle])) for n in range(planes)]
    for n, (a, b) in enumerate(pairs(planes)[planes:], planes):
        seen = np.minimum(contrast[:, a], contrast[:, b]) >= threshold
        columns.append(2 * np.arctanh(seen * contrast[:, n] / np.sqrt(own[:, a] * own[:, b]) / 1.0001))
    return np.hstack(columns)


def posteriors(features, decoder):
    values = (features - decoder.centre) * decoder.scale
    for layer in decoder.layers[:-1]:
        values = values @ layer[:-1] + layer[-1]
        a, b = np.triu_indices(values.shape[1])
        values = np.maximum(values, 0) if decoder.activation == "relu" else np.c_[values, values[:, a] * values[:, b]]
    return special.softmax((values @ decoder.layers[-1][:-1] + decoder.layers[-1][-1])[:, :-1], axis=1)


def estimates(posterior, decoder):
    inner = np.s_[int(decoder.signed) : -1]
    mode = decoder.levels[inner][posterior[:, inner].argmax(axis=1)]
    near = posterior * (np.abs(decoder.levels - mode[:, None]) <= decoder.radius)
    return near @ decoder.levels / near.sum(axis=1)
