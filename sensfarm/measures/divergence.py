"""KL divergence between normal distributions, as a sum of terms that are never negative."""

import numpy as np

from sensfarm.arrays import Floats
from sensfarm.inference.gaussian.elimination import Shifted, Work, refactor
from sensfarm.inference.gaussian.factor import PINNED, Factor
from sensfarm.kernels.arithmetic import log_gap
from sensfarm.kernels.compiler import inlined, kernel
from sensfarm.kernels.lanes import WIDTH, Lanes, fma, full, load, scratch, store, where


@inlined
def _squared_length(original: Factor, to: Work, vector: Floats, first: int, scale: Lanes) -> Lanes:
    """scale·vᵀS⁻¹v, for a vector that is zero before `first`. Infinite if it points where S has no spread."""
    total = full(0.0)
    for i in range(first, len(vector)):
        entry = load(vector, i)
        for j in range(first, i):
            entry = fma(-original.lower[i, j] - load(to.change, (j, i)), load(vector, j), entry)
        store(vector, i, entry)
        square, weight = scale * entry * entry, load(to.weights, i)
        total = where((weight == 0.0) & (square > (100 * PINNED * original.deviations[i]) ** 2), np.inf, total)
        total = fma(square, weight, total)
    return total


@kernel
def _between(shifted: Shifted, start_at: float, end_at: float, of: Work, to: Work, vector: Floats, out: Floats) -> None:
    original, size = shifted.original, len(vector)
    for start in range(0, out.shape[1], WIDTH):
        if start == 0 or start_at != 0.0:
            refactor(shifted, start, start_at, of)
        if start == 0 or end_at != 0.0:
            refactor(shifted, start, end_at, to)
        spread = full(0.0)
        for j in range(size):
            own, weight = load(of.change, (j, j)), load(to.weights, j)
            free, still_free = load(of.weights, j) > 0.0, weight > 0.0
            pivot = where(free, original.pivots[j] + own, 0.0)
            gap = log_gap((own - load(to.change, (j, j))) * weight, pivot * weight)
            spread += where(free & still_free, gap, where(free | still_free, np.inf, 0.0))
            for i in range(j + 1, size):
                store(vector, i, load(of.change, (j, i)) - load(to.change, (j, i)))
            spread += _squared_length(original, to, vector, j + 1, pivot)
        for case in range(len(out)):
            for i in range(size):
                store(vector, i, load(shifted.mean, (case, i, start)))
            distance = _squared_length(original, to, vector, 0, full((end_at - start_at) ** 2))
            twice = spread + distance
            store(out, (case, start), where(twice >= 0.0, 0.5 * twice, np.inf))  # Only overflow gives NaN.


def between(shifted: Shifted, start_at: float, end_at: float) -> Floats:
    """KL(p‖q) by (case, scenario), where p and q lie at these shares of the way from the original to the changed."""
    cases, size, count = shifted.mean.shape
    out = np.empty((cases, count))
    _between(shifted, start_at, end_at, Work.of_size(size), Work.of_size(size), scratch(size), out)
    return out
