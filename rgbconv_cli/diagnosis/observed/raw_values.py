"""Finding the type and the byte order of raw values.

The file's size tells most. The values tell the rest: read in the right type, each one is near its
neighbour, and read in a wrong one they look random.
"""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.observed.dump import Expectation
from rgbconv_cli.diagnosis.observed.precision import are_whole
from rgbconv_cli.engine.maps import LAST_WHOLE_FLOAT32, Array
from rgbconv_cli.errors import InputError
from rgbconv_cli.planning import limits
from rgbconv_cli.spelling import spell

# The bytes of one value. If two types give the same numbers, the earlier one is named.
_TYPE_SIZES = {
    "float32": 4,
    "float16": 2,
    "bfloat16": 2,
    "float64": 8,
    "uint8": 1,
    "int8": 1,
    "int16": 2,
    "uint16": 2,
    "int32": 4,
    "int64": 8,
}
_MANTISSA_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}

# A long file is judged by so many pieces of so many bytes.
_SAMPLED_PIECES = 64
_PIECE_BYTES = 1024
# Integers that are read as floats are mostly tiny, huge or NaN. Real results are not.
_SMALLEST_USUAL_FLOAT = 1e-15
_LARGEST_USUAL_FLOAT = 1e12
_MOST_UNUSUAL_SHARE = 0.02
_NEIGHBOUR_DISTANCES = (1, 3)  # With the channels first, and with three channels last.
_MOST_DOUBLINGS = 4  # A step to 0, or to the other sign, counts as so many.
_BITS_FOR_SIGN_AND_LENGTH = 2  # What it takes to write a difference down, besides its digits.

# Readings are compared by their roughness, in bits for each byte. Random bytes have 8.
_BONUS_FOR_SIZE = 1.5  # If it gives the expected number of values.
# Bytes are seldom usual floats by chance.
_BONUS_FOR_FLOATS = {"float16": 0.3, "bfloat16": 0, "float32": 1, "float64": 1}
_PENALTY_FOR_UNUSUAL_FLOATS = 4
_PENALTY_FOR_BIG_ENDIAN = 0.05  # It only settles a tie.
_MARGIN = 0.6  # The second best reading is tried too, if it is as near as this.
_MOST_READINGS = 3  # Each one takes a search.


class TypedValues(NamedTuple):
    """One way to read a dump's bits."""

    values: Array
    type_name: str  # Such as "int8" or "big-endian float32".


class _RawType(NamedTuple):
    name: str
    is_big_endian: bool

    @property
    def size(self) -> int:
        return _TYPE_SIZES[self.name]

    def __str__(self) -> str:
        return f"big-endian {self.name}" if self.is_big_endian else self.name

    def read(self, data: bytes) -> Array:
        order = ">" if self.is_big_endian else "<"
        if self.name == "bfloat16":  # It is the upper half of a float32.
            return (np.frombuffer(data, f"{order}u2").astype(np.uint32) << 16).view(np.float32)
        stored = np.frombuffer(data, order + np.dtype(self.name).char)
        return stored.astype(self.name, copy=False)


