"""Which files a recipe gives."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from rgbconv_cli.errors import UsageError
from rgbconv_cli.options.output import Output
from rgbconv_cli.output.atomic import fitted
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.layers import ALL_LAYERS, Content
from rgbconv_cli.planning.plan import infer_contents
from rgbconv_cli.words import counted


class Title(NamedTuple):
    """What tells one of an input's files from the others."""

    kernel: str  # With the layer, if the user named any.
    number: str = ""  # With `label`: only among several maps.
    label: str = ""
    format: str = ""  # If it is not the one that was asked for.

    def __str__(self) -> str:
        return f"{self.kernel}.{self.number}-{self.label}" if self.number else self.kernel


class Product(NamedTuple):
    layer: str
    kind: Literal["maps", "picture", "array", "sheet"]
    titles: dict[int, Title]  # By the map's number. Under --top, of every map that may be chosen.
    files: int = 1

    @property
    def format(self) -> str:
        return next(iter(self.titles.values())).format


def list_products(
    recipe: Recipe, channels: int, output: Output, is_one_file: bool
) -> list[Product]:
    """For an image that enters with so many channels."""
    contents = infer_contents(recipe.layers, channels, recipe.preparation.channel_order)
    shown = {name: contents[name] for name in recipe.shown}
    _check_choice(shown.values(), output)
    shown = {name: one for name, one in shown.items() if one.kind != "maps" or _files(one, output)}

    def title(layer: str) -> Title:
        return Title(f"{safe(recipe.name)}.{safe(layer)}" if recipe.asked else safe(recipe.name))

    if output.format == "npy":
        if is_one_file and recipe.shows_several:
            raise UsageError("several layers give an array each", "Give -o a folder.")
        return [Product(name, "array", {0: title(name)}) for name in shown]
    last = contents[recipe.shown[-1]]
    is_one_picture = not recipe.shows_several and (
        last.kind == "picture" or _files(last, output) == 1
    )
    if last.kind == "array" and is_one_file and not (output.sheet or recipe.shows_several):
        raise UsageError("the result is neither maps nor a vector", "End -o in .npy.")
    if output.sheet or (is_one_file and not is_one_picture):
        if output.depth not in (None, "8"):
            raise UsageError(
                "several maps in one picture file make a sheet, which has 8 bits",
                "Give -o a folder or a .npy file.",
            )
        return [Product(recipe.shown[-1], "sheet", {0: title("+".join(recipe.asked))})]
    for name in recipe.shown[:-1]:
        if contents[name].kind == "vector" and ALL_LAYERS not in recipe.asked:
            raise UsageError(
                f"--layer {name} is a vector, and only the last layer's is printed",
                "Add --format npy or --sheet.",
            )
    products = []
    for name, content in shown.items():
        if content.kind == "picture":
            products.append(Product(name, "picture", {0: title(name)}))
        elif content.kind == "array" and (
            name in recipe.network.outputs or ALL_LAYERS not in recipe.asked
        ):
            products.append(Product(name, "array", {0: title(name)._replace(format="npy")}))
        elif content.kind == "maps":
            limits.check(f"maps of layer {name}", content.maps, limits.MAPS, "Use fewer.")
            titles = {n: _of_map(title(name), content, n) for n in output.chosen_maps(content.maps)}
            products.append(Product(name, "maps", titles, _files(content, output)))
    return products


def _files(content: Content, output: Output) -> int:
    chosen = len(output.chosen_maps(content.maps))
    return min(chosen, output.top or chosen)


def _of_map(title: Title, content: Content, number: int) -> Title:
    if content.maps == 1:
        return title
    digits = len(str(content.maps - 1))
    return Title(title.kernel, f"{number:0{digits}}", safe(content.label(number) or "map"))


def _check_choice(contents: Collection[Content], output: Output) -> None:
    most = max((content.maps for content in contents if content.kind == "maps"), default=0)
    if not most:
        why = "when the result is a filtered picture or a vector, and not feature maps"
        fix = "Leave it out."
        if any(content.kind == "vector" for content in contents):
            fix = "Choose a layer of maps with --layer. For a whole vector, use --json."
        output.refuse(why, "maps", "top", "overlay", fix=fix)
    elif max(output.maps, default=0) >= most:
        raise UsageError(
            f"--maps: there is no map {max(output.maps)} among {counted(most, 'map')}",
            "They are counted from 0.",
        )


def safe(text: str) -> str:
    """A name or label as part of a file name, on any system.

    >>> safe("../edge: 45°")
    'edge_45'
    """
    return fitted(re.sub(r"[^\w+.-]+|\.{2,}", "_", text).strip("._") or "_", 48)
