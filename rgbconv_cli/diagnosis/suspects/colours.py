"""Faults that mix the colours: another order of the channels, or any 3×3 matrix with offsets.

A matrix here multiplies (red, green, blue, 1) on the scale 0..255.
"""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.suspects.image import order_suspects
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Edit, Suspect
from rgbconv_cli.diagnosis.suspects.yuv import COLOUR_FAULT_COST, yuv_matrices
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.options.flags import numbers_text

_EARLY_SWAP_COST = 2  # Where it makes no difference, the plain channel order is named.
_FITTED_MATRIX_COST = 4  # Its twelve numbers can imitate much.
_MOST_SIMILAR_PAIRS = 2


def colour_suspects(baseline: Baseline) -> list[Suspect]:
    if not baseline.has_rgb_bytes:
        return []
    return list(_orders(baseline))


def later_order_suspects(baseline: Baseline) -> list[Suspect]:
    """Suspect that the channels are put in another order after a buffer has been misread."""
    if not baseline.has_rgb_bytes:
        return []
    suspects = []
    for early in _other_orders(baseline.preparation({}).channel_order):
        edit = early.changes["colour"]._replace(is_after_resize=True)
        suspects.append(replace(early, changes={"later order": edit}))
    return suspects


def similar_pairs(matrix: Array, baseline: Baseline) -> list[tuple[Suspect, Suspect]]:
    """List the faults in the YUV and in the order that together come nearest to a 3×4 matrix."""
    conversions = yuv_matrices(baseline)
    orders = {AS_GIVEN: np.eye(4), **_orders(baseline)}

    def distance(pair: tuple[Suspect, Suspect]) -> float:
        conversion, order = pair
        both = orders[order] @ conversions[conversion]
        return float(np.linalg.norm(both[:3, :3] - matrix[:, :3]))

    return sorted(product(conversions, orders), key=distance)[:_MOST_SIMILAR_PAIRS]


def fitted_colour_suspect(matrix: Array, *, clips: bool) -> Suspect:
    """Make the suspect for a matrix of 3×4 that was solved for. Its last column is the offsets."""
    rows = "; ".join(numbers_text((row + 0.0).tolist()) for row in matrix[:, :3].round(3))
    offsets = numbers_text((matrix[:, 3].round(1) + 0.0).tolist())
    edit = Edit(partial(_mix if clips else _mix_floats, matrix))
    suspect = Suspect(
        changes={"colour": edit},
        finding=f"it mixes the colours by the matrix [{rows}], and adds {offsets} out of 255",
        fix="Look for a colour conversion, a colour profile or a white balance.",
        cost=_FITTED_MATRIX_COST,
        is_solved=True,
    )
    # Mixing after the resize differs where the colours clip, and in a fill.
    later = replace(suspect, changes={"colour": edit._replace(is_after_resize=True)})
    return replace(suspect, list_nearby=lambda: [later])


def _orders(baseline: Baseline) -> dict[Suspect, Array]:
    """Return the suspects for the other orders of the channels, with their matrices."""
    matrices = _other_orders(baseline.preparation({}).channel_order)
    # If a port then misreads its buffer, it matters that red and blue are swapped before that.
    swap = np.eye(4)[[2, 1, 0, 3]]
    for suspect in order_suspects(baseline):
        changes = {"colour": Edit(partial(_mix, swap[:3]))}
        matrices[replace(suspect, changes=changes, cost=_EARLY_SWAP_COST)] = swap
    return matrices


def _other_orders(intended_order: str) -> dict[Suspect, Array]:
    """Return the orders of the channels that are neither RGB nor BGR, with their matrices."""
    matrices = {}
    for order in ("GBR", "BRG", "RBG", "GRB"):
        # For BGR, the channels are reversed once more after this matrix.
        rows = order[::-1] if intended_order == "bgr" else order
        matrix = np.eye(4)[[*map("RGB".index, rows), 3]]
        suspect = Suspect(
            changes={"colour": Edit(partial(_mix, matrix[:3]))},
            finding=f"it takes the channels in the order {order}",
            fix="Check which byte of a pixel is red, green and blue.",
            cost=COLOUR_FAULT_COST,
        )
        matrices[suspect] = matrix
    return matrices


def _mix(matrix: Array, pixels: Array) -> Array:
    """Multiply each pixel by a matrix of 3×4. Bytes are rounded and clipped, as in a port."""
    import cv2

    if pixels.shape[2] != 3:  # It has been made grey.
        return pixels
    return cv2.transform(np.ascontiguousarray(pixels), matrix)


def _mix_floats(matrix: Array, pixels: Array) -> Array:
    """Mix without clipping, since a fitted matrix may include a mean and a std."""
    return _mix(matrix, pixels.astype(np.float32))
