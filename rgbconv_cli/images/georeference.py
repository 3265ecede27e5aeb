"""Map coordinates: where the pixels of a GeoTIFF lie on the Earth, and where a result's do.

A position in a raster is (column, row), and the first pixel covers 0 to 1 along both.
An affine map between two planes is a 3×3 matrix, which multiplies (column, row, 1).
"""

from typing import Any, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.planning.placement import Placement

_PIXEL_SCALE_TAG = 33550
_TIE_POINTS_TAG = 33922
_TRANSFORMATION_TAG = 34264
_KEYS_TAG = 34735
_KEY_NUMBERS_TAG = 34736
_KEY_TEXTS_TAG = 34737

_RASTER_TYPE_KEY = 1025
_PIXEL_IS_POINT = 2

TagNumbers = tuple[float, ...]


class Georeference(NamedTuple):
    """The values of the GeoTIFF tags. A tag that the file does not have is empty."""

    pixel_scale: TagNumbers  # The size of a pixel along x, y and z.
    tie_points: TagNumbers  # Six numbers each: column, row and height, and then x, y and z.
    transformation: TagNumbers  # A 4×4 matrix, row by row. It is used instead of the two above.
    # These three name the coordinate system.
    keys: tuple[int, ...]
    key_numbers: TagNumbers
    key_texts: bytes

    @property
    def pixel_is_point(self) -> bool:
        """Whether the tags count from the middle of the first pixel, and not from its corner."""
        # After a header of four numbers, each key is a name, a place, a length and a value.
        values = dict(zip(self.keys[4::4], self.keys[7::4], strict=False))
        return values.get(_RASTER_TYPE_KEY) == _PIXEL_IS_POINT

    def of_result(self, placement: Placement, orientation: int, size: Pair) -> "Georeference":
        """Find the coordinates of a result that lies at `placement` on the upright image.

        `size` is that image's height and width. Coordinates describe the pixels as they are
        stored, so the turn of `orientation` is undone.
        """
        rows, columns = placement
        to_upright = np.array(
            [[columns.step, 0, columns.start], [0, rows.step, rows.start], [0, 0, 1]]
        )
        to_stored = _upright_to_stored(orientation, size) @ to_upright
        if self.pixel_is_point:
            to_stored = _shift(-0.5) @ to_stored @ _shift(0.5)
        if self.pixel_scale and self.tie_points:
            return self._with_scale_if_possible(self._matrix_from_scale() @ _in_space(to_stored))
        if self.transformation:
            matrix = np.reshape(self.transformation, (4, 4)) @ _in_space(to_stored)
            return self._with_transformation(matrix)
        return self._with_moved_tie_points(to_stored)

    def tags(self) -> list[tuple[int, str, Any]]:
        """List the tags to write: each one's code, its type for `struct`, and its value."""
        all_tags = [
            (_PIXEL_SCALE_TAG, "d", self.pixel_scale),
            (_TIE_POINTS_TAG, "d", self.tie_points),
            (_TRANSFORMATION_TAG, "d", self.transformation),
            (_KEYS_TAG, "H", self.keys),
            (_KEY_NUMBERS_TAG, "d", self.key_numbers),
            (_KEY_TEXTS_TAG, "s", self.key_texts),
        ]
        return [(code, type, value) for code, type, value in all_tags if value]

    def _matrix_from_scale(self) -> Array:
        """Write the scale and the first tie point as a 4×4 matrix. Rows run south, against y."""
        scale_x, scale_y, scale_z = self.pixel_scale
        matrix = np.diag([scale_x, -scale_y, scale_z, 1.0])
        matrix[:3, 3] = self.tie_points[3:6] - matrix[:3, :3] @ self.tie_points[:3]
        return matrix

    def _with_scale_if_possible(self, matrix: Array) -> "Georeference":
        """Use a scale and a tie point if north is up, since more programs read those."""
        scale = (matrix[0, 0], -matrix[1, 1], matrix[2, 2])
        is_north_up = scale[0] > 0 and scale[1] > 0
        if not is_north_up:
            return self._with_transformation(matrix)
        return self._replace(
            pixel_scale=_as_numbers(scale),
            tie_points=_as_numbers([0, 0, 0, *matrix[:3, 3]]),
            transformation=(),
        )

    def _with_transformation(self, matrix: Array) -> "Georeference":
        return self._replace(pixel_scale=(), tie_points=(), transformation=_as_numbers(matrix))

    def _with_moved_tie_points(self, to_stored: Array) -> "Georeference":
        """Each control point keeps its place on the Earth, and gets its place in the result."""
        to_result = np.linalg.inv(to_stored)
        points = np.reshape(self.tie_points, (-1, 6))
        points[:, :2] = points[:, :2] @ to_result[:2, :2].T + to_result[:2, 2]
        return self._replace(pixel_scale=(), tie_points=_as_numbers(points))


def read_georeference(page: Any) -> Georeference | None:
    """Read the map coordinates of a `tifffile.TiffPage`, if it has any."""
    scale = _read_numbers(page, _PIXEL_SCALE_TAG)
    tie_points = _read_numbers(page, _TIE_POINTS_TAG)
    transformation = _read_numbers(page, _TRANSFORMATION_TAG)
    if len(tie_points) % 6:
        tie_points = ()
    if len(transformation) != 16:
        transformation = ()
    if not (tie_points or transformation):
        return None
    has_scale = len(scale) >= 2 and all(scale[:2])
    return Georeference(
        pixel_scale=(*scale, 0.0)[:3] if has_scale else (),
        tie_points=tie_points,
        transformation=transformation,
        keys=tuple(map(int, _read_numbers(page, _KEYS_TAG))),
        key_numbers=_read_numbers(page, _KEY_NUMBERS_TAG),
        key_texts=_read_key_texts(page),
    )


def _read_numbers(page: Any, code: int) -> TagNumbers:
    """Read a tag of numbers. A damaged one counts as absent."""
    try:
        return _as_numbers(page.tags.valueof(code, ()))
    except (TypeError, ValueError):
        return ()


def _read_key_texts(page: Any) -> bytes:
    """Read the text byte for byte, since the keys point into it. tifffile would strip blanks."""
    tag = page.tags.get(_KEY_TEXTS_TAG)
    if tag is None:
        return b""
    file = page.parent.filehandle
    file.seek(tag.valueoffset)
    return bytes(file.read(tag.count)).rstrip(b"\0")


def _upright_to_stored(orientation: int, size: Pair) -> Array:
    """Make the matrix from a position in the upright image to that in the stored one."""
    height, width = size
    column, row = [1, 0, 0], [0, 1, 0]
    from_right, from_bottom = [-1, 0, width], [0, -1, height]
    stored_column, stored_row = {
        1: (column, row),
        2: (from_right, row),
        3: (from_right, from_bottom),
        4: (column, from_bottom),
        5: (row, column),
        6: (row, from_right),
        7: (from_bottom, from_right),
        8: (from_bottom, column),
    }[orientation]
    return np.array([stored_column, stored_row, [0, 0, 1]], float)


def _shift(pixels: float) -> Array:
    return np.array([[1, 0, pixels], [0, 1, pixels], [0, 0, 1]])


def _in_space(matrix: Array) -> Array:
    """Widen a map of the plane to 4×4, with the height left as it is."""
    widened = np.eye(4)
    widened[np.ix_([0, 1, 3], [0, 1, 3])] = matrix
    return widened


def _as_numbers(values: Any) -> TagNumbers:
    return tuple(np.ravel(values).astype(float).tolist())
