"""JPEG. libjpeg fills in lost data with no more than a warning, which most libraries drop."""

import re
import struct
from typing import IO

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images import exif, photoshop
from rgbconv_cli.images import jpeg_segments as jpeg
from rgbconv_cli.images.jpeg_segments import Segment
from rgbconv_cli.images.metadata import Metadata, Resolution, stated_resolution
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.formats import (
    Check,
    all_bytes,
    several_in_a_row,
    single_frame,
    unreadable,
)

try:
    import simplejpeg
except ImportError:  # It has no wheel for the newest Python.
    simplejpeg = None

_COLOUR_MODELS = {1: "GRAY", 3: "RGB", 4: "CMYK"}  # By the number of channels.
_COMPLAINTS_OF_LOST_DATA = "premature end|bad .* code|instead of RST"
_LONGEST_NEXT_HEADER = 1 << 18  # How far to look for the size of a file that follows this one.


@single_frame
def read_jpeg(file: IO[bytes], check: Check) -> Picture:
    """Read a JPEG's main picture, or raise an error if any of its data is lost."""
    header = list(jpeg.header_segments(file))
    header_length = file.tell()
    frame = jpeg.frame_in(header)
    channels = len(frame.sampling)
    if frame.bits != 8:
        raise unreadable(f"a {frame.bits}-bit JPEG")
    if channels not in _COLOUR_MODELS:
        raise unreadable(f"a JPEG of {channels} channels")
    check((min(channels, 3), frame.height, frame.width))

    data = all_bytes(file)
    end_marker = re.compile(jpeg.END_OF_IMAGE).search(data, header_length)
    pixels = None
    if end_marker:
        following = data[end_marker.end() : end_marker.end() + _LONGEST_NEXT_HEADER]
        _refuse_another_file(following, header, frame)
        pixels = _decode_strictly(data, _COLOUR_MODELS[channels])
    if pixels is None:
        from rgbconv_cli.images.read.jpeg_losses import decode_if_whole

        pixels = decode_if_whole(data, frame, _COLOUR_MODELS[channels])
    if channels == 4:
        pixels = _inks_as_rgb(pixels)

    metadata = _metadata(header)
    orientation = exif.orientation_in(metadata.exif)
    return Picture(
        pixels, 255, orientation=orientation, profile=_profile(header), metadata=metadata
    )


def _decode_strictly(data: bytes, colour_model: str) -> Array | None:
    """Decode a file about which libjpeg has no complaint. None means that it needs a closer look.

    simplejpeg stops at the first complaint, which may only be of stray bytes or unusual sampling.
    """
    if simplejpeg is None:
        return None
    try:
        return np.asarray(simplejpeg.decode_jpeg(data, colour_model))
    except ValueError as complaint:
        if re.search(_COMPLAINTS_OF_LOST_DATA, str(complaint), re.IGNORECASE):
            raise
        return None


def _inks_as_rgb(inks: Array) -> Array:
    """Convert CMYK, which a JPEG stores inverted."""
    from PIL import Image

    height, width, _ = inks.shape
    image = Image.frombytes("CMYK", (width, height), inks.tobytes(), "raw", "CMYK;I")
    return np.asarray(image.convert("RGB"))


def _refuse_another_file(following: bytes, header: list[Segment], frame: jpeg.JpegFrame) -> None:
    """Refuse a second photo after the first. A gain map or a preview is not one.

    Those are announced in the header, or have another size.
    """
    if not following.startswith(jpeg.START_OF_IMAGE + b"\xff"):
        return
    lists_more_pictures = bool(_bodies(header, jpeg.APP2, b"MPF\0"))
    names_a_container = any(
        b"Container" in xmp for xmp in _bodies(header, jpeg.APP1, jpeg.XMP_PREFIX)
    )
    has_same_size = struct.pack(">BHH", frame.bits, frame.height, frame.width) in following
    if has_same_size and not lists_more_pictures and not names_a_container:
        raise several_in_a_row()


def _bodies(header: list[Segment], marker: int, prefix: bytes) -> list[bytes]:
    """Find the segments of one kind, and return what follows their prefix."""
    return [
        segment.body.removeprefix(prefix)
        for segment in header
        if segment.marker == marker and segment.body.startswith(prefix)
    ]


def _metadata(header: list[Segment]) -> Metadata:
    xmp_packets = _bodies(header, jpeg.APP1, jpeg.XMP_PREFIX)
    return Metadata(
        exif=b"".join(_bodies(header, jpeg.APP1, exif.PREFIX)) or None,
        xmp=xmp_packets[0] if xmp_packets else None,
        resolution=_jfif_resolution(header),
        iptc=photoshop.iptc_in(b"".join(_bodies(header, jpeg.APP13, photoshop.JPEG_PREFIX))),
    )


def _jfif_resolution(header: list[Segment]) -> Resolution | None:
    for body in _bodies(header, jpeg.APP0, jpeg.JFIF_PREFIX):
        if len(body) >= jpeg.JFIF_FORMAT.size:
            _, unit, across, down = jpeg.JFIF_FORMAT.unpack_from(body)
            return stated_resolution(across, down, jpeg.JFIF_UNITS.get(unit))
    return None


def _profile(header: list[Segment]) -> bytes | None:
    """Join the parts of the ICC profile. Each starts with its number and the number of parts."""
    parts = sorted(_bodies(header, jpeg.APP2, jpeg.PROFILE_PREFIX))
    if not parts or int.from_bytes(parts[0][1:2]) != len(parts):
        return None
    return b"".join(part[2:] for part in parts)
