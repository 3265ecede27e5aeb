"""What results are called."""

import os
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from rgbconv_cli.batch.inputs import absolute, is_within
from rgbconv_cli.core.recipe import Recipe
from rgbconv_cli.errors import UsageError
from rgbconv_cli.export.atomic import LONGEST_NAME, fitted
from rgbconv_cli.export.destination import Destination
from rgbconv_cli.images.read.sources import STDIN, Source
from rgbconv_cli.model import limits
from rgbconv_cli.model.plan import infer_contents


class Product(NamedTuple):
    """The files that one layer of a recipe gives, named by what follows the input's name."""

    layer: str
    kind: Literal["maps", "picture", "array", "sheet"]
    suffixes: tuple[str, ...]


def list_products(recipe: Recipe, channels: int, destination: Destination) -> list[Product]:
    """For an image that enters with so many channels."""
    output = destination.output

    def suffix(layer: str, map_name: str = "") -> str:
        parts = (safe(recipe.name), safe(layer) if recipe.asked else "", map_name)
        return ".".join(["", *filter(None, parts), output.format])

    if output.format == "npy":
        if destination.file and recipe.shows_several:
            raise UsageError("several layers give an array each", "Give -o a folder.")
        return [Product(name, "array", (suffix(name),)) for name in recipe.shown]
    contents = infer_contents(recipe.layers, channels, recipe.preparation.channel_order)
    last = contents[recipe.shown[-1]]
    is_one_picture = not recipe.shows_several and (last.kind == "picture" or last.maps == 1)
    if output.sheet or (destination.file and not is_one_picture):
        if output.depth not in (None, "8"):
            raise UsageError(
                "several maps in one picture file make a sheet, which has 8 bits",
                "Give -o a folder or a .npy file.",
            )
        return [Product(recipe.shown[-1], "sheet", (suffix("+".join(recipe.asked)),))]
    products = []
    for name in recipe.shown:
        content = contents[name]
        if content.kind == "picture":
            products.append(Product(name, "picture", (suffix(name),)))
        elif content.kind == "maps":
            limits.check(f"maps of layer {name}", content.maps, limits.MAPS, "Use fewer.")
            digits = len(str(content.maps - 1))
            names = [
                f"{index:0{digits}}-{safe(content.label(index) or 'map')}"
                if content.maps > 1
                else ""
                for index in range(content.maps)
            ]
            products.append(Product(name, "maps", tuple(suffix(name, one) for one in names)))
    return products


def distinct_suffixes(products: Iterable[Product]) -> list[str]:
    suffixes = [suffix for product in products for suffix in product.suffixes]
    seen: set[str] = set()
    for suffix in suffixes:
        if suffix.casefold() in seen:
            raise UsageError(
                f"two results would both be called IMAGE{suffix}",
                "Give each kernel or layer its own `name`.",
            )
        seen.add(suffix.casefold())
    return suffixes


class Names:
    """The paths of results: the output folder, the input's path below the base, and a suffix."""

    def __init__(self, destination: Destination, base: str = os.curdir) -> None:
        self.destination = destination
        self._mirrors: dict[str, str] = {}
        try:
            self.current_folder = os.getcwd()  # A cluster's workers start somewhere else.
        except FileNotFoundError:
            raise UsageError("the current folder no longer exists", "Change to another.") from None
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

    def paths(self, source: Source, suffixes: Iterable[str]) -> list[str]:
        if file := self.destination.file:
            return [file for _ in suffixes]
        stem = self.stem(source)
        return [_shortened(stem, suffix) for suffix in suffixes]

    def stem(self, source: Source) -> str:
        """The start of the paths of an input's results."""
        folder = self.destination.folder
        assert folder
        if not source.path:
            return os.path.join(folder, "stdin" if source.name == STDIN else source.name)
        parent, name = os.path.split(source.path)
        if parent not in self._mirrors:
            self._mirrors[parent] = self._mirror(parent, folder)
        return self._mirrors[parent] + name

    def _mirror(self, parent: str, folder: str) -> str:
        """Where the results of a folder's files go, with a slash at the end."""
        path = absolute(os.path.join(self.current_folder, parent, "file")).removesuffix("file")
        for base in self._bases:
            if is_within(path, base):
                return os.path.join(folder, path[len(base) :].lstrip(os.sep))
        drive, rest = os.path.splitdrive(path)
        return os.path.join(folder, drive.strip(":\\/"), rest.lstrip(os.sep))


def safe(text: str) -> str:
    """A name or label as part of a file name, on any system.

    >>> safe("../edge: 45°")
    'edge_45'
    """
    return fitted(re.sub(r"[^\w+.-]+|\.{2,}", "_", text).strip("._") or "_", 48)


def _shortened(stem: str, suffix: str) -> str:
    """`stem + suffix`; but where the name would be too long, a checksum replaces part of it."""
    if len(stem) + len(suffix) < LONGEST_NAME // 4:
        return stem + suffix
    folder, name = os.path.split(stem)
    return os.path.join(folder, fitted(name, LONGEST_NAME - len(os.fsencode(suffix))) + suffix)
