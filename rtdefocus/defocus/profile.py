"""A profile: everything that turns one camera's pixels into defocus, and its file."""

import io
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.defocus.curve import BlurCurve
from rtdefocus.defocus.decoder import Decoder
from rtdefocus.defocus.spectrum import Spectrum
from rtdefocus.files.atomic import atomic_write

VERSION = 1
MAX_BYTES = 64 << 20  # unpacked; a shipped profile is a thousandth of this
SHIPPED = Path(__file__).with_name("profiles")
_DAMAGE = (ValueError, KeyError, TypeError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True, eq=False)
class Profile:
    """The file is a NumPy archive. Its `header` is this class as JSON, with each array replaced by its entry's name."""

    name: str
    unit: str  # of defocus: "D", "px" of blur circle, or a lens's own
    spectrum: Spectrum
    decoder: Decoder
    blur_per_unit: float | None = None  # the blur circle's diameter in pixels, where the optics are known
    size: tuple[int, int] | None = None  # the width and height that it was calibrated at
    curve: BlurCurve | None = None
    made_from: dict[str, Any] = field(default_factory=dict)
    report: dict[str, Any] = field(default_factory=dict)  # how it did on data that it was not fitted to

    def __post_init__(self) -> None:
        if len(self.decoder.centre) != self.spectrum.feature_count:
            raise InputError("the decoder does not fit the spectrum's features")

    @property
    def tile(self) -> int:
        return self.spectrum.tile

    @property
    def signed(self) -> bool:
        """Whether one frame can give the sign."""
        return self.decoder.signed

    def rescaled(self, factor: float, unit: str) -> "Profile":
        """The same profile in a unit of which `factor` make one of the old."""
        blur_per_unit = self.blur_per_unit and self.blur_per_unit / factor
        return replace(self, unit=unit, decoder=self.decoder.rescaled(factor), blur_per_unit=blur_per_unit)

    def check_size(self, width: int, height: int) -> None:
        """A frame that shares a side with the calibrated size is a crop, with the same blur. Others were scaled."""
        if self.size and min(abs(width - self.size[0]), abs(height - self.size[1])) >= self.tile:
            raise InputError(
                f"profile {self.name} was calibrated at {self.size[0]}×{self.size[1]}, but the frame is "
                f"{width}×{height}: capture at that size, or calibrate again at this one"
            )

    @classmethod
    def load(cls, source: str | Path) -> "Profile":
        """Takes a shipped profile's name or a path."""
        shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.npz"))}
        try:
            with shipped.get(str(source), Path(source)).open("rb") as file:
                content = file.read(MAX_BYTES)
        except OSError as error:
            raise InputError(
                f"cannot read profile {source}: {error.strerror}; give a file, or one of {', '.join(shipped)}"
            ) from error
        return cls.from_bytes(content, f"profile {source}")

    @classmethod
    def from_bytes(cls, content: bytes, label: str = "the profile") -> "Profile":
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(content)) as archive:
                if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_BYTES:
                    raise ValueError(f"it holds more than {MAX_BYTES >> 20} MB")
                header = msgspec.json.decode(archive["header"].tobytes())
                if header["version"] <= VERSION:
                    return msgspec.convert(header["profile"], cls, dec_hook=lambda _, name: archive[name])
        except (*_DAMAGE, MemoryError) as error:
            raise InputError(f"{label} is damaged or not a profile ({error}): restore it, or make it again") from error
        raise InputError(
            f"{label} has format {header['version']}, newer than this release's {VERSION}: upgrade rtdefocus"
        )

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {}

        def set_aside(value: Any) -> Any:
            if not isinstance(value, np.ndarray):
                return value.item()
            arrays[name := f"array{len(arrays)}"] = value
            return name

        header = msgspec.json.encode({"version": VERSION, "profile": self}, enc_hook=set_aside)
        np.savez_compressed(buffer := io.BytesIO(), header=np.frombuffer(header, np.uint8), **arrays)
        return buffer.getvalue()

    def save(self, path: str | Path) -> None:
        with atomic_write(path) as file:
            file.write(self.to_bytes())
