"""Arithmetic in the notation of a textbook, such as `0×0 + 1×1 + 3×2 + 4×(-3) = -5`."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from math import floor, isfinite, log10
from typing import NamedTuple

import numpy as np

from rgbconv_cli.commands.explain.filter import FilterSum
from rgbconv_cli.commands.explain.steps import LaterStep
from rgbconv_cli.engine.exact_sums import common_denominator
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.records.equation import Equation
from rgbconv_cli.words import format_number

_MOST_TERMS = 81  # A 9×9 window. Of a longer list, only the first terms and the last are written.
_FIRST_TERMS = 4
_LARGEST_WHOLE = 1e15  # Float64 holds every whole number up to here.
_EXACT_DIGITS = 7  # Float32 holds about this many.
_MOST_DECIMALS = 4
_FLOAT32_ERROR = 2e-7
# The usual factors reach 1/256 and 1/273. Any weight is near some fraction with more digits.
_LARGEST_DENOMINATOR = 1024


def written(value: float) -> str:
    """Write a whole number or a short decimal as it is, and round any other number.

    >>> [written(value) for value in (12345678.0, 0.5, np.float32(0.1), 1 / 3, 1e5 / 3)]
    ['12345678', '0.5', '0.1', '0.3333', '33333.33']
    """
    value = float(value)
    size = abs(value)
    if size < _LARGEST_WHOLE and value.is_integer():
        return str(int(value))
    if not 10**-_MOST_DECIMALS <= size < _LARGEST_WHOLE:
        return format_number(value)
    whole_digits = len(str(int(size)))
    decimals = min(max(_EXACT_DIGITS - whole_digits, 1), _MOST_DECIMALS)
    text = f"{value:.{decimals}f}"
    is_exact = abs(float(text) - value) <= _FLOAT32_ERROR * size
    return text.rstrip("0").removesuffix(".") if is_exact else text


def _operand(value: float) -> str:
    """Write a number that follows a sign. A negative one gets brackets."""
    return _bracketed(written(value))


def _bracketed(terms: str) -> str:
    """Put brackets around a sum or a negative number."""
    return f"({terms})" if " " in terms or terms.startswith("-") else terms


def _listed(count: int, term: Callable[[int], str], separator: str) -> str:
    """Join the terms 0 to `count` - 1, and leave out the middle of a long list."""
    if count <= _MOST_TERMS:
        return separator.join(map(term, range(count)))
    return separator.join([*map(term, range(_FIRST_TERMS)), "…", term(count - 1)])


def _sum_of(values: Sequence[float]) -> str:
    """Write a sum, with a minus in place of a plus before each negative term."""
    return _listed(len(values), lambda index: written(values[index]), " + ").replace("+ -", "- ")


def _equal(*sides: str) -> str:
    """Join the sides of an equation. Nothing is said to equal itself."""
    return " = ".join(dict.fromkeys(sides))


def _without_noise(value: float, terms: Array) -> float:
    """Round a sum to the digits that float32 terms can give, so that 0.1 + 0.2 - 0.3 is 0."""
    size = float(np.abs(terms).sum())
    if not isfinite(size) or not isfinite(value) or float(value).is_integer() or not size:
        return value
    return round(value, _EXACT_DIGITS - 1 - floor(log10(size)))


def common_factor(weights: Array) -> Fraction:
    """Find the factor that a textbook would write before a kernel of whole numbers, or else 1.

    Weights that read well as decimals, such as 0.299 or 1.5, stay as they are.

    >>> [str(common_factor(np.float32(row))) for row in ([0.25, 0.5], [0.2, 0.2], [0.2, 0.7])]
    ['1/4', '1/5', '1']
    """
    if weights.size == 1:
        return Fraction(1)
    denominator = common_denominator(weights)
    if not denominator or denominator > _LARGEST_DENOMINATOR:
        return Fraction(1)
    is_decimal = denominator == 2 or (denominator % 5 == 0 and 10_000 % denominator == 0)
    largest_numerator = round(float(np.abs(weights).max()) * denominator)
    if is_decimal and largest_numerator > 1:
        return Fraction(1)
    return Fraction(1, denominator)


class ChannelProducts(NamedTuple):
    """One channel's part of a filter's sum, before the kernel's factor."""

    name: str
    patch: Array
    weights: Array
    products: Array
    sum: float

    def formula(self) -> str:
        """Write each value of the patch times its weight, row by row."""
        values, weights = self.patch.ravel(), self.weights.ravel()

        def product(index: int) -> str:
            return f"{_operand(values[index])}×{_operand(weights[index])}"

        # In a transposed convolution, there are outputs that no input reaches.
        return _listed(len(values), product, " + ") or "0"


