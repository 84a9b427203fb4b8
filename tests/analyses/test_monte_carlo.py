import numpy as np
import pytest
from scipy import stats

from sensfarm.study.plan import make_plan
from tests.brute import Dense, assert_scores
from tests.conftest import MACHINE

NOISE = {"kind": "monte_carlo", "targets": ["X5"], "evidence": {"X2": 4}, "keep": ["change"], "seed": 3}


def follows(results, label, law, offset=0.0):
    return stats.kstest(results.change.sel(parameter=label) + offset, law.cdf).pvalue > 1e-3


def test_draws_follow_their_stated_distributions(analyse):
    uncertainty = {
        "mean(*)": {"normal": 0.5},
        "cov(*)": {"uniform": 0.05, "scale": "relative"},
        "mean(X5)": {"uniform": 0.1, "scale": "standard"},
        "evidence": {"normal": 0.1, "scale": "relative"},
    }
    results = analyse(MACHINE, draws=50_000, uncertainty=uncertainty, **NOISE)
    assert results.change.dims == ("draw", "parameter") and "draw" not in results.coords
    assert follows(results, "mean(X1)", stats.norm(0, 0.5))
    assert follows(results, "cov(X1,X3)", stats.uniform(-0.3, 0.6))
    assert follows(results, "mean(X5)", stats.uniform(-0.1 * 26**0.5, 0.2 * 26**0.5))
    assert follows(results, "evidence(X2)", stats.norm(0, 0.4))


def test_ranges_give_their_distributions(analyse):
    ranges = [
        {"parameter": "intercept(X1)", "low": 1, "high": 5},
        {"parameter": "intercept(X2)", "low": 1, "high": 5, "distribution": "normal"},
        {"parameter": "intercept(X4)", "low": 1, "high": 5, "distribution": "Triangular"},
        {"parameter": "resid(X1)", "low": 1, "high": 4, "distribution": "lognormal", "name": "both"},
        {"parameter": "resid(X2)", "low": 2, "high": 8, "distribution": "lognormal", "name": "both"},
        {"parameter": "resid(X3)", "low": 0.5, "high": 2, "distribution": "gamma"},
        {"parameter": "coef(X3|X2)", "low": 0.1, "high": 0.2, "distribution": "beta"},
    ]
    results = analyse(MACHINE, draws=40_000, ranges=ranges, **NOISE)
    values, z = results.change + results.value, stats.norm.ppf(0.975)
    assert follows(results, "intercept(X1)", stats.uniform(1, 4), 2)
    assert follows(results, "intercept(X2)", stats.norm(3, 2 / z), 3)
    assert follows(results, "intercept(X4)", stats.triang(0.75, 1, 4), 4)
    assert follows(results, "resid(X1)", stats.lognorm(np.log(2) / z, scale=2), 3)
    np.testing.assert_allclose(values.sel(parameter="resid(X2)"), 2 * values.sel(parameter="resid(X1)"))
    for row, law in zip(ranges[-2:], (stats.gamma, stats.beta), strict=True):
        own = values.sel(parameter=row["parameter"]).values
        assert np.quantile(own, [0.025, 0.975]) == pytest.approx([row["low"], row["high"]], rel=0.015)
        fixed = {"floc": 0} | ({"fscale": 1} if law is stats.beta else {})
        assert stats.kstest(own, law(*law.fit(own, **fixed)).cdf).pvalue > 1e-3


@pytest.mark.parametrize("admissible", ["network", "query"])
@pytest.mark.parametrize("selectors", [["conditional"], ["joint", "evidence"], ["conditional", "var(*)"]])
def test_each_draw_is_scored_for_its_stored_change(analyse, selectors, admissible):
    """The query has few ancestors, so this also shows that what was left out could not matter."""
    net = Dense.random(np.random.default_rng(5), 9, density=0.25)
    query = {"targets": ["V0"], "evidence": {"V1": 0.3}}
    uncertainty = {selector: {"normal": 0.5 if selector == "conditional" else 0.11} for selector in selectors}
    results = analyse(net.tree(), **NOISE | query, draws=60, uncertainty=uncertainty, admissible=admissible)
    assert (results.status == 1).any() and ((results.status == 2).any() or admissible == "query")
    for draw, changes in enumerate(results.change.values):
        changes = dict(zip(results.parameter.values, changes, strict=True))
        assert_scores(results, net.score(*query.values(), changes, admissible=admissible), case=0, draw=draw)


def test_only_the_querys_ancestors_are_drawn():
    noise = NOISE | {
        "targets": ["X3"],
        "draws": 9,
        "uncertainty": {"conditional": {"normal": 0.1, "scale": "relative"}},
    }
    (planned,) = make_plan({"networks": MACHINE, "analyses": {"noise": noise}}).jobs
    assert set(planned.job.analysis.model.parameters.node) == {"X1", "X2", "X3"}


def test_a_draw_depends_on_the_seed_and_its_parameter_alone(analyse):
    def changes(draws, seed, *labels):
        uncertainty = {label: {"normal": 1} for label in labels}
        results = analyse(MACHINE, **NOISE | {"seed": seed}, draws=draws, uncertainty=uncertainty)
        return results.change.sel(parameter="cov(X1,X3)").values[:50]

    assert (changes(50, 1, "cov(X3,X1)") == changes(999, 1, "mean(*)", "cov(*)")).all()
    assert not np.isin(changes(50, 1, "cov(X3,X1)"), changes(50, 2, "cov(X3,X1)")).any()
