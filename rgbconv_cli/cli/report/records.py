"""What `--json` prints. Scripts depend on these keys."""

from typing import TYPE_CHECKING, Any

from rgbconv_cli.model.plan import Plan

if TYPE_CHECKING:
    from rgbconv_cli.batch.job import Result
    from rgbconv_cli.commands.compare import Comparison
    from rgbconv_cli.commands.diagnose.diagnosis import Diagnosis
    from rgbconv_cli.commands.explain import Explanation
    from rgbconv_cli.core.prediction import Guess
    from rgbconv_cli.core.recipe import Recipe

Record = dict[str, Any]


def plan_record(name: str, plan: Plan) -> Record:
    layers = [
        {
            "name": step.name,
            "type": step.type,
            "output_shape": step.output_shape,
            "params": step.params,
            "mult_adds": step.mult_adds,
            "receptive_field": step.receptive_field,
            "padding": step.sweep and step.sweep.sides,
            "untrained": step.untrained,
        }
        for step in plan.steps
    ]
    return {
        "kernel": name,
        "input_shape": plan.input_shape,
        "output_shape": plan.steps[-1].output_shape,
        "total_params": plan.total_params,
        "total_mult_adds": plan.total_mult_adds,
        "layers": layers,
    }


def result_record(result: "Result") -> Record:
    keys = ("input", "kernel", "status", "outputs", "error", "output_shape", "total_params")
    record = {key: getattr(result, key) for key in (*keys, "untrained")}
    if result.values is not None:
        return record | {"values": result.values, "top": list(map(_guess, result.guesses))}
    ranges = [{"min": e.low, "max": e.high, "constant": e.constant} for e in result.ranges]
    return record | {"maps": ranges, "notes": result.notes}


def _guess(guess: "Guess") -> Record:
    return {
        "index": guess.position,
        "label": guess.label,
        "value": guess.value,
        "probability": guess.probability,
    }


def explanation_record(explanation: "Explanation") -> Record:
    keys = (
        "input",
        "filter",
        "at",
        "channels",
        "channel_sums",
        "bias",
        "total",
        "value",
        "outputs",
    )
    arrays = {key: getattr(explanation, key).tolist() for key in ("patch", "weights", "is_padding")}
    return {
        "kernel": explanation.recipe.name,
        **{key: getattr(explanation, key) for key in keys},
        **arrays,
    }


def comparison_record(comparison: "Comparison") -> Record:
    filters = [
        {
            "index": change.position,
            "label": change.label,
            "max_abs_diff": change.max_abs_diff,
            "mean_abs_diff": change.mean_abs_diff,
        }
        for change in comparison.changes
    ]
    return {
        "input": comparison.input,
        "kernel": comparison.recipe.name,
        "max_abs_diff": comparison.max_abs_diff,
        "filters": filters,
        "top": {order: list(map(_guess, guesses)) for order, guesses in comparison.guesses.items()},
        "outputs": comparison.outputs,
    }


def diagnosis_record(diagnosis: "Diagnosis") -> Record:
    fits = [
        fit
        and {
            "flags": diagnosis.arguments(fit),
            "findings": fit.findings,
            "max_abs_diff": fit.largest_error,
        }
        for fit in (diagnosis.nearest, *diagnosis.matches)
    ]
    nearest, *matches = fits
    return {
        "input": diagnosis.input,
        "kernel": diagnosis.kernel,
        "match": bool(matches),
        **((matches and matches[0]) or {"flags": [], "findings": [], "max_abs_diff": None}),
        "alternatives": matches[1:],
        "nearest": nearest,
    }


def kernel_record(recipe: "Recipe", plan: Plan) -> Record:
    record = {"name": recipe.name, "description": recipe.network.description}
    if not recipe.is_kernel:
        return record | plan_record(recipe.name, plan)
    conv = recipe.conv
    assert conv.weights is not None
    return record | {
        "channel_order": recipe.network.preparation.channel_order,
        "shape": conv.weights.shape,
        "total_params": plan.total_params,
        "labels": conv.labels,
        "bias": conv.bias,
        "weights": conv.weights.tolist(),
    }
