"""What a file says about its picture, beside the pixels."""

from typing import Literal, NamedTuple

LengthUnit = Literal["inch", "cm"]

_CENTIMETRES: dict[LengthUnit, float] = {"inch": 2.54, "cm": 1}
_FINEST = 2**32 - 1  # Pixels in a unit. No format can hold more, or less than its inverse.


class Resolution(NamedTuple):
    """How many pixels there are in one unit of length."""

    across: float
    down: float
    unit: LengthUnit = "inch"

    def per(self, unit: LengthUnit) -> "Resolution":
        """Convert to another unit.

        >>> Resolution(100, 50, "cm").per("inch")
        Resolution(across=254.0, down=127.0, unit='inch')
        """
        factor = _CENTIMETRES[unit] / _CENTIMETRES[self.unit]
        return Resolution(self.across * factor, self.down * factor, unit)


def stated_resolution(across: float, down: float, unit: LengthUnit | None) -> Resolution | None:
    """Make a resolution of these numbers. Files write zeros, or no unit, if they have none."""
    if unit and all(1 / _FINEST <= pixels <= _FINEST for pixels in (across, down)):
        return Resolution(across, down, unit)
    return None


class CodePoints(NamedTuple):
    """A colour space by the numbers of ITU-T H.273, as in PNG's cICP and HEIF's nclx."""

    primaries: int
    transfer: int
    is_full_range: bool = True


class ColourSpace(NamedTuple):
    """What a file says about its colours without an ICC profile. Earlier fields overrule later."""

    code_points: CodePoints | None = None
    srgb_intent: int | None = None  # The picture is sRGB, and this is its rendering intent.
    gamma: float | None = None  # A stored value is the light to this power, such as 0.45455.
    chromaticities: tuple[float, ...] | None = None  # The x and y of white, red, green and blue.


class Metadata(NamedTuple):
    """Everything that a result may take over from its input, except for the ICC profile."""

    exif: bytes | None = None  # From the byte order on, without JPEG's "Exif" in front.
    xmp: bytes | None = None
    resolution: Resolution | None = None  # Of the pixels as they are stored, before any turn.
    iptc: bytes | None = None  # Captions, keywords and credits, as IPTC's own records.
    colour_space: ColourSpace = ColourSpace()
