"""The main job: one image in, its feature maps out.

Batches, animations, the Python API and the page's downloads all call `apply_to_image`.
"""

from typing import NamedTuple

from rgbconv_cli.commands.apply.result import Details, Result
from rgbconv_cli.images.read.frames import Frames
from rgbconv_cli.results.files import ImageFiles, OutputPlan
from rgbconv_cli.results.kinds import layer_result
from rgbconv_cli.results.layer_result import LayerResult, MapSummary

_MOST_LISTED_VALUES = 64  # A result with no more values than this is reported in full.


class ReportNeeds(NamedTuple):
    """What the report is going to show. Each of these costs some extra work."""

    ranges: bool = True
    details: bool = False
    preview: bool = False


def apply_to_image(
    frames: Frames, output_plan: OutputPlan, files: ImageFiles, threads: int, needs: ReportNeeds
) -> Result:
    """Convolve one image, write its files, and say what came out."""
    # 1. Read the pixels. An image that is too large is refused before it is decoded.
    picture = frames.picture(files.frame, output_plan.check_size)

    # 2. Prepare them: resize, crop, order the channels and scale the values.
    run = output_plan.start_run(picture, threads)

    # 3. Convolve. The maps are lazy: each piece is computed when step 4 or 5 reads it.
    for step, maps in run.results():
        # 4. Choose which maps are shown, and which values become black and white.
        preset = output_plan.presets.get(step.name)
        result = layer_result(run, step, maps, output_plan.output, preset)

        # 5. Write them.
        summaries = files.write(result, must_measure=needs.ranges)

    # 6. Report on the last layer.
    return _report(result, summaries, files, needs)


def _report(
    result: LayerResult, summaries: list[MapSummary], files: ImageFiles, needs: ReportNeeds
) -> Result:
    run, recipe = result.run, result.run.recipe
    vector, predictions, preview = result.vector(), None, None
    if vector is not None:
        from rgbconv_cli.pipeline.prediction import top_predictions

        predictions = top_predictions(recipe, result.step.name, vector)
    elif needs.ranges and not summaries:
        summaries = result.measure()
    if needs.preview and vector is None and summaries:
        from rgbconv_cli.results.tiles import preview_tiles

        preview = preview_tiles(result)
    return Result(
        input=files.source.name,
        kernel=recipe.name,
        status="ok",
        outputs=tuple(files.written),
        output_shape=result.step.output_shape,
        total_params=run.plan.known_params,
        untrained=recipe.untrained,
        configs=recipe.network.configs or None,
        maps=summaries if vector is None else None,
        values=None if vector is None else vector.ravel().tolist(),
        top=predictions,
        integers=result.integer_report(),
        notes=run.notes + result.notes(),
        preview=preview or (),
        details=_details(result, has_maps=vector is None and bool(summaries))
        if needs.details
        else None,
    )


def _details(result: LayerResult, *, has_maps: bool) -> Details:
    run, picture = result.run, result.run.original
    channels, height, width = result.maps.shape
    is_tiny = has_maps and channels * height * width <= _MOST_LISTED_VALUES
    wants_bytes = run.recipe.preparation.values == "byte"
    effect_of_swap = ""
    if run.recipe.swaps_channels:
        from rgbconv_cli.pipeline.channel_swap import BothOrders

        effect_of_swap = BothOrders(run.recipe, picture, run.threads).verdict()
    return Details(
        image_shape=picture.shape,
        depth=picture.depth,
        is_matrix=picture.is_matrix,
        is_as_stored=picture.depth == "float" and not (picture.white and wants_bytes),
        plan=run.plan,
        numbers=result.maps.compute(1) if is_tiny and not result.maps.opacity else None,
        effect_of_swap=effect_of_swap,
    )
