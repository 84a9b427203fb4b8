"""Tornadoes, grids, n-way blocks, deltas and summaries."""

from itertools import product

import numpy as np
import pytest

from sensfarm.analyses.summary import Placement, Ranking, Summary
from tests.brute import Dense, assert_scores
from tests.conftest import MACHINE

NET = Dense.random(np.random.default_rng(1), 5, density=0.6)
QUERY = {"targets": ["V0", "V1"], "evidence": {"V2": 0.5}}


def test_a_tornado_visits_the_ends_of_each_range(analyse):
    ranges = [
        {"parameter": "resid(V0)", "low": 0.5, "high": 1, "name": "noise"},
        {"parameter": "mean(V1)", "low": -1, "high": 2},
        {"parameter": "resid(V1)", "low": 0.2, "high": 3, "name": "noise"},
    ]
    results = analyse(NET.tree(), kind="one_way", ranges=ranges, **QUERY)
    assert results.parameter.values.tolist() == ["noise", "mean(V1)"]
    for (p, rows), (d, end) in product(enumerate([ranges[::2], ranges[1:2]]), enumerate(results.end.values)):
        expected = NET.score(*QUERY.values(), {row["parameter"]: row[end] for row in rows}, scale="value")
        assert_scores(results, expected, case=0, parameter=p, delta=d)
    assert analyse(NET.tree(), kind="one_way", ranges=ranges, parameters="mean(*)", **QUERY).sizes["parameter"] == 1


def test_a_grid_holds_every_combination(analyse):
    labels, deltas = ["resid(V0)", "mean(V2)", "cov(V1,V0)"], [[-9, 0.1], [-1, 0, 1], [0.01, 0.02, 0.03, 0.04]]
    axes = {dim: {"parameter": label, "deltas": own} for dim, label, own in zip("xyz", labels, deltas, strict=True)}
    results = analyse(NET.tree(), kind="grid", axes=axes, keep="posterior", **QUERY)
    for index in np.ndindex(2, 3, 4):
        changes = {label: own[i] for label, own, i in zip(labels, deltas, index, strict=True)}
        assert_scores(results, NET.score(*QUERY.values(), changes), case=0, **dict(zip("xyz", index, strict=True)))


def test_n_way_blocks_follow_each_cases_evidence(analyse):
    changes = {"mean(V2)": 0.3, "var(V0)": 0.2, "cov(V0,V2)": 0.05, "evidence(V2)": 0.1, "resid(V1)": 0.1}
    cases = {"seen": {"V2": 0.5}, "unseen": {"V3": 0.5}}
    results = analyse(NET.tree(), kind="n_way", perturbation=changes, threshold=0.5, targets=["V0", "V1"], cases=cases)
    alone = {
        "mean_evidence": "mean(V2)",
        "cov_targets": "var(V0)",
        "cov_cross": "cov(V0,V2)",
        "evidence": "evidence(V2)",
    }
    for block, label in alone.items():
        expected = NET.score(*QUERY.values(), {label: changes[label]})["kl"]
        assert results.kl.sel(case="seen", block=block) == pytest.approx(expected)
    assert (results.kl.sel(case="unseen", block=["mean_evidence", "cov_cross", "evidence"]) == 0).all()
    assert (results.robust == (results.kl.sel(block="all") < 0.5)).all()


@pytest.mark.parametrize("unit", [1, 1e-7, 1e7])
def test_steps_can_be_looked_up_as_typed(analyse, unit):
    results = analyse(MACHINE, kind="one_way", deltas={"start": f"{-4 * unit:g}", "stop": f"{4 * unit:g}", "num": 81})
    assert results.delta.values.tolist() == [float(f"{step / 10 * unit:g}") for step in range(-40, 41)]


@pytest.mark.parametrize("seed", range(4))
def test_merged_summaries_match_the_whole(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(size=(3, 7, 9001)).round(seed) * rng.choice([1, 1, -1, np.nan], (3, 7, 9001))
    ranking, whole = Ranking("v", "parameter"), Summary()
    for case, first, start in product(range(3), (0, 4), (0, 5000)):
        block = values[case : case + 1, first : first + 4, start : start + 5000].copy()
        placement = Placement((case, first, start), values.shape)
        summary = Summary.of(block, placement)
        summary.find_leaders(block, placement, ranking, 1)
        whole.merge(summary)
    whole.settle_leaders(ranking, values.shape, 1)
    assert (whole.count, whole.minimum) == ((~np.isnan(values)).sum(), np.nanmin(values))
    assert whole.total == pytest.approx(np.nansum(values))
    assert [index for _, index in whole.top] == np.argsort(-values.ravel(), kind="stable")[:100].tolist()
    assert [value for value, _ in whole.leaders] == sorted(np.nanmax(values, axis=(0, 2)), reverse=True)[:5]
    assert whole.rough_quantile(0.9) == pytest.approx(np.nanquantile(values, 0.9), rel=0.06)
