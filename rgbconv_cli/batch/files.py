"""The files that an input gets, and which of them are up to date."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import IO, NamedTuple

from rgbconv_cli import __version__
from rgbconv_cli.batch.names import Names
from rgbconv_cli.batch.products import Product, list_products
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.read.frames import open_frames
from rgbconv_cli.images.read.sources import Source, checksum_of, opened
from rgbconv_cli.options.output import Output
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.atomic import Opener
from rgbconv_cli.output.stamps import digest_of, has_stamp, stamped
from rgbconv_cli.pipeline.recipe import Recipe


class Files(NamedTuple):
    """One product's files for one input, by the map's number."""

    product: Product
    paths: dict[int, str]
    openers: dict[int, Opener | None]  # None stands for a file that is up to date and stays.

    @property
    def up_to_date(self) -> list[str]:
        return [path for number, path in self.paths.items() if not self.openers[number]]

    def through(self, detour: Callable[[Opener], AbstractContextManager[IO[bytes]]]) -> "Files":
        return self._replace(
            openers={n: opener and partial(detour, opener) for n, opener in self.openers.items()}
        )


class ResultFiles:
    def __init__(self, recipes: Sequence[Recipe], names: Names, request: Request) -> None:
        self.recipes, self.names, self.skips = recipes, names, request.batching.skip_existing
        self._settings = request.reading, replace(names.destination.output, output=None, name=None)
        self._reading = request.reading
        self._frames: dict[str, range] = {}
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
            for frame in self.frames_in_names(source):
                own = self.names.paths(source, product.titles.values(), frame)
                paths += dict.fromkeys(own) if product.files == 1 else own
        return paths

    def frames_in_names(self, source: Source) -> range:
        """The frames that get files of their own; where none does, one that stands for all."""
        if not self.names.tells_frames_apart:
            return range(1)
        if source.name not in self._frames:
            self._frames[source.name] = range(1)
            path = source.path and os.path.join(self.names.current_folder, source.path)
            with (
                suppress(InputError),
                open_frames(Source(path) if path else source, self._reading) as frames,
            ):
                self._frames[source.name] = frames.numbers
        return self._frames[source.name]

    def up_to_date(self, source: Source) -> set[str]:
        """The results that this very input and these settings have made."""
        with suppress(InputError):
            with opened(source) as file:
                mark = checksum_of(file)
            return {
                path
                for index in range(len(self.recipes))
                for frame in self.frames_in_names(source)
                for files in self.open(source, mark, index, None, frame, skips=True)
                for path in files.up_to_date
            }
        return set()

    def open(
        self,
        source: Source,
        mark: bytes,
        index: int,
        channels: int | None,
        frame: int,
        *,
        skips: bool = False,
    ) -> list[Files]:
        """`mark` is a checksum of whatever else decides the result: the input, above all."""
        output, files = self.names.output_for(source), []
        for product in self.products(index, output, channels):
            listed = self.names.paths(source, product.titles.values(), frame)
            paths = dict(zip(product.titles, listed, strict=True))
            origin = self._origin(index, product) + mark
            if self.names.tells_frames_apart:
                origin += b"frame %d;" % frame
            if product.kind == "sheet":
                origin += ascii(os.path.basename(source.name)).encode()
            openers = {
                number: self._opener(
                    path, product.format or output.format, b"%b%d" % (origin, number), skips
                )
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

    def _opener(self, path: str, format: str, origin: bytes, skips: bool) -> Opener | None:
        origin += format.encode()
        if (skips or self.skips) and has_stamp(
            os.path.join(self.names.current_folder, path), origin
        ):
            return None
        return partial(stamped, path, format, origin, self.names.current_folder)


def _what_decides(recipe: Recipe, product: Product) -> tuple[object, ...]:
    """Names count only where they are drawn, or seed random weights."""
    how = recipe.preparation, recipe.seed, *recipe.network.runner.fingerprint()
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
