"""Finding out whether a JPEG has lost data, when the decoder does not say so.

This is for files with stray bytes or without an end marker, and for every file where simplejpeg
is not installed. A JPEG's pixels are coded in one or more scans. Each must be there, and whole.
"""

import io
import re
from math import ceil
from typing import NamedTuple

import imagecodecs
import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images import jpeg_segments as jpeg
from rgbconv_cli.images.jpeg_segments import JpegFrame

# A marker in a scan's data, with any fill bytes before it. 0xFF and a zero stand for the byte 0xFF.
_MARKER = re.compile(rb"\xff(?<!\xff\xff)\xff*+[^\0]")
_PROGRESSIVE_FRAMES = (0xC2, 0xC6, 0xCA, 0xCE)
_FIRST_ARITHMETIC_FRAME = 0xC9
# Tables, the number of lines, the restart interval, application data and comments.
_BETWEEN_SCANS = frozenset({0xC4, 0xCC, 0xDB, 0xDC, 0xDD, *range(0xE0, 0xF0), 0xFE})
_COEFFICIENTS = 64  # In one block.
_NOISE = bytes(range(37, 250, 3))  # Any bytes will do that hold no marker.
_ASCII = bytes(range(128))
# Coded data looks random. So many zeros or ASCII bytes in a row at its end are something else.
_LONGEST_PLAIN_RUN = 16
_LOST = "part of its data is missing"


class _Scan(NamedTuple):
    channel_ids: bytes
    finished_coefficients: range  # Those of which this scan holds the last bit.
    restart_interval: int  # In units of blocks. 0 means that there are no restart markers.
    start: int  # Where its coded data starts in the file.
    restarts: list[re.Match[bytes]]
    end: int


def decode_if_whole(data: bytes, frame: JpegFrame, colour_model: str) -> Array:
    """Decode a file, or raise a ValueError if part of its picture is missing.

    The file is decoded a second time, with noise after each piece of coded data. The decoder passes
    over noise that follows whole data. After data that is cut short, it takes the noise for pixels.
    """
    scans, has_end_marker = _find_scans(data, frame)
    # An arithmetic decoder reads past the end even of whole data, so noise tells nothing there.
    is_arithmetic = frame.marker >= _FIRST_ARITHMETIC_FRAME
    if not has_end_marker:
        if is_arithmetic or not _hold_every_coefficient(scans, frame):
            raise ValueError("it ends early")
        scans[-1] = _without_trailer(scans[-1], data)
    for scan in scans:
        _check_restarts(scan, frame)

    whole = data[: scans[-1].end] + jpeg.END_OF_IMAGE
    pixels = imagecodecs.jpeg8_decode(whole, outcolorspace=colour_model)
    if not is_arithmetic:
        with_noise = imagecodecs.jpeg8_decode(_with_noise(data, scans), outcolorspace=colour_model)
        if not np.array_equal(pixels, with_noise):
            raise ValueError(_LOST)
    return np.atleast_3d(pixels)


def _find_scans(data: bytes, frame: JpegFrame) -> tuple[list[_Scan], bool]:
    """Find the scans, and tell whether the end marker follows them."""
    file = io.BytesIO(data)
    scans: list[_Scan] = []
    restart_interval = 0
    while segment := jpeg.read_segment(file):
        if segment.marker == jpeg.END:
            return scans, True
        if segment.marker == jpeg.RESTART_INTERVAL:
            restart_interval = int.from_bytes(segment.body)
        elif segment.marker == jpeg.START_OF_SCAN and _is_scan_header(segment.body):
            scans.append(_read_scan(data, file.tell(), segment.body, frame, restart_interval))
            file.seek(scans[-1].end)
        elif scans and segment.marker not in _BETWEEN_SCANS:
            break  # These bytes are not JPEG any more.
    return scans, False


def _is_scan_header(body: bytes) -> bool:
    """Check the length: the number of channels, two bytes for each, and three for the bits."""
    return bool(body) and len(body) == 1 + 2 * body[0] + 3


def _read_scan(
    data: bytes, start: int, header: bytes, frame: JpegFrame, restart_interval: int
) -> _Scan:
    first_coefficient, last_coefficient, bit_positions = header[-3:]
    if frame.marker not in _PROGRESSIVE_FRAMES:
        finished = range(_COEFFICIENTS)
    elif bit_positions % 16 == 0:
        finished = range(first_coefficient, min(last_coefficient + 1, _COEFFICIENTS))
    else:
        finished = range(0)
    restarts = []
    end = len(data)
    for marker in _MARKER.finditer(data, start):
        if not restart_interval or _restart_number(marker) not in range(jpeg.RESTART_MARKERS):
            end = marker.start()
            break
        restarts.append(marker)
    return _Scan(header[1:-3:2], finished, restart_interval, start, restarts, end)


def _restart_number(marker: re.Match[bytes]) -> int:
    return marker[0][-1] - jpeg.FIRST_RESTART


def _hold_every_coefficient(scans: list[_Scan], frame: JpegFrame) -> bool:
    """Tell whether no scan is missing. A file that is cut between two scans still decodes."""
    missing = {channel: set(range(_COEFFICIENTS)) for channel in frame.channel_ids}
    for scan in scans:
        for channel in missing.keys() & set(scan.channel_ids):
            missing[channel].difference_update(scan.finished_coefficients)
    return not any(missing.values())


def _without_trailer(scan: _Scan, data: bytes) -> _Scan:
    """Shorten a last scan that runs on into zeros or text, which would pass for lost pixels.

    A phone may write its own notes there, and a failed download leaves zeros.
    """
    coded = data[scan.start : scan.end].rstrip(b"\xff")
    if coded.endswith(bytes(_LONGEST_PLAIN_RUN)):
        coded = coded.rstrip(b"\0")
        if coded.endswith(b"\xff"):
            coded += b"\0"  # This zero belongs to the data.
    length = min(len(coded), len(coded.rstrip(_ASCII)) + _LONGEST_PLAIN_RUN)
    return scan._replace(end=scan.start + length)


def _check_restarts(scan: _Scan, frame: JpegFrame) -> None:
    """Check that no restart interval is missing. The decoder would fill it with grey."""
    if not scan.restart_interval:
        return
    intervals = ceil(_units_in(scan, frame) / scan.restart_interval)
    expected = [number % jpeg.RESTART_MARKERS for number in range(intervals - 1)]
    if [_restart_number(marker) for marker in scan.restarts[: len(expected)]] != expected:
        raise ValueError(_LOST)


def _units_in(scan: _Scan, frame: JpegFrame) -> int:
    """Count a scan's minimum coded units. In a scan of one channel, each block is a unit."""
    unit_width = jpeg.BLOCK_SIDE * max(across for across, _ in frame.sampling)
    unit_height = jpeg.BLOCK_SIDE * max(down for _, down in frame.sampling)
    across, down = 1, 1
    if len(scan.channel_ids) == 1:
        across, down = frame.sampling[frame.channel_ids.index(scan.channel_ids)]
    return ceil(frame.width * across / unit_width) * ceil(frame.height * down / unit_height)


def _with_noise(data: bytes, scans: list[_Scan]) -> bytes:
    """Copy the file, with noise before each restart marker and at the end of each scan."""
    pieces = []
    start = 0
    for scan in scans:
        for end in [*(marker.start() for marker in scan.restarts), scan.end]:
            pieces += [data[start:end], _NOISE]
            start = end
    return b"".join([*pieces, jpeg.END_OF_IMAGE])
