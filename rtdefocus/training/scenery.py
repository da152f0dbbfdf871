"""Sharp patches of scenes to train and score on."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from rtdefocus.core import srgb
from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Picture
from rtdefocus.files.images import list_images, read_image
from rtdefocus.optics.sensor import compress
from rtdefocus.scenes.textures import texture

PATCH = 256  # pixels a side
MAX_PHOTOS = 2000
_PHOTO_SHARE = 0.4  # of training patches, where there are photographs


def find_photos(folder: str | Path) -> list[Path]:
    paths = list_images(folder)
    if not 1 <= len(paths) <= MAX_PHOTOS:
        raise InputError(f"{folder} has {len(paths)} images: give a folder of 1 to {MAX_PHOTOS} sharp photographs")
    return paths


def fingerprint(path: Path) -> str:
    """Lets a profile tell the photographs that it was trained on, under any name."""
    return hashlib.sha256(np.ascontiguousarray(read_image(path)).data).hexdigest()[:16]


def read_light(path: Path) -> np.ndarray:
    """H×W×3 linear light. An 8-bit file is sRGB, and a deeper one is linear."""
    image = read_image(path)
    if min(image.shape[:2]) < PATCH or image.dtype.kind == "i":
        raise InputError(f"{path} is smaller than {PATCH}×{PATCH} or has signed samples: use other scenes")
    picture = Picture.of(image)
    light = picture.pixels / np.float32(picture.white) if picture.is_linear else srgb.decode(picture.pixels)
    return np.nan_to_num(np.atleast_3d(light) * np.ones(3, np.float32)).clip(0, 1)


def _crop(light: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    top, left = (rng.integers(whole - side + 1) for whole in light.shape[:2])
    return light[top : top + side, left : left + side]


def plain_patches(photos: Sequence[Path], count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Crops of the photographs as they are, or built-in scenes if there are none."""
    if not photos:
        return [_built_in(rng) for _ in range(count)]
    lights = zip(map(read_light, photos), _shares(len(photos), count))
    return [_crop(light, PATCH, rng).astype(np.float16) for light, share in lights for _ in range(share)]


def varied_patches(photos: Sequence[Path], count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Built-in scenes, and the photographs at several scales and in other colours."""
    patches = []
    for light, share in zip(map(read_light, photos), _shares(len(photos), round(_PHOTO_SHARE * count))):
        for _ in range(share):
            part = np.sqrt(_crop(light, min(round(PATCH / min(rng.uniform(0.5, 1.3), 1)), *light.shape[:2]), rng))
            method = rng.choice([cv2.INTER_AREA, cv2.INTER_CUBIC])
            patches.append(_recoloured(cv2.resize(part, (PATCH, PATCH), interpolation=method) ** 2, rng))
    return patches + [_built_in(rng) for _ in range(count - len(patches))]


def _shares(photos: int, count: int) -> np.ndarray:
    return np.diff(np.arange(photos + 1) * count // max(photos, 1))


def _recoloured(light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A few photographs have too few colours, and a decoder would learn theirs."""
    grey = light.mean(axis=2, keepdims=True)
    colour = light[..., rng.permutation(3)] if rng.random() < 0.6 else light
    return (grey + rng.uniform(0.2, 1.1) * (colour - grey)).clip(0, 1).astype(np.float16)


def _built_in(rng: np.random.Generator) -> np.ndarray:
    """A procedural scene with the flaws of a sharp photograph, which must not be taken for defocus."""
    image = np.sqrt(texture(rng, PATCH, PATCH))
    if rng.random() < 0.6:
        image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.25, 0.7))
    if rng.random() < 0.4:
        amount = rng.uniform(0, 0.8)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, None, rng.uniform(0.6, 1.5)), -amount, 0)
    if rng.random() < 0.3:  # colour fringes
        for plane in (0, 2):
            shift = np.c_[np.eye(2), rng.normal(0, 0.1, 2)]
            image[..., plane] = cv2.warpAffine(
                image[..., plane], shift, (PATCH, PATCH), flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT
            )
    image += rng.uniform(0, 0.1) ** 2 * rng.standard_normal((PATCH, PATCH, rng.choice([1, 3])), np.float32)
    if rng.random() < 0.7:  # colour at a lower resolution
        luma = (image @ np.array([0.299, 0.587, 0.114], np.float32))[..., None]
        image = luma + cv2.GaussianBlur(image - luma, None, rng.uniform(0.4, 1.5))
    if rng.random() < 0.2:
        image = compress(cv2.convertScaleAbs(image.clip(0, 1), alpha=255), rng.uniform(80, 98)) / np.float32(255)
    return (image.clip(0, 1) ** 2).astype(np.float16)
