"""A Gaussian `Model`: what it returns, what it costs, and its views."""

from collections.abc import Iterator

import numpy as np

from sensfarm.arrays import Arrays
from sensfarm.families.gaussian.labels import Kind
from sensfarm.families.gaussian.scores import Question
from sensfarm.families.gaussian.setup import Setup
from sensfarm.families.gaussian.view import GaussianView
from sensfarm.families.interface import Cost, Method, Variable, View
from sensfarm.measures.gaussian import MEASURES

_TARGET = ("target",)
_STATUS = Variable((), "whether the result was computed, and if not, why", "uint8")
_POSTERIOR = {
    "posterior_mean": Variable(_TARGET, "mean given the evidence"),
    "posterior_variance": Variable(_TARGET, "variance given the evidence"),
}
_PROPAGATED = {
    "posterior_covariance": Variable(("target", "target2"), "covariance given the evidence"),
    "log_evidence": Variable((), "log density of the evidence"),
}
_DERIVATIVES = {
    "d_mean": Variable(_TARGET, "derivative of the posterior mean with respect to delta"),
    "d_variance": Variable(_TARGET, "derivative of the posterior variance with respect to delta"),
}


class GaussianModel:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.parameters = setup, setup.parameters

    def coordinates(self) -> Arrays:
        names = np.array([self.setup.catalogue.network.names[i] for i in self.setup.query.targets], dtype=object)
        return {"target": names, "target2": names}

    def outputs(self, method: Method) -> dict[str, Variable]:
        if method in ("propagate", "derivatives"):
            return (_POSTERIOR | _PROPAGATED if method == "propagate" else _DERIVATIVES) | {"status": _STATUS}
        options = self.setup.options
        own = _TARGET if options.per_target else ()
        scores = {name: Variable(own, MEASURES[name].description) for name in options.measures}
        return scores | (_POSTERIOR if "posterior" in options.keep else {}) | {"status": _STATUS._replace(dims=own)}

    def views(self, cases: slice) -> Iterator[View]:
        query = self.setup.query
        for rows, observed, values in query.cases.alike(cases):
            yield GaussianView(Question(self.setup, rows + (cases.start or 0), observed, values, query.targets), rows)

    def release(self) -> None:
        self.setup.cached_block.cache_clear()

    def cost(self, method: Method) -> Cost:
        setup, options, cases = self.setup, self.setup.options, self.setup.query.cases
        wide = method == "curves" and setup.is_wide
        nodes, views = len(setup.part.nodes), int(cases.patterns.max()) + 1
        size, targets = (len(cases.variables), 2) if wide else (len(setup.asked), len(setup.query.targets))
        memory = 8.0 * size * (7 * nodes + 6 * size) * min(views, 2)
        measures = len(options.measures) * (targets if options.per_target else 1)
        transport = 5.0 * targets**3 * ("wasserstein" in options.measures and not options.per_target)
        marginals = 10.0 * targets * setup.needs_marginals
        nanoseconds = {"propagate": 30.0 * (size + targets**2), "derivatives": 25.0 * targets}.get(
            method, 12.0 * measures
        )
        if method == "batch":
            checked = len(setup.covariance_variables(slice(None)))
            followed = nodes * setup.address.among(Kind.INTERCEPT, Kind.COEF, Kind.RESID).any()
            shared = 2.0 * len(self.parameters) + 0.05 * (size**3 + checked**3) + 0.2 * followed * size * (size + 6)
            shared += (0.1 * measures + setup.needs_marginals) * targets**3 + transport
            nanoseconds += shared * views / min(len(cases), 64 * views) + 0.2 * size**2 + marginals
            memory += 128.0 * (followed * size + 40 * targets**2 + size**2 + 2 * checked**2 + 6 * len(self.parameters))
        elif method == "curves":
            nanoseconds += transport + marginals
            memory += 3000.0 * targets**2 * (transport > 0)
        setup_seconds = 7e-4 + 1e-9 * nodes * size * (50 + 0.3 * size)
        return Cost(1e-9 * nanoseconds, setup_seconds, views, memory, max(1, 2**20 // max(size, 16)))