class FilterArithmetic:
    """A filter's sum as a student works it out: the products, the factor, and then the bias."""

    def __init__(self, filter_sum: FilterSum) -> None:
        self.filter_sum = filter_sum
        self.factor = common_factor(filter_sum.kernel)
        weights = filter_sum.weights
        self.kernel = filter_sum.kernel
        if self.factor != 1:
            weights = np.rint(weights * self.factor.denominator)
            self.kernel = np.rint(self.kernel * self.factor.denominator)
        with np.errstate(all="ignore"):  # The input may hold NaN or infinity.
            products = filter_sum.patch * weights
            sums = [_without_noise(float(channel.sum()), channel) for channel in products]
            self.sum = _without_noise(sum(sums), products)
        self.channels = [
            ChannelProducts(
                name=filter_sum.channels[index],
                patch=filter_sum.patch[index],
                weights=weights[index],
                products=products[index],
                sum=sums[index],
            )
            for index in filter_sum.shown_channels
        ]
        self.other_sums: list[float] = np.delete(sums, filter_sum.shown_channels).tolist()
        # One for each shown channel, and then one for all the others.
        self.term_sums = [channel.sum for channel in self.channels]
        if self.other_sums:
            self.term_sums.append(sum(self.other_sums))
        self.scaled = self.sum / self.factor.denominator
        self.total = self.scaled
        if filter_sum.bias:
            terms = np.array([self.scaled, filter_sum.bias])
            self.total = _without_noise(self.scaled + filter_sum.bias, terms)

    @property
    def value(self) -> float:
        return self.filter_sum.activated if self.filter_sum.conv.activation else self.total

    def equations(self) -> list[Equation]:
        """Write an equation for each step of the work."""
        filter_sum = self.filter_sum
        equations = [
            Equation(channel.name, _equal(channel.formula(), written(channel.sum)))
            for channel in self.channels
        ]
        sums = self.term_sums
        if self.other_sums:
            others = _equal(_sum_of(self.other_sums), written(sums[-1]))
            equations.append(Equation(filter_sum.terms()[-1].name, others))
        if len(sums) > 1:
            equations.append(Equation("Channels", f"{_sum_of(sums)} = {written(self.sum)}"))
        else:
            equations = [equations[0]._replace(label="Products")]
        if self.factor != 1:
            scaling = f"{self.factor} × {_operand(self.sum)} = {written(self.scaled)}"
            equations.append(Equation("Factor", scaling))
        if filter_sum.bias:
            shift = f"{_sum_of([self.scaled, filter_sum.bias])} = {written(self.total)}"
            equations.append(Equation("Bias", shift))
        if len(equations) == 1 and not filter_sum.conv.activation:
            return [equations[0]._replace(label="Value")]
        return [*equations, Equation("Value", self._value_formula())]

    def _value_formula(self) -> str:
        if activation := self.filter_sum.conv.activation:
            return _activation_formula(str(activation), self.total, self.value)
        return written(self.value)

    def formula(self) -> str:
        """Write all of the work as one equation, with each channel's products in brackets."""
        products = [channel.formula() for channel in self.channels]
        sums = self.term_sums
        if self.other_sums:
            products.append(written(sums[-1]))
        if len(products) > 1:
            products = list(map(_bracketed, products))
        sides = [self._around(" + ".join(products)), self._around(_sum_of(sums))]
        if activation := self.filter_sum.conv.activation:
            sides = [_call(str(activation), side) for side in (*sides, written(self.total))]
        return _equal(*sides, written(self.value))

    def _around(self, terms: str) -> str:
        """Write the factor before a sum, and the bias after it."""
        if self.factor != 1:
            terms = f"{self.factor} × {_bracketed(terms)}"
        if bias := self.filter_sum.bias:
            terms += f" + {written(bias)}".replace("+ -", "- ")
        return terms


def step_formula(step: LaterStep) -> str:
    """Write how a pool, a magnitude or an activation computes its value."""
    inputs = step.inputs
    count = len(inputs)
    value = written(step.value)
    arguments = _listed(count, lambda index: written(inputs[index]), ", ")
    if step.function == "max":
        return f"max({arguments}) = {value}"
    if step.function == "mean":
        terms = _listed(count, lambda index: _operand(inputs[index]), " + ")
        total = _without_noise(sum(inputs), step.window)
        return f"({terms}) / {count} = {written(total)} / {count} = {value}"
    if step.function == "magnitude":
        squares = _listed(count, lambda index: f"{_operand(inputs[index])}²", " + ")
        return f"magnitude({arguments}) = √({squares}) = {value}"
    return _activation_formula(step.function, inputs[0], step.value)


def _activation_formula(activation: str, argument: float, value: float) -> str:
    sides = [_call(activation, written(argument))]
    if activation == "relu":
        sides.append(f"max(0, {written(argument)})")
    return _equal(*sides, written(value))


def _call(activation: str, argument: str) -> str:
    """Write an activation as a function.

    >>> _call("clip:0:6", "7")
    'clip(7, 0, 6)'
    """
    name, *settings = activation.split(":")
    return f"{name}({', '.join([argument, *settings])})"
