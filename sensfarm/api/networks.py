"""Reading, describing and converting networks."""

import json
import os
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from sensfarm import limits
from sensfarm.documents.files import read_file, split_name
from sensfarm.documents.trees import dump_yaml
from sensfarm.errors import InputError, Place
from sensfarm.formats import native, pgmpy, read_network
from sensfarm.inference.gaussian.effects import covariances_with, variances
from sensfarm.networks.gaussian import GaussianNetwork
from sensfarm.store.manifest import slug
from sensfarm.store.storage import Location

FORMS = ("regressions", "joint", "pgmpy")
_LISTED_VARIABLES = 200  # Independences are spelt out up to this size, since they grow with its square.


def load_network(path: Location) -> GaussianNetwork:
    return read_network(read_file(Path(path).expanduser()))


def name_in_a_spec(path: Location) -> str:
    """A name for a network file that any spec accepts."""
    return slug(split_name(os.fspath(path))[0]).lstrip("_") or "network"


def _loaded(network: GaussianNetwork | Location) -> GaussianNetwork:
    return network if isinstance(network, GaussianNetwork) else load_network(network)


def inspect(network: GaussianNetwork | Location) -> dict[str, Any]:
    """The graph, the parameters, and the independences that the graph implies."""
    model = _loaded(network)
    variables = {
        name: {
            "parents": own.coefficients,
            "intercept": own.intercept,
            "resid": own.residual,
            "mean": own.mean,
            "var": total,
        }
        for (name, own), total in zip(model.regressions().items(), variances(model).tolist(), strict=True)
    }
    return {
        "family": "gaussian",
        "declared_by": "conditional" if model.covariance is None else "joint",
        "variables": variables,
        "arcs": [[parent, name] for name, own in model.regressions().items() for parent in own.coefficients],
        **(_independences(model) if len(model.names) <= _LISTED_VARIABLES else {}),
    }


def _independences(model: GaussianNetwork) -> dict[str, Any]:
    names, order, parents = model.names, model.graph.order.tolist(), model.graph.parent_lists
    statements = [
        {"variable": names[node], "independent_of": others, "given": [names[j] for j in parents[node]]}
        for place, node in enumerate(order)
        if (others := [names[j] for j in sorted(set(order[:place]) - set(parents[node]))])
    ]
    moral = {pair for node, own in enumerate(parents) for pair in combinations(sorted([node, *own]), 2)}
    apart = [[names[i], names[j]] for i, j in combinations(range(len(names)), 2) if (i, j) not in moral]
    return {"independences": statements, "independent_given_the_rest": apart}


def convert(
    network: GaussianNetwork | Location, out: Location, form: str | None = None, *, force: bool = False
) -> None:
    """Write a network as YAML or JSON: by its `regressions`, by its `joint` distribution, or as `pgmpy` keeps it.

    Without a form it stays as it was declared. An existing file is replaced only with `force`.
    """
    model, path = _loaded(network), Path(out)
    form, suffix = form or ("regressions" if model.covariance is None else "joint"), path.suffix.lower()
    if form not in FORMS:
        raise InputError(f"the form must be one of {', '.join(FORMS)}, not {form!r}")
    if suffix not in (endings := (".json",) if form == "pgmpy" else (".yaml", ".yml", ".json")):
        raise Place(str(path)).error(f"the name must end in {' or '.join(endings)}")
    if form == "joint":
        if len(model.names) > limits.JOINT_VARIABLES:
            raise Place(str(path)).error(f"a joint distribution has at most {limits.JOINT_VARIABLES:,} variables")
        covariance = covariances_with(model, np.arange(len(model.names)))
        tree = native.joint_tree(model, (covariance + covariance.T) / 2)
    else:
        tree = pgmpy.to_tree(model) if form == "pgmpy" else native.regressions_tree(model)
    write_new(
        path, json.dumps(tree, indent=1, ensure_ascii=False) + "\n" if suffix == ".json" else dump_yaml(tree), force
    )


def write_new(path: Path, text: str, force: bool = False) -> None:
    try:
        with path.open("w" if force else "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise Place(str(path)).error("the file exists, and was left as it is") from None
    except OSError as error:
        raise Place(str(path)).error(f"cannot be written ({error.strerror})") from None
