"""Making an ICC profile of a named colour space, for the formats that know only profiles."""

import struct
from collections.abc import Callable
from functools import lru_cache

import imagecodecs
import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.metadata import CodePoints, ColourSpace

TransferCurve = Callable[[Array], Array]  # From stored values to light, both in 0..1.

_D65, _ILLUMINANT_C = (0.3127, 0.3290), (0.310, 0.316)
_SRGB = (*_D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
_BT601_NTSC = (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070)
_P3_PRIMARIES = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
# The x and y of white, red, green and blue, by their number in ITU-T H.273.
_CHROMATICITIES = {
    1: _SRGB,
    4: (*_ILLUMINANT_C, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080),  # BT.470 M.
    5: (*_D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),  # BT.601 for PAL.
    6: _BT601_NTSC,
    7: _BT601_NTSC,
    8: (*_ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),  # Film.
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020.
    11: (0.314, 0.351, *_P3_PRIMARIES),  # DCI-P3.
    12: (*_D65, *_P3_PRIMARIES),  # Display P3.
    22: (*_D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),  # EBU Tech. 3213.
}
# Programs write this gamma, and these chromaticities to a few digits, when they mean sRGB.
_GAMMA_OF_SRGB, _CLOSE_ENOUGH = 1 / 2.2, 0.001
_CURVE_POINTS = 1024
_DATE = slice(24, 36)  # Where a profile says when it was made.
_FIXED_DATE = struct.pack(">6H", 2000, 1, 1, 0, 0, 0)  # So that equal runs give equal files.


def _srgb_curve(stored: Array) -> Array:
    return np.where(stored <= 0.04045, stored / 12.92, ((stored + 0.055) / 1.055) ** 2.4)


def _bt709_curve(stored: Array) -> Array:
    return np.where(stored < 0.081, stored / 4.5, ((stored + 0.099) / 1.099) ** (1 / 0.45))


def _power_curve(exponent: float) -> TransferCurve:
    return lambda stored: stored**exponent


# By their number in ITU-T H.273. A plain profile cannot describe the HDR curves PQ and HLG.
_CURVES: dict[int, TransferCurve] = {
    1: _bt709_curve,
    4: _power_curve(2.2),
    5: _power_curve(2.8),
    6: _bt709_curve,
    8: _power_curve(1),
    13: _srgb_curve,
    14: _bt709_curve,
    15: _bt709_curve,
}


@lru_cache(maxsize=16)
def profile_for(colour_space: ColourSpace, *, is_grey: bool) -> bytes | None:
    """Make a profile. Return None for sRGB, which needs none, and where none can be made."""
    if colour_space.code_points:
        return _profile_for_code_points(colour_space.code_points, is_grey)
    if colour_space.srgb_intent is not None:
        return None
    chromaticities = colour_space.chromaticities or _SRGB
    gamma = colour_space.gamma
    has_srgb_colours = np.allclose(chromaticities, _SRGB, rtol=0, atol=_CLOSE_ENOUGH)
    has_srgb_gamma = gamma is None or abs(gamma - _GAMMA_OF_SRGB) <= _CLOSE_ENOUGH
    if has_srgb_colours and has_srgb_gamma:
        return None
    return _profile(chromaticities, _power_curve(1 / gamma) if gamma else _srgb_curve, is_grey)


def _profile_for_code_points(code_points: CodePoints, is_grey: bool) -> bytes | None:
    chromaticities = _CHROMATICITIES.get(code_points.primaries)
    curve = _CURVES.get(code_points.transfer)
    if not chromaticities or not curve or not code_points.is_full_range:
        return None
    if chromaticities is _SRGB and curve is _srgb_curve:
        return None
    return _profile(chromaticities, curve, is_grey)


def _profile(
    chromaticities: tuple[float, ...], curve: TransferCurve, is_grey: bool
) -> bytes | None:
    # The library takes each colour as x, y and a luminance.
    white, *primaries = [(x, y, 1.0) for x, y in np.reshape(chromaticities, (4, 2)).tolist()]
    light = curve(np.linspace(0, 1, _CURVE_POINTS))
    try:
        made = imagecodecs.cms_profile(
            "gray" if is_grey else "rgb",
            whitepoint=white,
            primaries=None if is_grey else np.ravel(primaries).tolist(),
            transferfunction=np.rint(light * 65535).astype(np.uint16),
        )
    except imagecodecs.CmsError:  # The chromaticities span no colours, and viewers ignore them.
        return None
    profile = bytearray(made)
    profile[_DATE] = _FIXED_DATE
    return bytes(profile)
