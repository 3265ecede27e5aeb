"""The notes and the warnings above the pictures."""

from rgbconv_cli.pipeline.channel_swap import BothOrders, MapChange
from rgbconv_cli.pipeline.prediction import NO_PREDICTION
from rgbconv_cli.pipeline.recipe import UNTRAINED_NOTE, Recipe
from rgbconv_cli.web.page_run import PageRun
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.state import PageState
from rgbconv_cli.words import format_number


def notes_on(session: Session, page_run: PageRun, state: PageState) -> list[str]:
    """List what the terminal notes about this run."""
    notes = [*page_run.recipe.notes, *page_run.run.notes]
    if session.network:
        # The list of layers is that of `all`, which may stop before the network's end.
        notes += session.network_recipe(state, every_layer=True).notes
        if page_run.step.name == session.network.result:
            notes += session.network_recipe(state, every_layer=False).notes
    if page_run.recipe.untrained:
        notes.append(UNTRAINED_NOTE)
    return list(dict.fromkeys(notes))


def warnings_on(page_run: PageRun) -> list[str]:
    """List the reasons why the result may not be what the model's authors would get."""
    doubt = page_run.recipe.preparation_doubt
    return [doubt] if doubt else []


def doubt_about_prediction(recipe: Recipe) -> str:
    """Say why a prediction cannot be trusted. The text is empty if there is no such reason."""
    if recipe.untrained:
        return NO_PREDICTION
    return "This depends on preprocessing that is not known." if recipe.preparation_doubt else ""


def shown_change(page_run: PageRun, state: PageState, both_orders: BothOrders) -> MapChange:
    """Find how a swap changes the map on the screen, or a picture's most changed channel."""
    if not page_run.has_feature_maps:
        return both_orders.changes[0]
    number = page_run.existing_map(state.map)
    return next(change for change in both_orders.changes if change.index == number)


def effect_of_swap(page_run: PageRun, state: PageState, both_orders: BothOrders) -> str:
    """Say what swapping red and blue does. Of several maps, speak of the one on the screen."""
    shown, largest = shown_change(page_run, state, both_orders), both_orders.changes[0]
    has_several_maps = page_run.has_feature_maps and len(both_orders.changes) > 1
    if not (has_several_maps and largest.max_abs_diff):
        return both_orders.verdict()
    if not shown.max_abs_diff:
        return f"map {shown.index} stays the same, and map {largest.index} changes most"
    amount = format_number(shown.max_abs_diff)
    return f"map {shown.index} changes by up to {amount}, {shown.share:.0%} of its range"
