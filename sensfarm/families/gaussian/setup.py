"""What all the cases of one analysis share: the ancestors that matter, and the factored blocks."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from sensfarm.arrays import Array, Floats, Indices
from sensfarm.families.gaussian.labels import Address, Kind
from sensfarm.families.gaussian.parameters import GaussianParameters
from sensfarm.families.interface import Parameters
from sensfarm.families.options import Scoring
from sensfarm.inference.gaussian.admissible import network_ends
from sensfarm.inference.gaussian.block import Block
from sensfarm.inference.gaussian.effects import covariances
from sensfarm.measures.gaussian import MEASURES
from sensfarm.networks.gaussian import GaussianNetwork
from sensfarm.networks.graph import positions
from sensfarm.networks.query import Query

# From this many targets on, a block that holds all its own ancestors is not factored whole.
WIDE = 200
CHAINED = 12
_MOST_PAIRS = 4_000_000


class ParentPairs(NamedTuple):
    """For each arc, from `starts` on: its parent paired with the same child's earlier parents, and with itself."""

    starts: Indices
    first: Indices
    second: Indices
    covariances: Floats


class Part:
    """The marginal network on the ancestors of some variables, with the way into it from the whole."""

    def __init__(self, whole: GaussianNetwork, variables: Indices) -> None:
        self.nodes = whole.graph.ancestors(variables)
        self.network, arcs = whole.restricted(self.nodes)
        self.node_at, self.arc_at = positions(self.nodes, len(whole.graph)), positions(arcs, len(whole.coefficients))

    def address(self, keys: Indices) -> Address:
        """The parameters' addresses within this part, with -1 for what lies outside it."""
        whole = Address.of(keys)
        arcs, second = whole.among(Kind.COEF), np.empty_like(keys)
        second[arcs], second[~arcs] = self.arc_at[whole.second[arcs]], self.node_at[whole.second[~arcs]]
        return Address(whole.kind, self.node_at[whole.node], second)

    def block(self, observed: Indices, targets: Indices) -> Block:
        return Block(self.network, self.node_at[observed], self.node_at[targets])


class Setup:
    def __init__(
        self, catalogue: GaussianParameters, query: Query, options: Scoring, parameters: Parameters, scales: Array
    ) -> None:
        self.catalogue, self.query, self.options = catalogue, query, options
        self.parameters, self.scales = parameters, scales
        self.address = Address.of(parameters.keys)
        self.asked = np.union1d(query.targets, query.cases.variables)
        self.part = Part(catalogue.network, self.asked)
        self.cached_block = lru_cache(4 if len(self.asked) * len(self.part.nodes) > 10**4 else 256)(self._block)

    def _block(self, observed: bytes, targets: bytes) -> Block:
        return self.part.block(np.frombuffer(observed, np.int64), np.frombuffer(targets, np.int64))

    def block(self, observed: Indices, targets: Indices) -> Block:
        return self.cached_block(observed.tobytes(), targets.tobytes())

    @property
    def needs_marginals(self) -> bool:
        return self.options.per_target or "posterior" in self.options.keep

    @property
    def is_unit_free(self) -> bool:
        return all(MEASURES[name].power == 0 for name in self.options.measures)

    @cached_property
    def _asks_for_everything(self) -> bool:
        """Whether each case's joint posterior is of all that it leaves unobserved, and that has a density."""
        cases = self.query.cases
        return bool(
            len(self.asked) == len(self.part.nodes)
            and not np.isnan(cases.values[:, ~np.isin(cases.variables, self.query.targets)]).any()
            and self.part.network.residuals.all()
            and not self.needs_marginals
        )

    @cached_property
    def is_wide(self) -> bool:
        """Whether one parameter's effect is had from the sparse precision and the observed variables alone."""
        return (
            len(self.query.targets) >= WIDE
            and self._asks_for_everything
            and not self.address.among(Kind.COV).any()
            and self.is_unit_free
        )

    @cached_property
    def uses_chain_rule(self) -> bool:
        """The same, for parameters that move together."""
        return bool(
            len(self.query.targets) >= CHAINED
            and self._asks_for_everything
            and self.options.measures == ["kl"]
            and self.address.among(Kind.INTERCEPT, Kind.COEF, Kind.RESID).all()
            and (self.part.node_at[self.address.node] >= 0).all()
            and (np.diff(self.part.network.graph.starts) ** 2).sum() <= _MOST_PAIRS
            and (len(self.query.targets) >= WIDE or self._is_well_conditioned)
        )

    @property
    def _is_well_conditioned(self) -> bool:
        """The chain rule loses twice as many digits as the whole block to a variable with very little noise."""
        return bool((self.part.network.residuals > 1e-6 * self.catalogue.variances[self.part.nodes]).all())

    @cached_property
    def parent_pairs(self) -> ParentPairs:
        graph = self.part.network.graph
        counts = np.arange(len(graph.parents)) - graph.starts[graph.children] + 1
        starts, arcs = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
        others = graph.starts[graph.children[arcs]] + np.arange(len(arcs)) - starts[arcs]
        first, second = graph.parents[arcs], graph.parents[others]
        return ParentPairs(starts, first, second, covariances(self.part.network, first, second))

    @cached_property
    def ends(self) -> Floats:
        """(parameter, 2): the admissible changes. Under `admissible: query`, a view narrows those of var and cov."""
        ends = np.tile([-np.inf, np.inf], (len(self.parameters), 1))
        residuals, entries = self.address.among(Kind.RESID), self.address.among(Kind.VAR, Kind.COV)
        ends[residuals, 0] = 0.0 - self.parameters.value[residuals]
        if self.options.admissible == "network" and entries.any():
            ends[entries] = network_ends(
                self.catalogue.network, self.address.node[entries], self.address.second[entries]
            )
        return ends

    def covariance_variables(self, chosen: slice | Indices) -> Indices:
        """The variables whose covariances move, if the whole network must be checked for that."""
        address = Address.of(self.parameters.keys[chosen])
        entries = address.among(Kind.VAR, Kind.COV) & (self.options.admissible == "network")
        return np.union1d(address.node[entries], address.second[entries])
