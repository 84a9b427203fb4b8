"""One module for each `kind` of analysis. This table is all that the rest of sensfarm knows of them."""

from sensfarm.analyses.base import Analysis
from sensfarm.analyses.derivatives import Derivatives
from sensfarm.analyses.grid import Grid
from sensfarm.analyses.monte_carlo import MonteCarlo
from sensfarm.analyses.n_way import NWay
from sensfarm.analyses.one_way import OneWay
from sensfarm.analyses.propagate import Propagate
from sensfarm.analyses.scenarios import Scenarios
from sensfarm.analyses.tolerance import Tolerance

KINDS: dict[str, type[Analysis]] = {
    "propagate": Propagate,
    "scenarios": Scenarios,
    "one_way": OneWay,
    "n_way": NWay,
    "tolerance": Tolerance,
    "grid": Grid,
    "monte_carlo": MonteCarlo,
    "derivatives": Derivatives,
}
