"""The files that an input gets, and which of them are up to date."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rgbconv_cli import __version__
from rgbconv_cli.batch.names import Names
from rgbconv_cli.batch.products import Product, list_products
from rgbconv_cli.core.recipe import Recipe
from rgbconv_cli.export.atomic import Opener
from rgbconv_cli.export.stamps import digest_of, has_stamp, stamped
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.settings.output import Output
from rgbconv_cli.settings.request import Request


class Files(NamedTuple):
    """One product's files for one input, by the map's number."""

    product: Product
    paths: dict[int, str]
    openers: dict[int, Opener | None]  # None stands for a file that is up to date and stays.

    @property
    def up_to_date(self) -> list[str]:
        return [path for number, path in self.paths.items() if not self.openers[number]]


class ResultFiles:
    def __init__(self, recipes: Sequence[Recipe], names: Names, request: Request) -> None:
        self.recipes, self.names, self.skips = recipes, names, request.batching.skip_existing
        self._settings = request.reading, replace(names.destination.output, output=None, name=None)
        self._products: dict[tuple[int, str, int], list[Product]] = {}
        self._origins: dict[tuple[int, str, str], bytes] = {}

    def products(self, index: int, output: Output, channels: int | None = None) -> list[Product]:
        """Of one recipe. Only a layer that joins the image's own channels depends on `channels`."""
        recipe = self.recipes[index]
        channels = channels or recipe.network.channels or (1 if recipe.preparation.gray else 3)
        key = index, output.format, channels
        if key not in self._products:
            destination = self.names.destination
            is_one_file = bool(destination.file) and not destination.discards
            self._products[key] = list_products(recipe, channels, output, is_one_file)
        return self._products[key]

    def all_products(self, output: Output) -> list[Product]:
        return [one for index in range(len(self.recipes)) for one in self.products(index, output)]

    def all_paths(self, source: Source) -> list[str]:
        """Every path that may be written for a colour photo."""
        paths: list[str] = []
        for product in self.all_products(self.names.output_for(source)):
            own = self.names.paths(source, product.titles.values())
            paths += dict.fromkeys(own) if product.files == 1 else own
        return paths

    def open(
        self, source: Source, mark: bytes, index: int, channels: int | None = None
    ) -> list[Files]:
        """`mark` is a checksum of whatever else decides the result: the input, above all."""
        output, files = self.names.output_for(source), []
        for product in self.products(index, output, channels):
            listed = self.names.paths(source, product.titles.values())
            paths = dict(zip(product.titles, listed, strict=True))
            origin = self._origin(index, product) + mark
            if product.kind == "sheet":
                origin += ascii(os.path.basename(source.name)).encode()
            openers = {
                number: self._opener(path, output.format, b"%b%d" % (origin, number))
                for number, path in paths.items()
            }
            files.append(Files(product, paths, openers))
        return files

    def _origin(self, index: int, product: Product) -> bytes:
        key = index, product.layer, product.kind
        if key not in self._origins:
            recipe = _what_decides(self.recipes[index], product)
            self._origins[key] = digest_of(__version__, *self._settings, *recipe)
        return self._origins[key]

    def _opener(self, path: str, format: str, origin: bytes) -> Opener | None:
        origin += format.encode()
        if self.skips and has_stamp(os.path.join(self.names.current_folder, path), origin):
            return None
        return partial(stamped, path, format, origin, self.names.current_folder)


def _what_decides(recipe: Recipe, product: Product) -> tuple[object, ...]:
    """Names count only where they are drawn, or seed random weights."""
    how = recipe.preparation, recipe.seed
    if product.kind == "sheet":
        return *how, recipe.name, recipe.asked, recipe.classes, *recipe.layers
    layers = recipe.network.leading_to([product.layer])
    places = {layer.name: str(place) for place, layer in enumerate(layers)}
    nameless = (
        replace(
            layer,
            name=layer.name if layer.untrained else "",
            sources=tuple(places.get(source, source) for source in layer.sources),
        )
        for layer in layers
    )
    return *how, *nameless
