"""The plain way: rebuild each perturbed network whole, with dense matrices, and solve it again."""

import re
from dataclasses import dataclass

import numpy as np

MEASURES = ["kl", "reverse_kl", "jeffreys", "hellinger", "wasserstein", "frobenius"]


@dataclass
class Dense:
    names: list
    coef: np.ndarray
    intercept: np.ndarray
    resid: np.ndarray

    @classmethod
    def random(cls, rng, size, density=0.45, exact=0.0):
        """Declared in a shuffled order. A share `exact` of the variables with parents have no noise."""
        coef = np.tril(rng.uniform(0.3, 1.1, (size, size)) * rng.choice([-1, 1], (size, size)), -1)
        coef *= rng.random((size, size)) < density
        resid = rng.uniform(0.5, 2, size) * ~(coef.any(axis=1) & (rng.random(size) < exact))
        order = rng.permutation(size)
        return cls([f"V{i}" for i in range(size)], coef[np.ix_(order, order)], rng.normal(size=size), resid[order])

    def rescaled(self, units):
        return Dense(self.names, self.coef * units[:, None] / units, self.intercept * units, self.resid * units**2)

    def tree(self):
        variables = {
            name: {
                "intercept": self.intercept[i],
                "variance": self.resid[i],
                "parents": {self.names[j]: self.coef[i, j] for j in np.flatnonzero(self.coef[i])},
            }
            for i, name in enumerate(self.names)
        }
        return {"variables": variables}

    def joint(self):
        total = np.linalg.inv(np.eye(len(self.names)) - self.coef)
        return total @ self.intercept, (total * self.resid) @ total.T

    def sample(self, rng, names):
        noise = self.intercept + np.sqrt(self.resid) * rng.normal(size=len(self.names))
        values = np.linalg.solve(np.eye(len(self.names)) - self.coef, noise)
        return {name: values[self.names.index(name)] for name in names}

    def parse(self, label):
        kind, *names = re.split(r"[(,|]", label[:-1])
        return kind, self.names.index(names[0]), self.names.index(names[-1])

    def absolute(self, label, delta, scale, evidence):
        (kind, i, j), (mean, cov) = self.parse(label), self.joint()
        sd = np.sqrt(np.diag(cov))
        value, unit = {
            "mean": (mean[i], sd[i]),
            "var": (cov[i, i], cov[i, i]),
            "cov": (cov[i, j], sd[i] * sd[j]),
            "intercept": (self.intercept[i], sd[i]),
            "coef": (self.coef[i, j], sd[i] / sd[j]),
            "resid": (self.resid[i], self.resid[i]),
            "evidence": (evidence.get(self.names[i], 0.0), sd[i]),
        }[kind]
        return {"absolute": delta, "relative": delta * value, "value": delta - value, "standard": delta * unit}[scale]

    def posterior(self, targets, evidence, changes=(), scale="absolute", hold="means", admissible="network"):
        """(status, mean, covariance)."""
        moves = [(*self.parse(label), self.absolute(label, d, scale, evidence)) for label, d in dict(changes).items()]
        changed = Dense(self.names, self.coef.copy(), self.intercept.copy(), self.resid.copy())
        for kind, i, j, change in moves:
            changed.coef[i, j] += change * (kind == "coef")
            changed.resid[i] += change * (kind == "resid")
            changed.intercept[i] += change * (kind == "intercept")
            changed.intercept[i] -= change * self.joint()[0][j] * (kind == "coef" and hold == "means")
        (mean, cov), values = changed.joint(), dict(evidence)
        for kind, i, j, change in moves:
            mean[i] += change * (kind == "mean")
            cov[i, j] = cov[j, i] = cov[i, j] + change * (kind in ("var", "cov"))
            if kind == "evidence" and self.names[i] in values:
                values[self.names[i]] += change
        y, e = ([self.names.index(name) for name in group] for group in (targets, values))
        checked = cov if admissible == "network" else cov[np.ix_(y + e, y + e)]
        if changed.resid.min() < -1e-12 or np.linalg.eigvalsh(checked).min() < -1e-13 * max(100, checked.max()):
            return 2, None, None
        seen, surprise = cov[np.ix_(e, e)], np.array(list(values.values())) - mean[e]
        inverse = _pseudo_inverse(seen)
        if not np.allclose(seen @ inverse @ surprise, surprise, atol=1e-7):
            return 3, None, None
        gain = cov[np.ix_(y, e)] @ inverse
        return 1, mean[y] + gain @ surprise, cov[np.ix_(y, y)] - gain @ cov[np.ix_(e, y)]

    def score(self, targets, evidence, changes, **options):
        """Every measure, the posterior and the status of one scenario."""
        status, mean, cov = self.posterior(targets, evidence, changes, **options)
        if status != 1:
            return dict.fromkeys([*MEASURES, "posterior_mean", "posterior_variance"], np.nan) | {"status": status}
        _, before_mean, before_cov = self.posterior(targets, evidence)
        posterior = {"posterior_mean": mean, "posterior_variance": np.diag(cov), "status": 1}
        return measures(before_mean, before_cov, mean, cov) | posterior


def _support(cov):
    values, vectors = np.linalg.eigh(cov)
    kept = values > 1e-13 * values.max(initial=1000)
    return vectors[:, kept], values[kept]


def _pseudo_inverse(cov):
    vectors, values = _support(cov)
    return (vectors / values) @ vectors.T


def measures(mean, cov, other_mean, other):
    shift = other_mean - mean
    basis, values = _support(cov)
    other_basis, other_values = _support(other)
    overlap = np.linalg.svdvals((basis * np.sqrt(values)).T @ (other_basis * np.sqrt(other_values))).sum()
    found = {
        "wasserstein": np.sqrt(max(0, shift @ shift + np.trace(cov + other) - 2 * overlap)),
        "frobenius": np.linalg.norm(other - cov),
    }
    outside = np.eye(len(cov)) - basis @ basis.T
    if len(other_values) != len(values) or abs(outside @ np.c_[other, shift]).max() > 1e-7:
        return found | {"kl": np.inf, "reverse_kl": np.inf, "jeffreys": np.inf, "hellinger": 1.0}
    p, q, shift = basis.T @ cov @ basis, basis.T @ other @ basis, basis.T @ shift

    def kl(p, q):
        log_ratio = np.linalg.slogdet(q)[1] - np.linalg.slogdet(p)[1]
        return (log_ratio + np.trace(np.linalg.solve(q, p)) + shift @ np.linalg.solve(q, shift) - len(p)) / 2

    middle = (p + q) / 2
    affinity = (np.linalg.det(p) * np.linalg.det(q)) ** 0.25 / np.linalg.det(middle) ** 0.5
    affinity *= np.exp(-shift @ np.linalg.solve(middle, shift) / 8)
    both = {"kl": kl(p, q), "reverse_kl": kl(q, p), "jeffreys": kl(p, q) + kl(q, p)}
    return found | both | {"hellinger": np.sqrt(max(0, 1 - affinity))}


def assert_scores(results, expected, **index):
    """One scenario of a dataset. Here the distances are square roots of differences, so they are less exact."""
    for name, variable in results.variables.items():
        if name in expected:
            got = variable.values[tuple(index.get(dim, slice(None)) for dim in variable.dims)]
            slack = {"hellinger": 3e-7, "wasserstein": 3e-6}.get(name, 1e-9)
            close = np.isclose(got, expected[name], rtol=1e-6, atol=slack, equal_nan=True).all()
            assert close, f"{name} is {got}, not {expected[name]}, at {results.isel(index).coords}"
