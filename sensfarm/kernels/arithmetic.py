"""Small pieces of arithmetic that several kernels need."""

import math

import numpy as np

from sensfarm.arrays import Floats
from sensfarm.kernels.compiler import inlined, kernel
from sensfarm.kernels.lanes import WIDTH, Lanes, exponent, fma, full, load, mantissa, store, where

_ROOT_TWO, _LOG_TWO = math.sqrt(2), math.log(2)
_SERIES = tuple(2 / odd for odd in range(19, 1, -2))


@inlined
def log_gap(excess: Lanes, ratio: Lanes) -> Lanes:
    """excess - ln(ratio), where ratio = 1 + excess > 0. Never negative, and accurate however small the excess.

    Both are passed because each holds digits that the other has lost. With s = f/(2 + f),
    ln(1 + f) = 2s + 2s³/3 + 2s⁵/5 + ..., and f - 2s = sf, so the leading terms cancel on paper.
    """
    power, fraction = exponent(ratio), mantissa(ratio)
    large = fraction > _ROOT_TWO
    power = where(large, power + 1.0, power)
    near_one = power == 0.0
    f = where(near_one, excess, where(large, 0.5 * fraction, fraction) - 1.0)
    s = f / (2.0 + f)
    square, series = s * s, full(2 / 21)
    for coefficient in _SERIES:
        series = fma(series, square, coefficient)
    return s * (f - square * series) + (excess - fma(power, _LOG_TWO, f))


@kernel
def _multiply(left: Floats, right: Floats, out: Floats) -> None:
    for start in range(0, right.shape[1], WIDTH):
        for i in range(left.shape[0]):
            total = full(0.0)
            for k in range(left.shape[1]):
                total = fma(left[i, k], load(right, (k, start)), total)
            store(out, (i, start), total)


def ordered_product(left: Floats, right: Floats) -> Floats:
    """left @ right, summed in one fixed order. BLAS picks its order by shape, so bits would vary with block size."""
    out = np.empty((left.shape[0], right.shape[1]))
    _multiply(np.ascontiguousarray(left), np.ascontiguousarray(right), out)
    return out
