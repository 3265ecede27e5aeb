"""The notes and the warnings above the pictures."""

from rgbconv_cli.pipeline.channel_swap import BothOrders, MapChange
from rgbconv_cli.web.page_run import PageRun
from rgbconv_cli.web.state import PageState
from rgbconv_cli.words import format_number


def notes_on(page_run: PageRun) -> list[str]:
    """List what the terminal notes about this run."""
    notes = [*page_run.recipe.notes, *page_run.run.original.notes]
    if page_run.recipe.untrained:
        notes.append("the weights are untrained: random numbers from a seed")
    return notes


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
