"""Signed defocus from one frame."""

import numpy as np

from rtdefocus.core import pool
from rtdefocus.core.frames import Picture
from rtdefocus.core.maps import DefocusMap
from rtdefocus.defocus.kernels import LANES
from rtdefocus.defocus.kernels.decode import ANSWERS, Network, blocked, decode
from rtdefocus.defocus.kernels.features import BRIGHTNESS, RINGS
from rtdefocus.defocus.profile import Profile
from rtdefocus.defocus.tiles import TileMeter, packed

_NO_POSTERIORS = np.empty((0, 0), np.float32)


class DefocusEstimator:
    """Estimates the defocus of every whole tile. It keeps no history, and several threads may share one."""

    def __init__(self, profile: Profile, threads: int = 1) -> None:
        self.profile, self.threads = profile, pool.check_threads(threads)
        decoder = profile.decoder
        limits = [decoder.sharp, decoder.radius, decoder.max_sigma, decoder.sigma_gain, decoder.max_novelty]
        tables = decoder.centre, decoder.scale, decoder.levels, limits
        self._tables = tuple(np.array(each, np.float32).ravel() for each in (*tables, *map(blocked, decoder.layers)))
        widths = len(decoder.centre), *(layer.shape[1] for layer in decoder.layers)
        self._network = Network(widths, decoder.activation, decoder.signed)
        self._meter = TileMeter(profile.spectrum)

    def estimate(self, image: Picture | np.ndarray) -> DefocusMap:
        """`image` is H×W, H×W×3 RGB, or a `Picture` in any uncompressed format."""
        return self._run(image, explain=False)[0]

    def explain(self, image: Picture | np.ndarray) -> tuple[DefocusMap, np.ndarray, np.ndarray]:
        """The map, with the features (tiles × features) and the posteriors (tiles × levels) behind it."""
        tiles, features, posteriors = self._run(image, explain=True)
        return tiles, features[:, : tiles.reason.size].T, posteriors[:, : tiles.reason.size].T

    def _run(self, image: Picture | np.ndarray, explain: bool) -> tuple[DefocusMap, np.ndarray, np.ndarray]:
        picture, profile = packed(Picture.of(image)), self.profile
        rows, columns = self._meter.grid(picture)
        height, width = picture.pixels.shape[:2]
        profile.check_size(width, height)
        count = rows * columns
        features, summary = self._meter.allocate(count)
        padded = features.shape[1]
        answers, reasons = np.empty((len(ANSWERS), padded), np.float32), np.empty(padded, np.uint8)
        posteriors = np.empty((len(profile.decoder.levels), padded), np.float32) if explain else _NO_POSTERIORS

        def work(start: int, stop: int) -> None:
            self._meter.measure(picture, features, summary, start, stop)
            decode(features, summary, self._tables, answers, reasons, posteriors, start, stop, network=self._network)

        pool.share(work, padded // LANES, self.threads)
        defocus, magnitude, sigma, p_positive = answers[:, :count].reshape(-1, rows, columns)
        summary = summary[:, :count].reshape(-1, rows, columns)
        tiles = DefocusMap(
            defocus=defocus,
            magnitude=magnitude,
            sigma=sigma,
            p_positive=p_positive,
            reason=reasons[:count].reshape(rows, columns),
            unit=profile.unit,
            tile=profile.tile,
            size=(width, height),
            bands=summary[RINGS:].transpose(1, 2, 0),
            frequencies=profile.spectrum.frequencies,
            brightness=summary[BRIGHTNESS],
        )
        return tiles, features, posteriors
