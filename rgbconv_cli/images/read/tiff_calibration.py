"""Reading a stack's scale and channels from the descriptions that ImageJ and OME write."""

import os
from collections.abc import Mapping
from math import prod
from typing import IO, Any
from xml.etree import ElementTree

from rgbconv_cli.images.stack import Stack
from rgbconv_cli.planning import limits

_IMAGEJ_NUMBERS = ("spacing", "finterval", "fps", "xorigin", "yorigin", "zorigin")
_IMAGEJ_SETTINGS = ("unit", "yunit", "zunit", "tunit", "mode", "loop", "hyperstack")
_IMAGEJ_UNITS = {2: "inch", 3: "cm"}  # By the ResolutionUnit tag.
_OME_SIZES = ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement")
_OME_CHANNEL_KEYS = ("Name", "Color", "Fluor")
_OME_WAVELENGTHS = ("EmissionWavelength", "ExcitationWavelength")


def imagej_stack(description: Mapping[str, Any], first_page: Any, axes: dict[str, int]) -> Stack:
    """Describe an ImageJ stack. `description` is tifffile's `imagej_metadata`."""
    calibration = {key: description[key] for key in _IMAGEJ_SETTINGS if key in description}
    for key in _IMAGEJ_NUMBERS:
        if isinstance(description.get(key), int | float):
            calibration[key] = description[key]
    resolution = None
    if "XResolution" in first_page.tags and min(first_page.resolution) > 0:
        resolution = first_page.resolution
        if unit := _IMAGEJ_UNITS.get(first_page.resolutionunit):
            calibration.setdefault("unit", unit)
    colour_tables = description.get("LUTs", [])
    if not isinstance(colour_tables, list):  # tifffile gives a single table as it is.
        colour_tables = [colour_tables]
    return Stack("imagej", axes, calibration, tuple(colour_tables), resolution)


class OmeDescription:
    """The XML of an OME-TIFF, without the images that lie in other files."""

    def __init__(self, xml: str, file: IO[bytes]) -> None:
        self._root = ElementTree.fromstring(xml)
        self._leave_out_other_files(os.path.basename(str(getattr(file, "name", ""))))
        all_pixels = self._root.findall("{*}Image/{*}Pixels")
        self._pixels = [pixels for pixels in all_pixels if pixels.findall("{*}TiffData")]
        self.image_count = len(self._pixels)
        for pixels in self._pixels:
            _check_size(pixels)

    def of_this_file(self) -> str:
        """Write the XML for tifffile, which would otherwise open the other files."""
        return ElementTree.tostring(self._root, encoding="unicode")

    def stack(self, series: int, axes: dict[str, int]) -> Stack:
        """Describe one of the file's images."""
        pixels = self._pixels[series]
        channels = []
        for channel in pixels.findall("{*}Channel"):
            names = {key: channel.get(key) for key in _OME_CHANNEL_KEYS if key in channel.attrib}
            channels.append(names | _quantities(channel, _OME_WAVELENGTHS))
        return Stack("ome", axes, _quantities(pixels, _OME_SIZES), tuple(channels))

    def _leave_out_other_files(self, file_name: str) -> None:
        """A TiffData element points to pages. Its UUID element says which file has them."""
        files = {uuid.text: uuid.get("FileName") for uuid in self._root.iterfind(".//{*}UUID")}
        own_uuid = self._root.get("UUID")
        if own_uuid not in files:
            candidates = (uuid for uuid in files if files[uuid] == file_name or len(files) == 1)
            own_uuid = next(candidates, None)
        for pixels in self._root.iterfind("{*}Image/{*}Pixels"):
            kept = []
            for element in pixels:
                uuids = element.findall("{*}UUID")
                if all(uuid.text == own_uuid for uuid in uuids):
                    kept.append(element)
                for uuid in uuids:
                    element.remove(uuid)
            pixels[:] = kept


def _check_size(pixels: ElementTree.Element) -> None:
    """tifffile makes a list of all the planes that are declared, however few the file has."""
    channel = pixels.find("{*}Channel")
    samples = 1 if channel is None else max(int(channel.get("SamplesPerPixel", 1)), 1)
    counts = [prod(int(pixels.get(f"Size{axis}", 1)) for axis in "CZT") // samples]
    for data in pixels.iterfind("{*}TiffData"):
        counts += [int(data.get(key, 0)) for key in ("PlaneCount", "NumPlanes")]
    limits.check("images in a stack", max(counts), limits.FRAMES, "Split the file.")


def _quantities(element: ElementTree.Element, names: tuple[str, ...]) -> dict[str, Any]:
    """Read those of these numbers that the element has, each with its unit."""
    found: dict[str, Any] = {}
    for name in names:
        try:
            found[name] = float(element.attrib[name])
        except (KeyError, ValueError):
            continue
        if unit := element.get(f"{name}Unit"):
            found[f"{name}Unit"] = unit
    return found
