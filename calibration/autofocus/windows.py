"""Focus curves of windows. Powers add, so tiles at any mix of depths are pooled without being rendered again."""

import numpy as np

from calibration.autofocus.cameras import BLURS, Tiles
from rtdefocus.focus.network import OFFSETS
from rtdefocus.focus.readings import BANDS
from rtdefocus.training.practice.searches import log_uniform
from rtdefocus.training.practice.windows import NODES, Windows, smooth_gains
from rtdefocus.training.stacks import crossing

_PARTS = 4  # tiles in a window
_FINE = np.linspace(0, 5, 192)  # as BLURS, but dense enough to need no interpolation
_FINE_BLURS = 1.5 * np.sinh(_FINE)


def pool_windows(rng, tiles: Tiles, count):
    table = np.log(np.concatenate([tiles.power, tiles.tone[..., None]], axis=-1) + np.float32(1e-9))
    coarse = np.arcsinh(BLURS / 1.5)
    refine = np.array([np.interp(_FINE, coarse, row) for row in np.eye(len(coarse))], np.float32).T
    table = np.exp(refine @ table)
    own = table[..., BANDS] / table[..., -1] ** 2
    widths = crossing(own / own.max(axis=-1, keepdims=True), 0.7, _FINE_BLURS, 1)
    widths[own.min(axis=-1) > 0.5 * own[..., 0]] = np.nan
    usable = np.flatnonzero(np.isfinite(widths).sum(axis=1) >= 4)
    batches = [_batch(rng, table, widths, rng.choice(usable, 2000)) for _ in range(count // 2000)]
    return Windows(*map(np.concatenate, zip(*batches)))


def _batch(rng, table, widths, camera):
    count = len(camera)
    width = np.nanmedian(widths[camera], axis=1)

    def sometimes(share, *shape):
        return rng.random((count, *shape)) < share

    def look_up(tile, blur):
        level = np.minimum(np.rint(np.arcsinh(np.abs(blur) / 1.5) / _FINE[1]), len(_FINE) - 1).astype(int)
        return table[camera[:, None, None], tile[..., None], level]

    scene = np.where(sometimes(0.6, 1), rng.integers(0, 4, (count, 1)), rng.integers(0, 4, (count, _PARTS)))
    tile = 4 * scene + rng.integers(0, 4, (count, _PARTS))
    weight = rng.dirichlet(np.ones(_PARTS), count)
    weight[sometimes(0.15)] = np.eye(_PARTS)[0]
    depth = rng.normal(0, log_uniform(rng, 0.04, 1.0, (count, 1)), (count, _PARTS))
    elsewhere = sometimes(0.35, 1) & sometimes(0.4, _PARTS) & (np.arange(_PARTS) > 0)
    depth += elsewhere * log_uniform(rng, 1, 12, (count, 1)) * rng.choice([-1, 1], (count, 1))
    apart = np.sinh(NODES) - depth[..., None]
    # Aberrations make one side of focus blur faster than the other.
    blur = apart * np.exp(np.sign(apart) * rng.normal(0, 0.1, (count, 1, 1))) * width[:, None, None]
    pooled = np.einsum("wp,wpnf->wnf", weight.astype(np.float32), look_up(tile, blur))
    readings = np.log(pooled[..., :-1] / pooled[..., -1:] ** 2)
    sharpness = _truth(readings, depth)

    # A calibration sees other tiles, often of another scene.
    others = np.argsort(rng.random((count, 16)) + np.isnan(widths[camera]), axis=1)[:, :4]
    others = np.where(sometimes(0.25, 1), 4 * scene + rng.integers(0, 4, (count, 4)), others)
    error = rng.normal(0.03, 0.12, count)
    offsets = np.hypot(np.outer(np.exp(error), OFFSETS), rng.uniform(0, 0.4, (count, 1)))
    seen = look_up(others, (offsets * width[:, None])[:, None])
    typical = np.median(np.log(seen[..., :-1] / seen[..., -1:] ** 2), axis=1)
    # More cameras and scenes than were rendered: each band is made stronger or weaker.
    camera_bands = smooth_gains(rng, count, 0.25)
    typical += camera_bands + smooth_gains(rng, count, 0.2)
    return Windows.varied(rng, 0.2, readings + camera_bands, sharpness, typical, error)


def _truth(readings, depth):
    """Gradient energy above the noise, unless noise or clipped lights move its peak off the subject."""
    energy, apart = np.exp(readings[..., BANDS]), np.sinh(NODES)
    peak, floor = energy.max(axis=1, keepdims=True), energy.min(axis=1, keepdims=True)
    astray = np.abs(apart[energy.argmax(axis=1), None] - depth).min(axis=1, keepdims=True)
    usual = 1 / (1 + 0.43 * (apart - depth[:, :1]) ** 2)
    misleading = (peak < 1.6 * floor) | (astray > 0.8)
    sharpness = np.where(
        misleading, usual / usual.max(axis=1, keepdims=True), (energy - floor / 2) / (peak - floor / 2)
    )
    return sharpness * (np.ptp(readings[..., 2:], axis=1).max(axis=1, keepdims=True) > 0.9)
