"""Text that spells bits: the listings of xxd, hexdump and od, and hexadecimal or binary words."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError
from rgbconv_cli.planning import limits
from rgbconv_cli.typed_numbers.flat import TEXT_PIECE

_BITS_PER_DIGIT = {2: 1, 16: 4}
_WIDEST_WORD = 64  # Bits. A longer word is a run of bytes, as `xxd -p` prints.
_WHOLE_WIDTHS = (8, 16, 32, 64)
_MOST_LISTED_BYTES = limits.DUMP_TEXT_BYTES // 4  # A listing without stars holds about as many.
_NARROWEST_BINARY_WORD = 4  # Shorter words of 0 and 1 are more likely decimal numbers.

_START_OF_LISTING = re.compile(r"\s*0{7,8}:? +\w|\s*0{4,6}: +\w|\s*0{6}( \w\w){2,}\s")
_START_OF_BINARY_LISTING = re.compile(r"\s*0+:( [01]{8}){6}  ")  # Of `xxd -b`.
_LISTING_LINE = re.compile(r"([0-9a-fA-F]{4,16})(:?)(.*)")
_SAVE_THE_BYTES = "Give the binary file itself, or the whole output of xxd or hexdump -C."

_WORDS = {
    16: re.compile(r"(?:\s*+(?:@|0[xX])?+[0-9a-fA-F]++(?!\S))++\s*+"),
    2: re.compile(r"(?:\s*+(?:@[0-9a-fA-F]++|(?:0[bB])?+[01]++)(?!\S))++\s*+"),
}
_PREFIXES = {16: re.compile(r"\b0[xX]"), 2: re.compile(r"(?<![\w@])0[bB]")}
_UNKNOWN_BITS = re.compile(
    r"(?m)^[ \t]*+(?!0[xX][0-9a-fA-F])[0-9a-fA-F]*+[xXzZ][0-9a-fA-FxXzZ]*+\s*?$"
)


class Words(NamedTuple):
    """Unsigned numbers of one width."""

    numbers: Array
    bits: int

    @property
    def fills_a_type(self) -> bool:
        return self.bits in _WHOLE_WIDTHS

    def as_bytes(self) -> bytes:
        """Return the bytes as a little-endian processor holds them."""
        return self.numbers.astype(f"<u{self.bits // 8}").tobytes()


def is_listing(text: str) -> bool:
    """Tell whether the text starts with the offset 0, as the output of xxd or hexdump does."""
    if not _START_OF_LISTING.match(text):
        return False
    offset, first_word = text[:1000].split()[:2]
    return offset.endswith(":") or len(offset) != len(first_word)


def read_listing(text: str) -> bytes:
    r"""Return the bytes that a listing shows. Its offsets must agree with them.

    >>> read_listing("00000000: 4142 43    ABC\n"), read_listing("0000000 4241 0043\n0000003\n")
    (b'ABC', b'ABC')
    """
    data = bytearray()
    row = b""
    is_repeated = False
    base = 16
    is_binary = bool(_START_OF_BINARY_LISTING.match(text))
    for number, line in enumerate(map(str.strip, io.StringIO(text, newline=None)), 1):
        if line in ("", "*"):  # A star stands for copies of the row before.
            is_repeated = is_repeated or line == "*"
            continue
        try:
            offset_text, next_row = _read_row(line, is_binary=is_binary)
            if len(data) == len(row) and _is_octal(offset_text, len(row), is_repeated):
                base = 8
            offset = int(offset_text, base)
        except ValueError:
            problem = f"line {number} is no line of a hex listing"
            raise InputError(problem, _SAVE_THE_BYTES) from None
        if is_repeated and row:
            limits.check("bytes in it", offset, _MOST_LISTED_BYTES, _SAVE_THE_BYTES)
            data += row * ((offset - len(data)) // len(row))
        if not next_row and offset == len(data) - 1:  # hexdump fills up its last word.
            del data[-1]
        if offset != len(data):
            problem = f"line {number} has the offset {offset:,}, but follows {len(data):,} bytes"
            raise InputError(problem, _SAVE_THE_BYTES)
        data += next_row
        row = next_row
        is_repeated = False
    return bytes(data)


def _is_octal(second_offset: str, row_length: int, is_repeated: bool) -> bool:
    """Tell the octal offsets of od. After a star they are not known, and count as hexadecimal."""
    return not is_repeated and row_length >= 8 and second_offset.lstrip("0") == f"{row_length:o}"


def _read_row(line: str, *, is_binary: bool) -> tuple[str, bytes]:
    """Return a line's offset and its bytes, or raise a ValueError."""
    match = _LISTING_LINE.fullmatch(line)
    if not match:
        raise ValueError
    offset, colon, rest = match.groups()
    if colon:  # xxd keeps the bytes in order, and shows them as letters after two spaces.
        groups = rest.strip().partition("  ")[0].split()
        if is_binary:
            return offset, bytes(int(group, 2) for group in groups)
        return offset, bytes.fromhex("".join(groups))
    groups = re.split("[|>]", rest, maxsplit=1)[0].split()
    return offset, b"".join(bytes.fromhex(group)[::-1] for group in groups)


def refuse_unknown_bits(text: str) -> None:
    """Refuse the x and z that a simulator writes for bits without a value."""
    if match := _UNKNOWN_BITS.search(text):
        line = text.count("\n", 0, match.start()) + 1
        raise InputError(
            f"line {line} has bits that the simulation left unknown: {match[0].strip()[:20]}",
            "Check that the design writes every value, and save only the addresses that it uses.",
        )


def read_words(text: str, base: int) -> Words | None:
    """Read words in base 2 or 16, between spaces. None if the text holds anything else.

    >>> words = read_words("@0 0ff f00", 16)
    >>> words.numbers.tolist(), words.bits
    ([255, 3840], 12)
    """
    if not _WORDS[base].fullmatch(text):
        return None
    text, prefixes = _PREFIXES[base].subn("", text)
    lengths = {len(word) for words in _words_by_piece(text) for word in words}
    if not lengths:
        return None
    bits = max(lengths) * _BITS_PER_DIGIT[base]
    if base == 2:
        has_fixed_width = len(lengths) == 1 and bits >= _NARROWEST_BINARY_WORD
        if bits > _WIDEST_WORD or not (prefixes or has_fixed_width):
            return None
    elif bits > _WIDEST_WORD:
        if any(length % 2 for length in lengths):
            return None
        data = b"".join(bytes.fromhex("".join(words)) for words in _words_by_piece(text))
        return Words(np.frombuffer(data, np.uint8), 8)

    numbers = np.concatenate(
        [
            np.array([int(word, base) for word in words], np.uint64)
            for words in _words_by_piece(text)
        ]
    )
    if base == 16 and bits not in _WHOLE_WIDTHS:
        # A register of 18 bits is written with 5 digits, of which the first is at most 3.
        bits = max(int(numbers.max()).bit_length(), bits - 3)
    return Words(numbers, bits if bits < _WIDEST_WORD - 1 else _WIDEST_WORD)


def _words_by_piece(text: str) -> Iterator[list[str]]:
    """Yield the words without Verilog's addresses, which must leave no gap."""
    next_address = None
    for piece in TEXT_PIECE.finditer(text):
        words = []
        for word in piece[0].split():
            if word[0] != "@":
                words.append(word)
                next_address = (next_address or 0) + 1
            elif next_address in (None, int(word[1:], 16)):
                next_address = int(word[1:], 16)
            else:
                raise InputError(
                    f"the address {word[:20]} does not follow the values before it",
                    "Save the memory in order, with no gaps.",
                )
        yield words