def read_raw_values(data: bytes, expectation: Expectation) -> list[TypedValues]:
    """List the readings that are worth a search, likeliest first.

    >>> data = np.arange(-50, 50, dtype=">i2").tobytes()
    >>> read_raw_values(data, Expectation(shape=(1, 10, 10)))[0].type_name
    'big-endian int16'
    """
    dtype, expected_count = expectation.dtype, expectation.value_count
    if dtype and len(data) % _TYPE_SIZES[dtype]:
        raise InputError(
            f"its {len(data):,} bytes are no whole number of {dtype} values",
            f"Check that the file is complete, or leave out {spell('dtype')}.",
        )
    sample = _sample_of(data)
    raw_types = _distinct([*_possible_types(len(data), dtype)], sample, data)
    fitting = [raw_type for raw_type in raw_types if len(data) == expected_count * raw_type.size]
    # With the channels last, a value's neighbour in its own map is that many values away.
    distances = {*_NEIGHBOUR_DISTANCES, *(expectation.shape or ())[:-2]}
    scores = {raw_type: _score(raw_type, sample, distances) for raw_type in raw_types}
    chosen = _likeliest(scores, fitting, sample)
    for raw_type in chosen:
        limits.check("values in it", len(data) // raw_type.size, limits.HELD_VALUES)
    return [TypedValues(raw_type.read(data), str(raw_type)) for raw_type in chosen]


def _likeliest(
    scores: dict[_RawType, float], fitting: list[_RawType], sample: bytes
) -> list[_RawType]:
    """Choose among the types that give the expected size, and those whose values look best.

    A port may have another padding or stride, so the size alone does not settle it.
    """
    raw_types = list(scores)

    def best_two(group: list[_RawType]) -> list[_RawType]:
        ranked = sorted(group, key=scores.__getitem__)
        return [rival for rival in ranked[:2] if scores[rival] <= scores[ranked[0]] + _MARGIN]

    # The digits of a fraction such as 1/255 repeat, so that its bytes look smooth by themselves.
    wide_floats = [
        raw_type
        for raw_type in raw_types
        if raw_type.name in ("float32", "float64") and _are_usual_floats(raw_type, sample)
    ]
    by_size, by_values = best_two(fitting), best_two(raw_types)
    # Bytes that saturate at -128 and 127 look smoother without their sign, so both are tried.
    by_size += [raw_type for raw_type in fitting if raw_type.size == 1]
    rivals = [*by_size[:1], by_values[0], *best_two(wide_floats)[:1], *by_size, *by_values]
    chosen = list(dict.fromkeys(rivals))[:_MOST_READINGS]
    chosen.sort(key=lambda rival: scores[rival] - _BONUS_FOR_SIZE * (rival in fitting))
    return sorted(chosen, key=lambda rival: not (rival in fitting and rival in wide_floats))


def are_random_bits(values: Array) -> bool:
    """Tell whether values cannot be compressed at all. They are then random in every type."""
    sample = _sample_of(values.tobytes())
    return len(sample) > _PIECE_BYTES and len(zlib.compress(sample)) >= len(sample)


def read_words_of_odd_width(words: Array, bits: int, dtype: str | None) -> list[TypedValues]:
    """Read the words of a register, such as one of 12 bits, without a sign and with one."""
    unsigned = TypedValues(words.astype(np.int64), f"unsigned {bits}-bit integers")
    is_negative = unsigned.values >> (bits - 1)
    signed = TypedValues(unsigned.values - (is_negative << bits), f"signed {bits}-bit integers")
    if dtype and dtype in _MANTISSA_BITS:
        problem = f"its words have {bits} bits, so they are not {dtype}"
        raise InputError(problem, f"Leave out {spell('dtype')}.")
    if dtype:
        return [unsigned if dtype.startswith("u") else signed]
    if not is_negative.any():
        return [unsigned]
    return sorted([unsigned, signed], key=lambda reading: reading.values.std())


def _possible_types(byte_count: int, dtype: str | None) -> Iterator[_RawType]:
    for name in [dtype] if dtype else _TYPE_SIZES:
        if byte_count % _TYPE_SIZES[name] == 0:
            yield _RawType(name, is_big_endian=False)
            if _TYPE_SIZES[name] > 1:
                yield _RawType(name, is_big_endian=True)


def _distinct(raw_types: list[_RawType], sample: bytes, data: bytes) -> list[_RawType]:
    """Leave out each type that gives the same numbers as an earlier one."""
    distinct: list[_RawType] = []
    for raw_type in raw_types:
        is_repeated = any(
            _read_alike(raw_type, earlier, sample) and _read_alike(raw_type, earlier, data)
            for earlier in distinct
        )
        if not is_repeated:
            distinct.append(raw_type)
    return distinct


def _read_alike(first: _RawType, second: _RawType, data: bytes) -> bool:
    with np.errstate(invalid="ignore"):  # Random bits include signalling NaNs.
        return first.size == second.size and np.array_equal(first.read(data), second.read(data))


def _sample_of(data: bytes) -> bytes:
    """Take pieces from all over the data. Each starts where a value of any type starts."""
    pieces = len(data) // _PIECE_BYTES
    if pieces <= _SAMPLED_PIECES:
        return data
    starts = np.linspace(0, pieces - 1, _SAMPLED_PIECES).astype(int) * _PIECE_BYTES
    return b"".join(data[start : start + _PIECE_BYTES] for start in starts)


def _score(raw_type: _RawType, sample: bytes, distances: set[int]) -> float:
    """Say how unlikely it is that the data has this type. Lower is better."""
    with np.errstate(all="ignore"):
        values = raw_type.read(sample).astype(np.float64)
        is_float = raw_type.name in _MANTISSA_BITS
        # Larger floats are whole only because they have no digits left.
        are_counts = are_whole(values) and abs(values).max() < LAST_WHOLE_FLOAT32
        has_fractions = is_float and not are_counts
        mantissa_bits = _MANTISSA_BITS[raw_type.name] if has_fractions else None
        roughness = min(
            _bits_per_difference(values, distance, mantissa_bits) for distance in distances
        )
    score = roughness / raw_type.size + _PENALTY_FOR_BIG_ENDIAN * raw_type.is_big_endian
    if not is_float:
        return score
    if _are_usual_floats(raw_type, sample):
        return score - _BONUS_FOR_FLOATS[raw_type.name]
    return score + _PENALTY_FOR_UNUSUAL_FLOATS


def _bits_per_difference(values: Array, distance: int, mantissa_bits: int | None) -> float:
    """Estimate the bits that it takes to write each value as a step from an earlier one."""
    if len(values) > distance:
        earlier, later = values[:-distance], values[distance:]
    else:
        earlier, later = np.zeros_like(values), values
    steps = np.abs(later - earlier)
    if mantissa_bits:
        # A float's last digit is worth a fixed share of its size.
        doublings = np.nan_to_num(np.abs(np.log2(later / earlier)), nan=np.inf)
        steps = np.where(steps == 0, 0, doublings.clip(max=_MOST_DOUBLINGS)) * 2.0**mantissa_bits
    return float(np.where(steps > 0, np.log2(1 + steps) + _BITS_FOR_SIGN_AND_LENGTH, 0).mean())


def _are_usual_floats(raw_type: _RawType, sample: bytes) -> bool:
    with np.errstate(invalid="ignore"):
        values = raw_type.read(sample).astype(np.float64)
    smallest = _SMALLEST_USUAL_FLOAT
    if raw_type.name == "float16":
        smallest = float(np.finfo(np.float16).smallest_normal)
    sizes = np.abs(values[values != 0])
    is_usual = (sizes >= smallest) & (sizes <= _LARGEST_USUAL_FLOAT)
    return bool(np.count_nonzero(~is_usual) <= _MOST_UNUSUAL_SHARE * sizes.size)
