"""Recordings: MCAP files of JSON messages on topics like `/CAMERA/frame`, with each camera's profile attached."""

from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec

from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Picture
from rtdefocus.wire import foxglove
from rtdefocus.wire.messages import DefocusMessage, DepthMessage, FrameMessage, Message, RefocusMessage

VERSION = "1"
CHUNK_BYTES = 2**16  # what a kill can lose, besides the frame that is being written
_IMAGES = {kind.schema: kind for kind in (foxglove.RawImage, foxglove.CompressedImage)}
_encode = msgspec.json.Encoder(enc_hook=lambda array: array.ravel().tolist()).encode


def require_mcap() -> None:
    if find_spec("mcap") is None:
        raise InputError("recordings need the mcap package: pip install 'rtdefocus[record]'")


class RecordingWriter:
    """Every whole chunk is handed to the system at once, so the file is of use wherever it is cut off."""

    def __init__(self, file: BinaryIO, profiles: dict[str, bytes], made_from: dict[str, str]) -> None:
        from importlib import metadata

        from mcap.writer import CompressionType, Writer

        self._file = file
        self._mcap = Writer(file, CHUNK_BYTES, CompressionType.LZ4)  # zstd would fall behind a large camera
        self._schemas: dict[type, int] = {}
        self._channels: dict[tuple[str, type], int] = {}
        self._mcap.start(library=f"rtdefocus {metadata.version('rtdefocus')}")
        self._mcap.add_metadata("rtdefocus", {"version": VERSION, **made_from})
        for camera, profile in profiles.items():
            self._mcap.add_attachment(0, 0, f"{camera}.npz", "application/x-rtdefocus-profile", profile)

    def write(self, message: Message) -> None:
        for topic, record in _records(message):
            channel = self._channel(f"/{message.camera}/{topic}", type(record))
            self._mcap.add_message(channel, message.unix_ns, _encode(record), message.unix_ns, message.sequence % 2**32)
        self._file.flush()

    def finish(self) -> None:
        self._mcap.finish()
        self._file.flush()

    def _channel(self, topic: str, kind: type) -> int:
        if kind not in self._schemas:
            name = getattr(kind, "schema", f"rtdefocus.{kind.__name__}")
            self._schemas[kind] = self._mcap.register_schema(name, "jsonschema", _encode(foxglove.json_schema(kind)))
        if (topic, kind) not in self._channels:
            self._channels[topic, kind] = self._mcap.register_channel(topic, "json", self._schemas[kind])
        return self._channels[topic, kind]


def _records(message: Message) -> Iterator[tuple[str, msgspec.Struct]]:
    if isinstance(message, FrameMessage | RefocusMessage):
        yield message.topic, foxglove.image_of(message, message.picture, getattr(message, "position", None))
    elif isinstance(message, DepthMessage):
        for name in ("disparity", "confidence", "metres"):
            if (array := getattr(message, name)) is not None:
                yield f"depth/{name}", foxglove.image_of(message, Picture.of(array))
    else:
        yield message.topic, message
    if isinstance(message, DefocusMessage):
        yield "defocus/image", foxglove.image_of(message, Picture.of(message.defocus))


class Scale(msgspec.Struct):
    """The unit that maps were published in, and how many of it made one of the profile's."""

    unit: str
    scale: float


class Shot(NamedTuple):
    picture: Picture
    sequence: int
    unix_ns: int
    position: float | None
    scale: Scale | None


class Recording:
    def __init__(self, path: str | Path) -> None:
        require_mcap()
        from mcap.records import Attachment, Channel, Metadata

        self.path = Path(path)
        self.profiles: dict[str, bytes] = {}
        self.cameras: list[str] = []
        version = None
        with closing(self._records()) as records:  # type: ignore[type-var]
            for record in records:
                if isinstance(record, Metadata) and record.name == "rtdefocus":
                    version = record.metadata.get("version")
                elif isinstance(record, Attachment):
                    self.profiles[record.name.removesuffix(".npz")] = record.data
                elif isinstance(record, Channel) and (version != VERSION or record.topic.endswith("/defocus")):
                    self.cameras = list(self.profiles) or record.topic.split("/")[1:2]
                    break
        if version is None:
            raise InputError(f"{path} is not a recording, or is damaged: make one with `rtdefocus record`")
        if version != VERSION:
            raise InputError(f"the recording {path} has format version {version[:20]}: upgrade rtdefocus")
        if not self.cameras:
            raise InputError(f"the recording {path} holds no camera's frames: record a camera, or for longer")

    def shots(self, camera: str) -> Iterator[Shot]:
        """A camera's frames, up to the end or the first damage."""
        from mcap.records import Channel, Message, Schema

        schemas: dict[int, str] = {}
        kinds: dict[int, Any] = {}
        scale = None
        for record in self._records():
            if isinstance(record, Schema):
                schemas[record.id] = record.name
            elif isinstance(record, Channel):
                wanted = {
                    f"/{camera}/frame": _IMAGES.get(schemas.get(record.schema_id, "")),
                    f"/{camera}/defocus": Scale,
                }
                kinds[record.id] = wanted.get(record.topic)
            elif isinstance(record, Message) and (kind := kinds.get(record.channel_id)):
                try:
                    content = msgspec.json.decode(record.data, type=kind)
                    if kind is Scale:
                        scale = content
                    else:
                        yield Shot(content.picture(), content.sequence, record.log_time, content.position, scale)
                except (ValueError, msgspec.DecodeError):
                    return

    def _records(self) -> Iterator[Any]:
        from mcap.stream_reader import StreamReader

        try:
            file, size = self.path.open("rb"), self.path.stat().st_size
        except OSError as error:
            raise InputError(f"cannot read the recording {self.path}: {error.strerror}") from error
        with file:
            try:
                yield from StreamReader(file, validate_crcs=True, record_size_limit=size).records
            except Exception:  # the reader and its decompressors each have their own word for "cut off"
                return
