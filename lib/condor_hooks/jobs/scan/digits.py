"""Reads many plain numbers at once: digits with at most one point, true and false."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .lines import Indices, as_bits, lowest_bit, windows

Numbers = NDArray[np.float64]

_WIDTH = 16  # so that a number with a point has at most 15 digits, which a float holds exactly
_LAST_BYTES = np.tril(np.full((_WIDTH + 1, _WIDTH), 255, np.uint8), -1)[:, ::-1].copy()  # masks, by how many they keep
_POWERS = 10 ** np.arange(_WIDTH + 1, dtype=np.int64)
_ZERO = ord("0")
_TRUE, _FALSE = (
    np.frombuffer(bytes(byte ^ _ZERO for byte in text.rjust(8, b"0")), "<u8")[0] for text in (b"true", b"false")
)


def plain_numbers(text: bytes, starts: Indices, ends: Indices) -> tuple[Numbers, NDArray[np.bool_]]:
    """The numbers, and which of the spans hold one. `text` is padded."""
    data = np.frombuffer(text, np.uint8)
    ends = ends - (data.take(ends - 1) == ord("\r"))
    sizes = ends - starts - (data.take(starts) == ord(" "))
    cells = windows(text, ends - _WIDTH, _WIDTH)  # right-aligned
    cells ^= np.uint8(_ZERO)
    cells &= _LAST_BYTES.take(sizes, axis=0, mode="clip")
    is_plain = (sizes > 0) & (sizes <= _WIDTH)
    last_words = cells.view("<u8")[:, 1]
    is_true, is_false = (last_words == _TRUE) & (sizes == 4), (last_words == _FALSE) & (sizes == 5)
    has_others = as_bits(cells > 9) != 0
    rest = np.flatnonzero(has_others & ~is_true & ~is_false)
    decimals, is_decimal = _decimals(cells[rest], sizes[rest])
    numbers = np.where(has_others, is_true, _integers(cells)).astype(np.float64)
    numbers[rest] = decimals
    is_plain[rest] &= is_decimal
    return numbers, is_plain


def _decimals(cells: NDArray[np.uint8], sizes: Indices) -> tuple[Numbers, NDArray[np.bool_]]:
    is_point = cells == ord(".") ^ _ZERO
    points = as_bits(is_point)
    is_decimal = (as_bits(cells > 9) == points) & (points & -points == points) & (sizes > 1)
    cells *= ~is_point
    digits = _integers(cells)
    scale = _POWERS.take(_WIDTH - 1 - lowest_bit(points), mode="clip")
    fraction = digits % scale
    return ((digits - fraction) // 10 + fraction) / scale, is_decimal  # closes the point's gap


def _integers(digits: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Joins neighbours into numbers of 2, 4 and 8 digits, and then each row's two halves. Overwrites `digits`."""
    for size, factor in ((2, 10), (4, 100), (8, 10_000)):
        pairs = digits.view(f"<u{size}")
        pairs *= pairs.dtype.type((factor << 4 * size) + 1)  # the upper half becomes lower * factor + upper
        pairs >>= pairs.dtype.type(4 * size)
    halves: NDArray[np.int64] = digits.view("<i8")
    return halves[:, 0] * 10**8 + halves[:, 1]
