"""Reading a dump that is text: decimal numbers, a C array, or bits in base 2 or 16."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from rgbconv_cli.diagnosis.observed import bit_text
from rgbconv_cli.diagnosis.observed.dump import DECIMAL_TEXT, HOW_TO_SAVE, Dump, Expectation
from rgbconv_cli.diagnosis.observed.precision import are_whole
from rgbconv_cli.diagnosis.observed.raw_values import read_raw_values, read_words_of_odd_width
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.options.output import INTEGER_TYPES
from rgbconv_cli.spelling import spell
from rgbconv_cli.typed_numbers import cleaning, parse_flat_numbers, parse_numbers

_BIT_EXTENSIONS = (".hex", ".mem", ".memh", ".memb", ".vmem")
_BASE_NAMES = {2: "binary text", 16: "hexadecimal text"}
# A text up to this length is read as a matrix is, with its rows. That reader is slower, and the
# width of a larger result shows in its values.
_LONGEST_MATRIX = 100_000
_C_ARRAY = re.compile(r"\]\s*+(?:\w++\s*+)?=\s*+\{([^;=]*+)(?:;|\Z)")
_C_BYTES = re.compile(r"\b(?:uint8_t|unsigned char)\s++(?:\w++\s*+){1,3}\[")
_C_SUFFIX = re.compile(r"(?<=[0-9a-fA-F])[uUlL]++\b")
_C_FLOAT_SUFFIX = re.compile(r"(?<=[\d.])[fF]\b")
_SEPARATORS_TO_SPACES = str.maketrans("{}[],;", "      ", "_")
_MARK_OF_BITS = re.compile("[a-fA-FxX@_]")
_LEADING_ZERO = re.compile(r"(?<![^\s,])0[\de]")
_DECIMAL_COMMAS = re.compile(r"\d,\d++[;\t]-?\d++,\d")
_EMPTY_CELL = re.compile(r"\d[ \t]*+([,;])[ \t]*+\1[ \t,;]*+[-+.\d]|\A,[ \t]*+-?\d")
_NEGATIVE_IN_BRACKETS = re.compile(r"(?<![\w(])\(\d[\d.]*+\)")  # As accountants write it.


def read_text_dump(text: str, file_name: str, expectation: Expectation) -> list[Dump]:
    """List the ways to read a text, likeliest first."""
    if bit_text.is_listing(text):
        data = bit_text.read_listing(text)
        readings = read_raw_values(data, expectation)
        return [Dump.of(values, f"a hex listing of {name}") for values, name in readings]

    code = cleaning.without_comments(text)
    if (initializer := _c_initializer(code)) is not None:
        as_bits = [*_as_bits(initializer, expectation)] if re.search("0[xXbB]", initializer) else []
        return as_bits or _as_c_decimals(code, initializer, expectation.dtype)

    try:
        as_decimals = _as_decimals(text, file_name, expectation)
    except InputError:
        if _MARK_OF_BITS.search(code) and (as_bits := [*_as_bits(code, expectation)]):
            return as_bits
        bit_text.refuse_unknown_bits(code)
        raise
    # Digits alone can be in any base. Decimal numbers are seldom written with a leading zero.
    if file_name.endswith(_BIT_EXTENSIONS) or _LEADING_ZERO.search(code):
        as_bits = [*_as_bits(code, expectation)]
        if as_bits:
            return as_bits if expectation.dtype else as_bits[:2] + as_decimals[:1]
    return _checked_against_type(as_decimals, expectation.dtype)


def _checked_against_type(readings: list[Dump], dtype: str | None) -> list[Dump]:
    """Decimal numbers need no type, but a stated one must be able to hold them."""
    if dtype in INTEGER_TYPES:
        if not _fit_type(readings[0].arrays[""], dtype):
            raise InputError(
                f"it is decimal text, with numbers that are not {dtype}",
                f"Leave out {spell('dtype', dtype)}.",
            )
        return [Dump.of(reading.arrays[""].astype(dtype), reading.form) for reading in readings]
    return readings


def _fit_type(values: Array, integer_type: str) -> bool:
    limits = np.iinfo(integer_type)
    return are_whole(values) and bool(((limits.min <= values) & (values <= limits.max)).all())


def _c_initializer(code: str) -> str | None:
    """Return the numbers of a C array, on the lines where they stand. None if there is none."""
    arrays = _C_ARRAY.finditer(code)
    array = next(arrays, None)
    if not array:
        return None
    if next(arrays, None):
        raise InputError("it holds several C arrays", "Keep only the one with the results.")
    if "}" not in array[1]:
        raise InputError("its C array is never closed", "Check that the file is complete.")
    lines_before = "\n" * code.count("\n", 0, array.start(1))
    return lines_before + _C_SUFFIX.sub("", array[1])


def _as_c_decimals(code: str, initializer: str, dtype: str | None) -> list[Dump]:
    """Read a C array of decimal numbers. If it is declared as bytes, they stay bytes."""
    values = _flat(_C_FLOAT_SUFFIX.sub("", initializer))
    if _C_BYTES.search(code) and _fit_type(values, "uint8"):
        values = values.astype(np.uint8)
    return _checked_against_type([Dump.of(values, "a C array")], dtype)


def _as_bits(code: str, expectation: Expectation) -> Iterator[Dump]:
    """Read words in base 2 if they have only those digits, and else in base 16."""
    code = code.translate(_SEPARATORS_TO_SPACES)
    for base, form in _BASE_NAMES.items():
        if words := bit_text.read_words(code, base):
            if words.fills_a_type:
                readings = read_raw_values(words.as_bytes(), expectation)
                if len(words.numbers) == expectation.value_count:  # Each word is one value.
                    readings.sort(
                        key=lambda reading: reading.values.size != expectation.value_count
                    )
            else:
                readings = read_words_of_odd_width(words.numbers, words.bits, expectation.dtype)
            yield from (Dump.of(values, f"{form} of {name}") for values, name in readings)
            return


def _as_decimals(text: str, file_name: str, expectation: Expectation) -> list[Dump]:
    """Read decimal numbers. The lines may be rows, or a program may have broken them anywhere."""
    if file_name.endswith((".csv", ".tsv")) and (match := _NEGATIVE_IN_BRACKETS.search(text)):
        raise InputError(f"{match[0][:20]} may be a negative number", "Write it with a minus sign.")
    if len(text) <= _LONGEST_MATRIX:
        with suppress(UsageError):
            matrix = parse_numbers(text, file_name).multiplied()
            as_flat = Dump.of(matrix.ravel(), DECIMAL_TEXT)
            if matrix.squeeze().ndim < 2 or matrix.size == expectation.value_count:
                return [as_flat]
            return [Dump.of(matrix, DECIMAL_TEXT), as_flat]
    return [Dump.of(_flat(text), DECIMAL_TEXT)]


def _flat(text: str) -> Array:
    for pattern, problem, fix in [
        (_DECIMAL_COMMAS, "seems to have decimal commas", "Save it with decimal points."),
        (_EMPTY_CELL, "has an empty cell", "Write every value, zeros too."),
    ]:
        if match := pattern.search(text):
            line = text.count("\n", 0, match.end()) + 1
            raise InputError(f"line {line} {problem}", fix)
    try:
        return parse_flat_numbers(text)
    except UsageError as error:  # Its fix is meant for the numbers of a kernel.
        raise InputError(error.problem, HOW_TO_SAVE) from None
