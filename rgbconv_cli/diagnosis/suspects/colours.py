"""Faults in the colours. Each is a 3×3 matrix with offsets, and the well-known ones have names.

A matrix here is 4×4 and multiplies (red, green, blue, 1) on the scale 0..255, so that the steps of
a port can be multiplied together.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects.image import order_suspects
from rgbconv_cli.diagnosis.suspects.suspect import Edit, Suspect
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.options.flags import numbers_text

# The shares of red and of blue in the luma.
YUV_STANDARDS = {"BT.601": (0.299, 0.114), "BT.709": (0.2126, 0.0722)}
# OpenCV's COLOR_RGB2YUV scales U and V as analogue television does.
_ANALOGUE_SCALES = (0.492, 0.877)
_SWAP_U_AND_V = np.eye(4)[[0, 2, 1, 3]]
_COLOUR_FAULT_COST = 1.2
_EARLY_SWAP_COST = 2  # Where it makes no difference, the plain channel order is named.
_FITTED_MATRIX_COST = 4  # Its twelve numbers can imitate much.
_MOST_SIMILAR_PAIRS = 2
_YUV_FIX = "Convert YUV to RGB with the standard, the range and the plane order of its source."


class _KnownMatrix(NamedTuple):
    """A colour fault that has a name."""

    matrix: Array
    finding: str
    fix: str
    mistakes: int = 1

    def followed_by(self, later: "_KnownMatrix") -> "_KnownMatrix":
        return _KnownMatrix(
            later.matrix @ self.matrix,
            f"{self.finding}; and {later.finding}",
            " ".join(dict.fromkeys([self.fix, later.fix])),
            self.mistakes + later.mistakes,
        )

    def as_suspect(self) -> Suspect:
        changes = {"colour": Edit(partial(_mix, self.matrix[:3]))}
        cost = _COLOUR_FAULT_COST * self.mistakes
        return Suspect(changes=changes, finding=self.finding, fix=self.fix, cost=cost)


def colour_suspects(baseline: Baseline) -> list[Suspect]:
    if not baseline.has_plain_bytes or baseline.picture.shape[0] != 3:
        return []
    orders = _other_orders(baseline.preparation({}).channel_order)
    known = [*orders, *_swapped_chroma(), *_wrong_conversions(), *_unconverted()]
    # If a port then misreads its buffer, it matters that red and blue are swapped before that.
    swap = {"colour": Edit(partial(_mix, np.eye(4)[[2, 1, 0]]))}
    swapped_first = [
        replace(suspect, changes=swap, cost=_EARLY_SWAP_COST)
        for suspect in order_suspects(baseline)
    ]
    return [*(fault.as_suspect() for fault in known), *swapped_first]


def similar_pairs(matrix: Array, intended_order: str) -> list[Suspect]:
    """List the pairs of known faults that come nearest to a matrix of 3×4 that was solved for."""
    orders = _other_orders(intended_order)
    steps_in_order = [[*_swapped_chroma()], [*_wrong_conversions()], [*orders]]
    pairs = [
        first.followed_by(second)
        for earlier, later in combinations(steps_in_order, 2)
        for first, second in product(earlier, later)
    ]
    pairs.sort(key=lambda pair: float(np.linalg.norm(pair.matrix[:3, :3] - matrix[:, :3])))
    return [pair.as_suspect() for pair in pairs[:_MOST_SIMILAR_PAIRS]]


def fitted_colour_suspect(matrix: Array, *, clips: bool) -> Suspect:
    """Make the suspect for a matrix of 3×4 that was solved for. Its last column is the offsets."""
    rows = "; ".join(numbers_text((row + 0.0).tolist()) for row in matrix[:, :3].round(3))
    offsets = numbers_text((matrix[:, 3].round(1) + 0.0).tolist())
    return Suspect(
        changes={"colour": Edit(partial(_mix if clips else _mix_floats, matrix))},
        finding=f"it mixes the colours by the matrix [{rows}], and adds {offsets} out of 255",
        fix="Look for a colour conversion, a colour profile or a white balance.",
        cost=_FITTED_MATRIX_COST,
        is_solved=True,
    )


def after_resize(suspect: Suspect) -> Suspect:
    """Make the suspect that mixes the colours alike, but in the resized picture."""
    edit = suspect.changes["colour"]._replace(is_after_resize=True)
    return replace(suspect, changes={"colour": edit})


def _other_orders(intended_order: str) -> Iterator[_KnownMatrix]:
    """Yield the orders of the channels that are neither RGB nor BGR."""
    for order in ("GBR", "BRG", "RBG", "GRB"):
        # For BGR, the channels are reversed once more after this matrix.
        rows = order[::-1] if intended_order == "bgr" else order
        matrix = np.eye(4)[[*map("RGB".index, rows), 3]]
        finding = f"it takes the channels in the order {order}"
        yield _KnownMatrix(matrix, finding, "Check which byte of a pixel is red, green and blue.")


def _swapped_chroma() -> Iterator[_KnownMatrix]:
    analogue = rgb_to_yuv("BT.601", chroma_scales=_ANALOGUE_SCALES)
    for to_yuv in (rgb_to_yuv("BT.601"), analogue, rgb_to_yuv("BT.709")):
        matrix = np.linalg.inv(to_yuv) @ _SWAP_U_AND_V @ to_yuv
        yield _KnownMatrix(matrix, "it swaps U and V, as when NV21 is read as NV12", _YUV_FIX)


def _wrong_conversions() -> Iterator[_KnownMatrix]:
    """Yield the ways in which a photo passes through YUV, and comes back by another rule."""
    standards = [("BT.601", "BT.601"), ("BT.601", "BT.709"), ("BT.709", "BT.601")]
    ranges = [("full", "full"), ("limited", "full"), ("full", "limited")]
    for (standard, read_standard), (yuv_range, read_range) in product(standards, ranges):
        mistakes = []
        if read_standard != standard:
            mistakes.append(f"{standard} colours as {read_standard}")
        if read_range != yuv_range:
            mistakes.append(f"{yuv_range}-range YUV as {read_range} range")
        if mistakes:
            to_rgb = np.linalg.inv(rgb_to_yuv(read_standard, read_range))
            matrix = to_rgb @ rgb_to_yuv(standard, yuv_range)
            yield _KnownMatrix(
                matrix, f"it reads {', and '.join(mistakes)}", _YUV_FIX, len(mistakes)
            )


def _unconverted() -> Iterator[_KnownMatrix]:
    usual, analogue = rgb_to_yuv("BT.601"), rgb_to_yuv("BT.601", chroma_scales=_ANALOGUE_SCALES)
    for to_yuv in (usual, analogue, _SWAP_U_AND_V @ usual, rgb_to_yuv("BT.601", "limited")):
        yield _KnownMatrix(to_yuv, "it takes YUV, and does not convert it to RGB", _YUV_FIX)


def rgb_to_yuv(
    standard: str, yuv_range: str = "full", chroma_scales: tuple[float, float] | None = None
) -> Array:
    """Build the matrix from RGB to YUV. Limited range has Y in 16..235, and U and V in 16..240."""
    red, blue = YUV_STANDARDS[standard]
    u_scale, v_scale = chroma_scales or (0.5 / (1 - blue), 0.5 / (1 - red))
    luma = np.array([red, 1 - red - blue, blue])
    matrix = np.eye(4)
    matrix[:3, :3] = [luma, u_scale * ([0, 0, 1] - luma), v_scale * ([1, 0, 0] - luma)]
    matrix[:3, 3] = 0, 128, 128
    if yuv_range == "limited":
        matrix[:3, :3] *= np.array([[219], [224], [224]]) / 255
        matrix[0, 3] = 16
    return matrix


def _mix(matrix: Array, pixels: Array) -> Array:
    """Multiply each pixel by a matrix of 3×4. Bytes are rounded and clipped, as in a port."""
    import cv2

    if pixels.shape[2] != 3:  # It has been made grey.
        return pixels
    return cv2.transform(np.ascontiguousarray(pixels), matrix)


def _mix_floats(matrix: Array, pixels: Array) -> Array:
    """Mix without clipping, since a fitted matrix may include a mean and a std."""
    return _mix(matrix, pixels.astype(np.float32))
