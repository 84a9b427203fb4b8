"""Where curves first rise above a threshold, for many curves at once.

A curve is a function of the distance from δ = 0. It takes and returns arrays whose last axis holds several points
of each curve.
"""

from collections.abc import Callable

import numpy as np

from sensfarm.arrays import Flags, Floats, Indices

Curve = Callable[[Floats], Floats]

_POINTS = 16  # One set of lanes costs no more than one point.
_SHARES = np.arange(1, _POINTS + 1)
_GRID = np.linspace(0, 1, 88)
_NEAR_THE_END = 1 - 0.5 ** np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 14, 18, 24])
_FAR, _FURTHER = 1e6, 1e10  # In units of a curve's longest scale.


def _pick(points: Floats, index: Indices) -> Floats:
    return np.take_along_axis(points, np.clip(index, 0, points.shape[-1] - 1)[..., None], -1)[..., 0]


def last_inside(outside: Callable[[Floats], Flags], inside: Floats, beyond: Floats) -> Floats:
    """Narrow each bracket to 13 digits. It is cut by its floats' bits, so that any magnitude takes as few steps."""
    low, high = (np.array(end, dtype=float).view(np.int64) for end in (inside, beyond))
    while (steps := np.where(high - low > 512, (high - low) // (_POINTS + 1), 0)).any():
        found = outside((low[..., None] + steps[..., None] * _SHARES).view(np.float64))
        passed = np.where(found.any(axis=-1), found.argmax(axis=-1), _POINTS)
        low, high = low + steps * passed, np.where((passed < _POINTS) & (steps > 0), low + steps * (passed + 1), high)
    return low.view(np.float64)


def limit(curve: Curve, end: Floats, far: Floats) -> Floats:
    """What each curve tends to at its end. An unbounded one that has not levelled off far out tends to infinity."""
    bounded = np.isfinite(end)
    points = np.stack([np.where(bounded, end * (1 - 1e-8), far * _FAR), np.where(bounded, end, far * _FURTHER)], -1)
    before, last = np.moveaxis(curve(points), -1, 0)
    with np.errstate(invalid="ignore"):
        return np.where(~bounded & (last > before * (1 + 1e-4)), np.inf, np.where(np.isnan(last), before, last))


def first_crossing(
    curve: Curve, threshold: float, end: Floats, at_end: Floats, near: Floats, far: Floats, turns: Floats
) -> Floats:
    """The distance at which each curve first exceeds the threshold or stops being defined; inf if it never does."""
    near, far, end, at_end = (array[..., None] for array in (near, far, end, at_end))
    stretched = 1e-3 * near * (1e6 * far / near) ** _GRID
    remote = far * np.where(at_end > threshold, [1e5, 1e7, _FURTHER, 1e20, 1e40, 1e70], [1e4, 1e5, 1e6, 1e7, 1e8, 1e9])
    approach = np.where(np.isfinite(end), end * np.r_[_NEAR_THE_END, 1.0], 0.0)
    turns = np.broadcast_to(np.maximum(turns, 0.0), (*near.shape[:-1], turns.shape[-1]))
    points = np.minimum(np.sort(np.concatenate([0 * near, stretched, remote, approach, turns], axis=-1)), end)
    heights = np.where(points == end, at_end, curve(points))
    above = ~(heights <= threshold) & (points > 0)
    crossed = above.any(axis=-1)
    first = np.where(crossed, above.argmax(axis=-1), points.shape[-1])
    inside, beyond = _pick(points, first - 1), _pick(points, first)

    # A peak may rise above the threshold between two points that are both under it.
    peaks = np.zeros_like(heights)
    peaked = (heights[..., 1:-1] > heights[..., :-2]) & (heights[..., 1:-1] >= heights[..., 2:])
    peaks[..., 1:-1] = np.where(peaked & (np.diff(points)[..., 1:] > 0), heights[..., 1:-1], 0.0)
    peaks[np.arange(points.shape[-1]) >= first[..., None]] = 0.0
    if (suspect := peaks.max(axis=-1) > threshold / 2).any():
        before, after = (_pick(points, peaks.argmax(axis=-1) + step) for step in (-1, 1))
        summit, height = _summit(curve, before, after)
        missed = suspect & (height > threshold)
        inside, beyond, crossed = np.where(missed, before, inside), np.where(missed, summit, beyond), crossed | missed

    found = last_inside(lambda at: ~(curve(at) <= threshold), inside, np.where(crossed, beyond, inside))
    # A posterior that is pinned down jumps at once; only the tolerance for rounding delays it.
    jumps = (found < 1e-6 * near[..., 0]) & ~np.isfinite(curve(np.minimum(2 * found[..., None] + 1e-300, end))[..., 0])
    return np.where(crossed, np.where(jumps, 0.0, found), np.inf)


def _summit(curve: Curve, before: Floats, after: Floats) -> tuple[Floats, Floats]:
    for _ in range(8):
        points = before[..., None] + (after - before)[..., None] * np.linspace(0, 1, _POINTS)
        heights = np.nan_to_num(curve(points))
        best = heights.argmax(axis=-1)
        before, after = _pick(points, best - 1), _pick(points, best + 1)
    return _pick(points, best), _pick(heights, best)
