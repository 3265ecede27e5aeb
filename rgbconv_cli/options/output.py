"""What is to be written, and what each format can hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from rgbconv_cli.errors import UsageError
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Settings, option, switch
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_shape


class Format(NamedTuple):
    """What a file format can hold."""

    depths: tuple[str, ...]
    longest_side: int = 2**31 - 1
    has_alpha: bool = True
    has_quality: bool = False
    has_metadata: bool = True
    has_frames: bool = True
    has_bands: bool = False  # Any number of channels.
    is_array: bool = False  # It holds all maps of a layer with their values, and is not drawn.
    is_text: bool = False


_ARRAY = Format(("float",), has_alpha=False, has_metadata=False, has_bands=True, is_array=True)
_TEXT = _ARRAY._replace(is_text=True)

FORMATS = {
    "png": Format(("8", "16")),
    "jpg": Format(("8",), 65_500, has_alpha=False, has_quality=True, has_frames=False),
    "webp": Format(("8",), 16_383, has_quality=True),
    "gif": Format(("8",), 65_535, has_metadata=False),
    "tiff": Format(("8", "16", "float"), has_bands=True),
    "npy": _ARRAY,
    "csv": _TEXT,
    "txt": _TEXT,
    "md": _TEXT,
    "tex": _TEXT,
    "bin": _ARRAY,
    "hex": _TEXT,
    "h": _TEXT._replace(has_frames=False),
}
# The formats that a program in C or a test bench reads.
TEST_VECTOR_FORMATS = ("bin", "hex", "h")
INTEGER_TYPES = ("int8", "uint8", "int16", "uint16", "int32", "int64")
_READ_ONLY_TYPES = ("float16", "bfloat16")  # diagnose reads these, and nothing writes them.
FORMAT = kinds.choice(*FORMATS, jpeg="jpg", jfif="jpg", jpe="jpg", apng="png", tif="tiff")

# Each colour map, with its collection in the cmap library.
COLORMAPS = {
    "gray": "",
    **dict.fromkeys(["viridis", "magma", "inferno", "plasma"], "bids"),
    **dict.fromkeys(["coolwarm", "bwr", "seismic", "twilight"], "matplotlib"),
    **dict.fromkeys(["rdbu", "rdylbu", "piyg", "prgn", "puor", "brbg", "spectral"], "colorbrewer"),
    **dict.fromkeys(["greys", "reds", "greens", "blues"], "colorbrewer"),
    **dict.fromkeys(["hot", "cool", "bone", "copper", "jet", "hsv"], "matlab"),
    "cividis": "cividis",
    "turbo": "google",
}
# "rgb" is no table of colours. It takes three maps as the red, green and blue of one picture.
COLORMAP = kinds.choice(
    *COLORMAPS, *(f"{name}_r" for name in COLORMAPS), "rgb", grey="gray"
)._replace(expected=f"rgb, or one of {', '.join(COLORMAPS)}; _r after a name reverses it")

# The name of a rule, a percentage such as "2%", or the two values that become black and white.
Range = str | tuple[float, float]
_RANGES = kinds.choice("auto", "minmax", "shared", "symmetric", "batch")


def _range(value: object) -> Range:
    if isinstance(value, str) and value.strip().endswith("%"):
        percent = kinds.number(value.strip()[:-1])
        if not 0 <= percent < 50:
            raise ValueError
        return f"{percent}%"
    ends = value.split(":") if isinstance(value, str) else value
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        return str(_RANGES.parse(value))
    low, high = map(kinds.number, ends)
    if not high - low > 1e-30:
        raise ValueError
    return low, high


RANGE: Kind[Range] = Kind(
    _range,
    "auto, minmax, shared, symmetric, batch, a share under 50% such as 2%, or LO:HI with LO < HI",
    {},
    _RANGES.choices,
)


def _maps(value: object) -> tuple[int, ...]:
    numbers: dict[int, None] = {}
    for item in kinds.items(value):
        ends = [kinds.INDEX.parse(end) for end in str(item).split("-")]
        if len(ends) > 2 or not ends[0] <= ends[-1] < limits.MAPS:
            raise ValueError
        numbers |= dict.fromkeys(range(ends[0], ends[-1] + 1))
    if not numbers:
        raise ValueError
    return tuple(numbers)


def _quality(value: object) -> int:
    if (quality := kinds.COUNT.parse(value)) > 100:
        raise ValueError
    return quality


_MAPS = Kind(_maps, f"map numbers from 0 to {limits.MAPS - 1:,}, such as 3,7,10-12", {})
_QUALITY = Kind(_quality, "a whole number from 1 to 100", {})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Output(Settings):
    """What is written, where, and how it is drawn."""

    output: str | None = option(
        kinds.PATH,
        None,
        "A file, a folder, or - for stdout. Default: rgbconv-out/. A matrix's result is printed.",
        "PATH",
        short="-o",
    )
    format: str = option(
        FORMAT,
        "png",
        "Write pictures as png (default), jpg, webp, gif or tiff. Write values as npy, csv, txt, "
        "md, tex, bin, hex or h.",
        "KIND",
    )
    # Without a depth, a map gets 8 bits and a filtered picture keeps the depth of its input.
    depth: str | None = option(
        kinds.choice("8", "16", "float"),
        None,
        "The bits for each value of a picture: 8, 16 or float (only in TIFF).",
        "BITS",
    )
    dtype: str = option(
        kinds.choice("float32", "float64", *INTEGER_TYPES, *_READ_ONLY_TYPES),
        "float32",
        "The type of an array's values: float32 (default), float64, int8, uint8, int16, uint16, "
        "int32 or int64.",
        "TYPE",
    )
    round: str = option(
        kinds.choice("even", "half-up", "half-away", "floor", "trunc"),
        "even",
        "How values are rounded to integers: even (default), half-up, half-away, floor or trunc.",
        "HOW",
    )
    overflow: str = option(
        kinds.choice("saturate", "wrap"),
        "saturate",
        "What happens to a value that does not fit the integer type: saturate (default) or wrap.",
        "HOW",
    )
    output_layout: str = option(
        kinds.choice("chw", "hwc"),
        "chw",
        "The order of a written array's axes: chw (default) or hwc.",
        "AXES",
    )
    colormap: str = option(
        COLORMAP,
        "gray",
        "The colours of a map, such as gray, coolwarm or viridis. rgb draws three maps as one "
        "colour picture.",
        "NAME",
    )
    range: Range = option(
        RANGE,
        cast(Range, "auto"),
        "Which values get the first and the last colour: auto, minmax, shared, symmetric, batch, "
        "a percentage such as 2%, or LO:HI.",
        "RANGE",
    )
    sheet: bool = switch(
        "Draw all maps in one labelled picture. With several -k and -o FILE, it compares them."
    )
    maps: tuple[int, ...] = option(
        _MAPS, (), "Write only these maps, counted from 0: 3,7,10-12.", "LIST", repeats="never"
    )
    top: int | None = option(kinds.COUNT, None, "Write only the N strongest maps.", "N")
    overlay: bool = switch("Draw each map in colour over the photo.")
    name: str | None = option(
        kinds.PATH,
        None,
        "A template for the results' paths. It can hold {dir} {name} {stem} {kernel} {index} "
        "{label} {frame} {ext}.",
        "TEMPLATE",
    )
    quality: int | None = option(
        _QUALITY, None, "The quality of JPEG (default: 95) or of lossy WebP, from 1 to 100.", "N"
    )
    keep_metadata: bool = switch(
        "Copy the EXIF and XMP data to the result. This includes the GPS position."
    )
    overwrite: bool = switch("Replace files that rgbconv did not make, but never an input.")

    @property
    def is_array(self) -> bool:
        """Whether the format holds the values themselves, as npy and csv do, and no picture."""
        return FORMATS[self.format].is_array

    @property
    def is_text(self) -> bool:
        """Whether the format can be printed on a terminal."""
        return FORMATS[self.format].is_text

    @property
    def percent(self) -> float | None:
        """The percentage of the values that the range leaves out at each end, if it is such."""
        if isinstance(self.range, str) and self.range.endswith("%"):
            return float(self.range.removesuffix("%"))
        return None

    @property
    def is_integer(self) -> bool:
        return self.dtype in INTEGER_TYPES

    @property
    def is_typed(self) -> bool:
        """True if the values need more than being written as float32 maps."""
        is_usual = self.dtype == "float32" and self.output_layout == "chw"
        return not is_usual or self.format in TEST_VECTOR_FORMATS

    def check_rounding(self) -> None:
        """Refuse a type that is never written, and the options for integers if it is none."""
        if self.dtype in _READ_ONLY_TYPES:
            problem = f"rgbconv does not write {self.dtype}"
            raise UsageError(problem, f"Use another type, such as {spell('dtype', 'float32')}.")
        if not self.is_integer:
            fix = f"Add one, such as {spell('dtype', 'int16')}."
            self.refuse("without an integer type", "round", "overflow", fix=fix)

    def check_type(self, *, is_previewed: bool) -> None:
        """Refuse a type or a layout that the format, or the other options, have no use for."""
        self.check_rounding()
        if not self.is_array:
            fix = f"Write an array, as with {spell('output', 'result.npy')}."
            self.refuse(f"with a picture in {self.format}", "dtype", "output_layout", fix=fix)
        if self.format == "h":
            if not self.is_integer:
                raise UsageError(
                    "a C header holds an exact test case, so it needs an integer type",
                    f"Add one, such as {spell('dtype', 'int32')}.",
                )
            self.refuse("with a C header, which holds every filter", "maps", "top")
        if self.is_typed:
            self.refuse(f"with values in {self.dtype}", "depth")
            if is_previewed:
                raise UsageError(
                    f"{spell('show', True)} cannot preview values of this type or layout",
                    "Leave it out.",
                )

    def chosen_maps(self, count: int) -> Sequence[int]:
        """List the maps that are asked for, of a layer that has `count` maps."""
        return [number for number in self.maps if number < count] if self.maps else range(count)

    def check(self, *, is_previewed: bool = False) -> None:
        """Refuse what cannot work for any image."""
        depths = FORMATS[self.format].depths
        if self.depth and self.depth not in depths:
            able = [name for name, format in FORMATS.items() if self.depth in format.depths]
            raise UsageError(
                f"{self.format} cannot hold {spell('depth', self.depth)}",
                f"Use {' or '.join(spell('depth', depth) for depth in depths)}, "
                f"or {' or '.join(spell('format', name) for name in able)}.",
            )
        is_coloured = self.colormap != "gray"
        if self.colormap == "rgb" and not self.is_array:  # Its picture can have any depth.
            is_coloured = False
        if self.is_array or self.depth == "float":
            is_drawn = (is_coloured or self.range != "auto") and not is_previewed
            if self.sheet or self.overlay or is_drawn:
                raise UsageError(
                    f"floats are written as computed, so {spell('sheet')}, {spell('overlay')}, "
                    f"{spell('colormap')} and {spell('range')} cannot be used",
                    "Leave them out, or write an 8-bit picture.",
                )
        elif self.depth == "16" and (is_coloured or self.sheet or self.overlay):
            raise UsageError(
                "sheets, overlays and colour maps can only be written with 8 bits",
                f"Leave out {spell('depth', 16)}.",
            )

    def check_size(self, size: Shape) -> None:
        """Refuse a picture that is too large for the format."""
        longest = FORMATS[self.format].longest_side
        if max(size) > longest:
            raise UsageError(
                f"{self.format} holds at most {longest:,} pixels a side, but the result is "
                + format_shape(size),
                f"Use {spell('format', 'png')} or {spell('format', 'tiff')}.",
            )

    def depth_for(self, own_depth: str) -> str:
        """Choose the depth of a file for a result that would by itself have `own_depth`."""
        depths = FORMATS[self.format].depths
        if own_depth == "float" and self.range != "auto":
            own_depth = "16"  # Floats are written as computed, which would ignore the range.
        wanted = "8" if self.colormap != "gray" else self.depth or own_depth
        return wanted if wanted in depths else depths[-1]
