"""What a result takes over from its input, beside the pixels."""

import re
from contextlib import suppress

from rgbconv_cli.errors import InputError
from rgbconv_cli.images import exif
from rgbconv_cli.images.metadata import ColourSpace, Metadata, Resolution, stated_resolution
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.write.pictures import Canvas
from rgbconv_cli.planning.placement import Placement
from rgbconv_cli.spelling import spell

# A format's field of whole numbers is used for a resolution if rounding changes it by no more than
# this share. Otherwise EXIF holds it, as a fraction.
_LARGEST_ROUNDING = 0.005
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)
_PROFILE_COLOUR_MODEL = slice(16, 20)  # Where an ICC profile says "RGB " or "GRAY".
_FORMATS_WITHOUT_GREY = ("webp", "gif")
_KEPT_TAGS = exif.DESCRIPTIVE_TAGS | {*exif.RESOLUTION_TAGS, *exif.YCBCR_TAGS}
_PIXEL_WIDTH, _PIXEL_HEIGHT = 0xA002, 0xA003
_LARGEST_SHORT = 65_535


def carried_over(
    picture: Picture, size: tuple[int, int], placement: Placement | None, *, keeps_all: bool
) -> Metadata:
    """Choose the metadata of an upright result of this height and width.

    That is the resolution alone, or with `keeps_all` also EXIF, XMP and IPTC.
    """
    metadata = picture.metadata
    resolution = _on_result(_resolution_of(metadata), picture, placement)
    if not keeps_all:
        return Metadata(resolution=resolution)
    try:
        exif_block = _exif_of_result(picture, size, placement)
    except ValueError as error:
        raise InputError(
            f"its EXIF data is damaged ({error})", f"Leave out {spell('keep_metadata')}."
        ) from None
    return Metadata(exif_block, _xmp_of_result(metadata, resolution), resolution, metadata.iptc)


def with_colour_space_of(photo: Picture, canvas: Canvas, colours: int) -> Canvas:
    """Give a file its photo's colour space, as far as that fits a file of so many colours."""
    profile = photo.profile
    if profile and profile[_PROFILE_COLOUR_MODEL] != (b"GRAY" if colours == 1 else b"RGB "):
        profile = None
    colour_space = photo.metadata.colour_space
    if colour_space == ColourSpace():
        return canvas._replace(profile=profile)

    # Only PNG can name a colour space without a profile, and many viewers do not know its cICP.
    needs_profile = canvas.format != "png" or colour_space.code_points is not None
    if needs_profile and not profile:
        from rgbconv_cli.images.write.icc import profile_for

        is_grey = colours == 1 and canvas.format not in _FORMATS_WITHOUT_GREY
        profile = profile_for(colour_space, is_grey=is_grey)
    metadata = canvas.metadata._replace(colour_space=colour_space)
    return canvas._replace(profile=profile, metadata=metadata)


def rgb_profile(canvas: Canvas) -> bytes | None:
    """Return a canvas's profile if it suits a format that stores even grey as RGB."""
    if canvas.profile and canvas.profile[_PROFILE_COLOUR_MODEL] == b"RGB ":
        return canvas.profile
    return None


def as_whole_numbers(across: float, down: float, largest: int) -> tuple[int, int] | None:
    """Round a resolution for a field of whole numbers. Return None if it does not fit there."""
    for pixels in (across, down):
        if pixels > largest or abs(round(pixels) - pixels) > _LARGEST_ROUNDING * pixels:
            return None
    return round(across), round(down)


def exif_with_resolution(metadata: Metadata) -> bytes | None:
    """Make the EXIF block of a file that has no other place for its resolution."""
    tags = exif.read_block(metadata.exif, exif.ALL_TAGS) if metadata.exif else {}
    if not metadata.resolution or exif.resolution_in(tags):
        return metadata.exif
    tags |= exif.resolution_tags(metadata.resolution)
    return exif.write_block(tags, exif.byte_order_of(metadata.exif or b"")) if tags else None


def _resolution_of(metadata: Metadata) -> Resolution | None:
    if metadata.exif and not metadata.resolution:
        with suppress(ValueError):  # Damaged EXIF matters only to those who want to keep it.
            return exif.resolution_in(exif.read_block(metadata.exif, exif.RESOLUTION_TAGS))
    return metadata.resolution


def _on_result(
    stored: Resolution | None, picture: Picture, placement: Placement | None
) -> Resolution | None:
    """Convert a resolution of the stored pixels. A stride of 2, for example, halves it."""
    if stored is None or placement is None:
        return None
    across, down, unit = stored
    if picture.orientation in _SIDEWAYS_ORIENTATIONS:
        across, down = down, across
    return stated_resolution(across / placement.columns.step, down / placement.rows.step, unit)


def _exif_of_result(
    picture: Picture, size: tuple[int, int], placement: Placement | None
) -> bytes | None:
    """Copy the EXIF tags, and correct those about the orientation, the resolution and the size."""
    block = picture.metadata.exif
    if not block:
        return None
    tags = exif.read_block(block, _KEPT_TAGS)
    tags[exif.ORIENTATION] = exif.Tag(exif.SHORT, (1,))

    old_resolution = exif.resolution_in(tags)
    new_resolution = _on_result(old_resolution, picture, placement)
    if new_resolution != old_resolution:
        for number in exif.RESOLUTION_TAGS:
            tags.pop(number, None)
        tags |= exif.resolution_tags(new_resolution)

    camera_tags = tags.get(exif.CAMERA_LIST)
    if isinstance(camera_tags, dict):
        for number, pixels in zip((_PIXEL_HEIGHT, _PIXEL_WIDTH), size, strict=True):
            old_tag = camera_tags.get(number)
            if isinstance(old_tag, exif.Tag):
                stays_short = old_tag.type == exif.SHORT and pixels <= _LARGEST_SHORT
                camera_tags[number] = exif.Tag(exif.SHORT if stays_short else exif.LONG, (pixels,))
    return exif.write_block(tags, exif.byte_order_of(block))


def _xmp_of_result(metadata: Metadata, resolution: Resolution | None) -> bytes | None:
    """Copy the XMP text, and correct its copies of the orientation and the resolution."""
    if not metadata.xmp:
        return None
    xmp = _with_property(metadata.xmp, "Orientation", "1")
    if resolution is None:
        for name in ("XResolution", "YResolution", "ResolutionUnit"):
            xmp = _with_property(xmp, name, None)
    elif resolution != _resolution_of(metadata):
        for name, pixels in (("XResolution", resolution.across), ("YResolution", resolution.down)):
            numerator, denominator = exif.as_rational(pixels)
            xmp = _with_property(xmp, name, f"{numerator}/{denominator}")
        xmp = _with_property(xmp, "ResolutionUnit", str(exif.UNIT_CODES[resolution.unit]))
    return xmp


def _with_property(xmp: bytes, name: str, value: str | None) -> bytes:
    """Change or remove one of XMP's TIFF properties, which is an attribute or an element."""
    attribute = rf"""tiff:{name}\s*=\s*(["'])[^"'<]*\1"""
    element = rf"<tiff:{name}>[^<]*</tiff:{name}>"
    new_attribute = "" if value is None else f'tiff:{name}="{value}"'
    new_element = "" if value is None else f"<tiff:{name}>{value}</tiff:{name}>"
    xmp = re.sub(attribute.encode(), new_attribute.encode(), xmp)
    return re.sub(element.encode(), new_element.encode(), xmp)
