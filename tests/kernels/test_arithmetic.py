import mpmath
import numba
import numpy as np

from sensfarm.kernels.arithmetic import log_gap, ordered_product
from sensfarm.kernels.lanes import WIDTH, load, store


@numba.njit
def gaps(excess, out):
    for start in range(0, len(excess), WIDTH):
        store(out, start, log_gap(load(excess, start), 1.0 + load(excess, start)))


def test_log_gap_keeps_its_digits_at_every_size():
    excess = np.r_[np.geomspace(1e-100, 1e100, 401), -np.geomspace(1e-100, 0.999, 200), np.linspace(-0.9, 3, 200)]
    padded = np.full(len(excess) + WIDTH, 7.0)
    gaps(excess, padded[: len(excess)])
    with mpmath.workdps(250):
        expected = [float(x - mpmath.log1p(x)) for x in map(mpmath.mpf, excess)]
    np.testing.assert_allclose(padded[: len(excess)], expected, rtol=1e-14)
    assert (padded[len(excess) :] == 7).all()


def test_an_ordered_product_has_the_same_bits_in_any_part():
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(5, 37)), rng.normal(size=(37, 41))
    whole = ordered_product(left, right)
    np.testing.assert_allclose(whole, left @ right, atol=1e-13)
    assert (ordered_product(left[2:3], right[:, 19:20]) == whole[2, 19]).all()
