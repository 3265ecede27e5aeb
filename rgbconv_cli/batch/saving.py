"""Writing one run's results to its files."""

import os
from typing import NamedTuple

from rgbconv_cli.batch.files import Files
from rgbconv_cli.drawing.scales import Drawing
from rgbconv_cli.drawing.view import View, Viewer
from rgbconv_cli.options.output import Output
from rgbconv_cli.output.arrays import save_array, save_plain
from rgbconv_cli.output.atomic import Opener
from rgbconv_cli.output.feature_maps import save_maps
from rgbconv_cli.output.pictures import save_picture, save_pixels
from rgbconv_cli.pipeline.run import Run


class Saved(NamedTuple):
    view: View  # With `drawing`: of the last layer.
    drawing: Drawing
    outputs: list[str]


def save_run(
    run: Run, name: str, files: list[Files], output: Output, viewer: Viewer, *, measures: bool
) -> Saved:
    by_layer, sheet, outputs = {some.product.layer: some for some in files}, None, []
    if files and files[0].product.kind == "sheet":
        from rgbconv_cli.drawing.result_tiles import Sheet

        sheet = Sheet(run, os.path.basename(name), output)
    for step, maps in run.results():
        view, drawing = viewer(run, step, maps), Drawing()
        if sheet:
            drawing = sheet.add(view)
        elif own := by_layer.get(step.name):
            numbers = view.numbers if own.product.kind == "maps" else [0]
            openers = [own.openers[number] for number in numbers]
            drawing = _save_layer(run, view, openers, output, measures)
            outputs += [own.paths[number] for number in numbers]
    if sheet:
        outputs.append(files[0].paths[0])
        if opener := files[0].openers[0]:
            save_pixels(sheet.draw(), opener, output, run.original)
    return Saved(view, drawing, outputs)


def _save_layer(
    run: Run, view: View, openers: list[Opener | None], output: Output, measures: bool
) -> Drawing:
    if view.step.content.kind == "array":
        return save_plain(view.maps, openers[0], run.threads)
    if output.format == "npy":
        shape = view.step.output_shape if view.step.content.kind == "vector" else view.maps.shape
        return save_array(view.maps, shape, openers[0], run.threads)
    if view.is_picture:
        return save_picture(run, view, openers[0], output, measures=measures)
    if output.overlay:
        from rgbconv_cli.output.overlays import save_overlays

        return save_overlays(run, view, openers, output)
    return save_maps(run, view, openers, output)
