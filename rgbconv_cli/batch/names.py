"""Where results go, and what they are called."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from rgbconv_cli.batch.inputs import IMAGE_EXTENSIONS, STDIN, absolute, is_within
from rgbconv_cli.core.recipe import Recipe
from rgbconv_cli.errors import UsageError
from rgbconv_cli.export.atomic import LONGEST_NAME, STDOUT, fitted
from rgbconv_cli.model import limits
from rgbconv_cli.model.layers import ALL_LAYERS, Conv
from rgbconv_cli.settings.options import Options, pick, refuse
from rgbconv_cli.settings.output import FORMAT, FORMATS, Output

DEFAULT_FOLDER = "rgbconv-out"


class Product(NamedTuple):
    """The files that one layer of a recipe gives, named by what follows the input's name."""

    layer: str
    kind: Literal["maps", "picture", "array", "sheet"]
    suffixes: tuple[str, ...]


class Destination:
    def __init__(self, options: Options) -> None:
        path: str = options.get("output", DEFAULT_FOLDER)
        extension = os.path.splitext(path)[1].lower()
        self.file = path if path == STDOUT or extension in IMAGE_EXTENSIONS else None
        self.folder = None if self.file else path
        settings = pick(options, Output._fields)
        if self.file:
            refuse(options, ("base",), "when -o names a file")
        if self.file == STDOUT:
            refuse(options, ("skip_existing", "scheduler"), "with -o -")
            if sys.stdout.isatty():
                raise UsageError("-o - would print binary data", "Pipe it on, or use --show.")
        elif self.file:
            settings["format"] = _format_of(path, extension, settings.get("format"))
        self.output = Output(**settings)
        self.output.check()
        try:
            self.current_folder = os.getcwd()  # A cluster's workers start somewhere else.
        except FileNotFoundError:
            raise UsageError("the current folder no longer exists", "Change to another.") from None
        base = options.get("base", os.curdir)
        if not os.path.isdir(base):
            raise UsageError(f"--base {base}: no such folder")
        # A shell's $PWD keeps the links that led to the current folder.
        real = os.path.realpath(base)
        spellings = (base, real, os.path.join(os.environ.get("PWD", ""), base))
        self._bases = [
            path
            for path in dict.fromkeys(map(os.path.abspath, spellings))
            if path == real or os.path.realpath(path) == real
        ]

    def products(self, recipe: Recipe) -> list[Product]:
        format, last = self.output.format, recipe.shown[-1]
        every_layer = recipe.layer_option == ALL_LAYERS

        def suffix(layer: str, map_name: str = "") -> str:
            layer = safe(layer) if recipe.layer_option else ""
            return ".".join(["", *filter(None, (safe(recipe.name), layer, map_name)), format])

        if format == "npy":
            if self.file and every_layer:
                raise UsageError("--layer all gives an array per layer", "Give -o a folder.")
            return [Product(name, "array", (suffix(name),)) for name in recipe.shown]
        origins = {name: recipe.network.yields(name) for name in recipe.shown}
        origin = origins[last]
        one_picture = origin.filters == 1 if isinstance(origin, Conv) else origin == "picture"
        if self.output.sheet or (self.file and (every_layer or not one_picture)):
            if self.output.depth not in (None, "8"):
                raise UsageError(
                    "several maps in one picture file make a sheet, which has 8 bits",
                    "Give -o a folder or a .npy file.",
                )
            return [Product(last, "sheet", (suffix(recipe.layer_option or ""),))]
        products = []
        for name, origin in origins.items():
            if origin == "picture":
                products.append(Product(name, "picture", (suffix(name),)))
            elif isinstance(origin, Conv):
                limits.check(f"maps of layer {name}", origin.filters, limits.MAPS, "Use fewer.")
                digits = len(str(origin.filters - 1))
                names = [
                    f"{index:0{digits}}-{safe(label or 'map')}" if origin.filters > 1 else ""
                    for index, label in enumerate(recipe.labels(name, origin.filters))
                ]
                products.append(Product(name, "maps", tuple(suffix(name, n) for n in names)))
        return products

    def stem(self, source: str) -> str:
        """The start of the paths of an input's results."""
        if self.file:
            return self.file
        assert self.folder
        if source == STDIN:
            return os.path.join(self.folder, "stdin")
        path = absolute(os.path.join(self.current_folder, source))
        for base in self._bases:
            if is_within(path, base):
                return os.path.join(self.folder, path[len(base) :].lstrip(os.sep))
        drive, rest = os.path.splitdrive(path)
        return os.path.join(self.folder, drive.strip(":\\/"), rest.lstrip(os.sep))

    def path(self, stem: str, suffix: str) -> str:
        return self.file or shortened(stem, suffix)

    def check_writable(self) -> None:
        if self.file == STDOUT:
            return
        wanted = self.file or self.folder or ""
        if self.file and os.path.isdir(self.file):
            raise UsageError(f"-o {wanted} is a folder", f"Add a slash: -o {wanted}{os.sep}")
        folder = os.path.dirname(wanted) if self.file else wanted
        while folder and not os.path.lexists(folder) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        # Only trying tells the truth, for root and on network drives.
        probe = os.path.join(folder, f".rgbconv.{os.urandom(4).hex()}.part")
        try:
            open(probe, "xb").close()
            os.unlink(probe)
        except OSError as error:
            raise UsageError(
                f"cannot write to {wanted}: {error.strerror}", "Choose another place with -o."
            ) from None


def _format_of(path: str, extension: str, asked: str | None) -> str:
    try:
        format: str = FORMAT.parse(extension[1:])
    except ValueError:
        raise UsageError(
            f"-o {path}: rgbconv does not write {extension} files here",
            f"Use .{', .'.join(FORMATS)}; or add a slash to make it a folder.",
        ) from None
    if asked not in (None, format):
        raise UsageError(f"-o {path} and --format {asked} disagree", "Leave out --format.")
    return format


def safe(text: str) -> str:
    """A name or label as part of a file name, on any system.

    >>> safe("../edge: 45°")
    'edge_45'
    """
    return fitted(re.sub(r"[^\w+.-]+|\.{2,}", "_", text).strip("._") or "_", 48)


def shortened(stem: str, suffix: str) -> str:
    """`stem + suffix`; but where the name would be too long, a checksum replaces part of it."""
    if len(stem) + len(suffix) < LONGEST_NAME // 4:
        return stem + suffix
    folder, name = os.path.split(stem)
    return os.path.join(folder, fitted(name, LONGEST_NAME - len(os.fsencode(suffix))) + suffix)


def protect(output: str, inputs: Iterable[str]) -> None:
    """Refuse to write one file over any of `inputs`."""
    if output != STDOUT and os.path.exists(output):
        for path in inputs:
            if path != STDIN and os.path.exists(path) and os.path.samefile(path, output):
                raise UsageError(
                    f"-o {output} would overwrite the input {path}", "Choose another name."
                )
            if path == STDIN and os.path.samestat(os.fstat(0), os.stat(output)):
                raise UsageError(f"-o {output} would overwrite the input", "Choose another name.")


def all_suffixes(products: Sequence[Sequence[Product]]) -> list[str]:
    suffixes = [suffix for some in products for product in some for suffix in product.suffixes]
    seen: set[str] = set()
    for suffix in suffixes:
        if suffix.casefold() in seen:
            raise UsageError(
                f"two results would both be called IMAGE{suffix}",
                "Give each kernel or layer its own `name`.",
            )
        seen.add(suffix.casefold())
    return suffixes
