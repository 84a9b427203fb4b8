"""The JSON in which pgmpy keeps a linear Gaussian network."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

from sensfarm.documents.fields import Name, NotNegative, Number, check
from sensfarm.errors import Place, listed
from sensfarm.networks.gaussian import GaussianNetwork, Regression

INTERCEPT = "(Intercept)"

# These files began in R, where a number is a vector of one.
_UNBOXED = BeforeValidator(lambda value: value[0] if isinstance(value, list) and len(value) == 1 else value)


class _Cpd(BaseModel):
    model_config = ConfigDict(defer_build=True)
    coefficients: dict[Name, Annotated[Number, _UNBOXED]]
    variance: Annotated[NotNegative, _UNBOXED]
    parents: list[Name]


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True)
    nodes: list[Name]
    arcs: list[tuple[Name, Name]]
    cpds: dict[Name, _Cpd]


def from_tree(tree: Any, place: Place) -> GaussianNetwork:
    model = check(_Model, tree, place)
    if len(set(model.nodes)) < len(model.nodes):
        raise (place / "nodes").error("a node is listed twice")
    if unmatched := set(model.nodes) ^ set(model.cpds):
        raise (place / "nodes").error(f"`nodes` and `cpds` disagree about {listed(sorted(unmatched))}")
    regressions = {}
    for name in model.nodes:
        cpd = model.cpds[name]
        if unmatched := {INTERCEPT, *cpd.parents} ^ set(cpd.coefficients):
            raise (place / "cpds" / name).error(
                f"`parents` and `coefficients` disagree about {listed(sorted(unmatched))}"
            )
        coefficients = {parent: cpd.coefficients[parent] for parent in cpd.parents}
        regressions[name] = Regression(coefficients, cpd.variance, cpd.coefficients[INTERCEPT])
    network = GaussianNetwork.from_regressions(regressions, place / "cpds")
    if stray := set(model.arcs) ^ {(parent, name) for name, cpd in model.cpds.items() for parent in cpd.parents}:
        raise (place / "arcs").error(f"`arcs` and `cpds` disagree about {listed(map('->'.join, sorted(stray)))}")
    return network


def to_tree(network: GaussianNetwork) -> dict[str, Any]:
    regressions = network.regressions()
    cpds = {
        name: {
            "coefficients": {key: [value] for key, value in {INTERCEPT: own.intercept, **own.coefficients}.items()},
            "variance": [own.residual],
            "parents": list(own.coefficients),
        }
        for name, own in regressions.items()
    }
    arcs = [[parent, name] for name, own in regressions.items() for parent in own.coefficients]
    return {"nodes": list(network.names), "arcs": arcs, "cpds": cpds}
