"""The part of <linux/videodev2.h> that we use, under the header's names. A test holds it against the header."""

from ctypes import Structure, Union, c_char, c_int32, c_long, c_uint8, c_uint32, c_ulong, c_void_p, sizeof
from typing import Any


def _layout(kind: Any, name: str, *fields: Any) -> Any:
    """A field is a (name, type) pair, or a string of names of 32-bit unsigned fields."""
    groups = [[(word, c_uint32) for word in field.split()] if isinstance(field, str) else [field] for field in fields]
    return type(name, (kind,), {"_fields_": [field for group in groups for field in group]})


def _struct(name: str, *fields: Any) -> Any:
    return _layout(Structure, name, *fields)


def _union(*fields: Any) -> Any:
    return _layout(Union, "union", *fields)


def _reserved(words: int) -> tuple[str, Any]:
    return "reserved", c_uint32 * words


VIDEO_MAX_PLANES = 8

v4l2_capability = _struct(
    "v4l2_capability",
    *[("driver", c_char * 16), ("card", c_char * 32), ("bus_info", c_char * 32)],
    *["version capabilities device_caps", _reserved(3)],
)
v4l2_fmtdesc = _struct(
    "v4l2_fmtdesc", "index type flags", ("description", c_char * 32), "pixelformat mbus_code", _reserved(3)
)
v4l2_frmsizeenum = _struct(
    "v4l2_frmsizeenum",
    "index pixel_format type",
    ("sizes", c_uint32 * 6),  # width and height; or least, most and step of width, then of height
    _reserved(2),
)
v4l2_pix_format = _struct(
    "v4l2_pix_format",
    "width height pixelformat field bytesperline sizeimage colorspace priv flags ycbcr_enc quantization xfer_func",
)
v4l2_plane_pix_format = _struct("v4l2_plane_pix_format", "sizeimage bytesperline", _reserved(3))
v4l2_pix_format_mplane = _struct(
    "v4l2_pix_format_mplane",
    "width height pixelformat field colorspace",
    ("plane_fmt", v4l2_plane_pix_format * VIDEO_MAX_PLANES),
    *[(name, c_uint8) for name in ("num_planes", "flags", "ycbcr_enc", "quantization", "xfer_func")],
    ("reserved", c_uint8 * 7),
)
# The header's union has members with pointers, which set its alignment.
_formats = _union(("pix", v4l2_pix_format), ("pix_mp", v4l2_pix_format_mplane), ("raw", c_uint8 * 200), ("_", c_void_p))
v4l2_format = _struct("v4l2_format", "type", ("fmt", _formats))
v4l2_fract = _struct("v4l2_fract", "numerator denominator")
v4l2_captureparm = _struct(
    "v4l2_captureparm", "capability capturemode", ("timeperframe", v4l2_fract), "extendedmode readbuffers", _reserved(4)
)
v4l2_streamparm = _struct(
    "v4l2_streamparm", "type", ("parm", _union(("capture", v4l2_captureparm), ("raw_data", c_uint8 * 200)))
)
v4l2_requestbuffers = _struct("v4l2_requestbuffers", "count type memory capabilities flags")
v4l2_plane = _struct(
    "v4l2_plane", "bytesused length", ("m", _union("mem_offset", ("userptr", c_ulong))), "data_offset", _reserved(11)
)
v4l2_buffer = _struct(
    "v4l2_buffer",
    "index type bytesused flags field",
    ("timestamp", _struct("timeval", ("tv_sec", c_long), ("tv_usec", c_long))),
    ("timecode", c_uint32 * 4),
    "sequence memory",
    ("m", _union("offset", ("planes", c_void_p))),
    "length reserved2 request_fd",
)
v4l2_control = _struct("v4l2_control", "id", ("value", c_int32))
v4l2_queryctrl = _struct(
    "v4l2_queryctrl",
    *["id type", ("name", c_char * 32)],
    *[(name, c_int32) for name in ("minimum", "maximum", "step", "default_value")],
    *["flags", _reserved(2)],
)

_WRITE, _READ = 1, 2


def _request(number: int, argument: Any, direction: int = _READ | _WRITE) -> int:
    return direction << 30 | sizeof(argument) << 16 | ord("V") << 8 | number


VIDIOC_QUERYCAP = _request(0, v4l2_capability, _READ)
VIDIOC_ENUM_FMT = _request(2, v4l2_fmtdesc)
VIDIOC_G_FMT = _request(4, v4l2_format)
VIDIOC_S_FMT = _request(5, v4l2_format)
VIDIOC_REQBUFS = _request(8, v4l2_requestbuffers)
VIDIOC_QUERYBUF = _request(9, v4l2_buffer)
VIDIOC_QBUF = _request(15, v4l2_buffer)
VIDIOC_DQBUF = _request(17, v4l2_buffer)
VIDIOC_STREAMON = _request(18, c_int32, _WRITE)
VIDIOC_STREAMOFF = _request(19, c_int32, _WRITE)
VIDIOC_G_PARM = _request(21, v4l2_streamparm)
VIDIOC_S_PARM = _request(22, v4l2_streamparm)
VIDIOC_G_CTRL = _request(27, v4l2_control)
VIDIOC_S_CTRL = _request(28, v4l2_control)
VIDIOC_QUERYCTRL = _request(36, v4l2_queryctrl)
VIDIOC_ENUM_FRAMESIZES = _request(74, v4l2_frmsizeenum)

V4L2_CAP_VIDEO_CAPTURE = 0x1
V4L2_CAP_VIDEO_CAPTURE_MPLANE = 0x1000
V4L2_CAP_STREAMING = 0x4000000
V4L2_CAP_TIMEPERFRAME = 0x1000
V4L2_BUF_TYPE_VIDEO_CAPTURE = 1
V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE = 9
V4L2_BUF_FLAG_ERROR = 0x40
V4L2_BUF_FLAG_TIMESTAMP_MASK = 0xE000
V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC = 0x2000
V4L2_MEMORY_MMAP = 1
V4L2_FIELD_NONE = 1
V4L2_FRMSIZE_TYPE_DISCRETE = 1
V4L2_COLORSPACE_JPEG = 7
V4L2_QUANTIZATION_DEFAULT = 0
V4L2_QUANTIZATION_FULL_RANGE = 1

V4L2_CTRL_FLAG_DISABLED = 0x1
V4L2_CID_AUTOGAIN = 0x980912
V4L2_CID_GAIN = 0x980913
V4L2_CID_EXPOSURE_AUTO = 0x9A0901
V4L2_CID_EXPOSURE_ABSOLUTE = 0x9A0902
V4L2_CID_FOCUS_ABSOLUTE = 0x9A090A
V4L2_CID_FOCUS_AUTO = 0x9A090C
V4L2_CID_ANALOGUE_GAIN = 0x9E0903
V4L2_EXPOSURE_MANUAL = 1
