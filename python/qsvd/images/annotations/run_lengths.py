"""Decodes COCO's run-length encoding: alternating runs of 0 and 1, in column-major order.

pycocotools is not used, because it returns uninitialised memory if the runs are too short.
"""

import numpy as np
from numpy.typing import NDArray

_FIRST_CHARACTER = ord("0")
_DIGIT_BITS = 5
_CONTINUATION_BIT = 1 << _DIGIT_BITS
_MAX_VALUE_BITS = 35


def parse_run_lengths(counts: str | tuple[int, ...], pixel_count: int) -> list[int]:
    """Return the run lengths. Raise ValueError unless they add up to ``pixel_count``."""
    lengths = _decompress_counts(counts) if isinstance(counts, str) else list(counts)
    if min(lengths, default=0) < 0:
        raise ValueError(f"a run length is {min(lengths)}")
    if sum(lengths) != pixel_count:
        raise ValueError(f"the run lengths add up to {sum(lengths):,} pixels, not {pixel_count:,}")
    return lengths


def decode_run_lengths(counts: str | tuple[int, ...], height: int, width: int) -> NDArray[np.bool_]:
    """Return the mask of shape (height, width) that ``counts`` encodes."""
    lengths = parse_run_lengths(counts, height * width)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(width, height).T


def _decompress_counts(text: str) -> list[int]:
    """Decode signed little-endian base-32 integers, with one digit in each character.

    From index 3 on, an integer is the difference from the previous run of the same pixel value.
    """
    lengths: list[int] = []
    value = bit_count = 0
    for character in text:
        code = ord(character) - _FIRST_CHARACTER
        if not 0 <= code < 2 * _CONTINUATION_BIT or bit_count >= _MAX_VALUE_BITS:
            raise ValueError(f"the run lengths have the unexpected character {character!r}")
        value |= (code % _CONTINUATION_BIT) << bit_count
        bit_count += _DIGIT_BITS
        if code < _CONTINUATION_BIT:
            if value >> (bit_count - 1):  # The sign bit of a two's complement integer.
                value -= 1 << bit_count
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = bit_count = 0
    if bit_count:
        raise ValueError("the run lengths end inside an integer")
    return lengths
