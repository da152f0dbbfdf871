"""A description file: a camera, and how to train a profile for it."""

import difflib
import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from rtdefocus.core.errors import InputError
from rtdefocus.optics.description import Camera, Channel, Lens, Processing, Section, Sensor

MAX_BYTES = 1 << 20


class Training(Section, frozen=True):
    range_d: Annotated[float, Meta(gt=0, le=1e4)]  # defocus runs from minus this to plus this
    method: Literal["network", "paper"] = "network"
    tile_px: Literal[32, 64, 128] = 64
    unit: Literal["D", "px"] = "D"  # the second is the blur circle's diameter
    effort: Annotated[float, Meta(ge=0.01, le=8)] = 1.0  # scales the number of examples, and the time
    held_out: Annotated[float, Meta(gt=0, le=0.9)] = 0.25  # the share of photographs kept for the report
    seed: Annotated[int, Meta(ge=0)] = 0
    # For the paper's method:
    filters: Annotated[int, Meta(ge=1, le=16)] = 6
    criterion: Literal["gaussian", "original"] = "gaussian"


class Recipe(Camera, frozen=True, kw_only=True):
    training: Training
    name: str = "camera"

    def __post_init__(self) -> None:
        super().__post_init__()
        blur, tile = self.training.range_d * self.blur_per_dioptre, self.training.tile_px
        if not 2 <= blur <= 0.75 * tile:
            least, most = 2 / self.blur_per_dioptre, 0.75 * tile / self.blur_per_dioptre
            raise ValueError(
                f"`training.range_d` makes a blur circle of {blur:.3g} px; with this lens, sensor and "
                f"`tile_px` it must be {least:.3g} to {most:.3g} D"
            )


def read_recipe(path: str | Path, **training: object) -> Recipe:
    """Keywords replace those of the file's `[training]` table."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 20} MB, so it is no camera description")
    try:
        recipe = msgspec.convert({"name": Path(path).stem} | msgspec.toml.decode(content.decode("utf-8-sig")), Recipe)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be: save it as UTF-8") from error
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"{path}: {str(error).replace('$.', '')}{_suggestion(str(error))}") from error
    return msgspec.structs.replace(recipe, training=msgspec.structs.replace(recipe.training, **training))


def _suggestion(message: str) -> str:
    unknown = re.search(r"unknown field `(.*?)`", message)
    keys = [key for table in (Recipe, Lens, Sensor, Channel, Processing, Training) for key in table.__struct_fields__]
    close = difflib.get_close_matches(unknown[1].lower(), keys, 1) if unknown else []
    return f"; did you mean `{close[0]}`?" if close else ""
