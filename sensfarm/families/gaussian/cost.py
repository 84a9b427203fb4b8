"""Rough time and memory of each method. The constants are nanoseconds and bytes, fitted to benchmarks/features.py."""

from sensfarm.families.gaussian.labels import Kind
from sensfarm.families.gaussian.setup import Setup
from sensfarm.families.interface import Cost, Method

_LANE_BYTES = 128.0
_SETUP_SECONDS_A_BLOCK = 2.0


def cost_of(setup: Setup, method: Method) -> Cost:
    options, cases, nodes = setup.options, setup.query.cases, len(setup.part.nodes)
    chained = method == "batch" and setup.uses_chain_rule
    evidence_only = chained or (method == "curves" and setup.is_wide)
    size, targets = (len(cases.variables), 2) if evidence_only else (len(setup.asked), len(setup.query.targets))
    views = int(cases.patterns.max()) + 1
    memory = 8.0 * size * (6 * nodes + 6 * size) * min(views, 2)
    measures = len(options.measures) * (targets if options.per_target else 1)
    transport = 5.0 * targets**3 * ("wasserstein" in options.measures and not options.per_target)
    each = 12.0 * measures + 10.0 * targets * setup.needs_marginals
    if method == "propagate":
        each = 30.0 * (size + targets**2)
    elif method == "derivatives":
        each = 25.0 * targets
    elif method == "curves":
        each += transport
        memory += 3000.0 * targets**2 * (transport > 0)
    else:
        parameters, checked = len(setup.parameters), len(setup.covariance_variables(slice(None)))
        followed = nodes * setup.address.among(Kind.INTERCEPT, Kind.COEF, Kind.RESID).any()
        shared = 2.0 * parameters + 0.05 * (size**3 + checked**3) + 0.2 * followed * size * (size + 6)
        shared += (0.1 * measures + setup.needs_marginals) * targets**3 + transport + 10.0 * nodes * chained
        each += shared * views / min(len(cases), 64 * views) + 0.2 * size**2 + 2.0 * nodes * chained
        memory += _LANE_BYTES * (followed * size + 40 * targets**2 + 6 * size**2 + 2 * checked**2 + 6 * parameters)
    setup_seconds = 7e-4 + 1e-9 * nodes * size * (50 + 0.3 * size)
    most_cases = 2**20 // nodes + 1 if chained else len(cases)
    if views > (affordable := max(8, int(_SETUP_SECONDS_A_BLOCK / setup_seconds))):
        most_cases = min(most_cases, affordable)
    return Cost(1e-9 * each, setup_seconds, views, memory, most_cases, 2**20 // max(size, 16) + 1)
