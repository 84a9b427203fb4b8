"""bnlearn's `bn.fit` objects, as R saves them with `saveRDS` or `save`."""

import warnings
from typing import Any

import numpy as np

from sensfarm.documents.fields import plain
from sensfarm.documents.files import File
from sensfarm.errors import Place, listed
from sensfarm.networks.gaussian import GaussianNetwork, Regression


class _Fit(dict[str, Any]):
    """Marks a fitted network among whatever else a workspace holds."""


def read(file: File) -> GaussianNetwork:
    import rdata

    content = file.unpacked()
    try:
        with warnings.catch_warnings(action="ignore"):  # rdata warns of each R class that it leaves as a plain list.
            parsed = rdata.parser.parse_data(content, expand_altrep=True)
            constructors: dict[str | bytes, Any] = {"bn.fit": lambda nodes, _: _Fit(nodes)}
            saved = rdata.conversion.convert(parsed, constructors, default_encoding="utf-8")
    except Exception as error:  # rdata lets through whatever a damaged file provokes.
        raise file.place.error(f"not a readable R file; it may be cut short ({error!r:.100})") from None
    objects = saved if type(saved) is dict else {"": saved}
    fits = {name: value for name, value in objects.items() if isinstance(value, _Fit)}
    if not fits:
        raise file.place.error("holds no fitted network; save the result of bn.fit() or custom.fit()")
    if len(fits) > 1:
        raise file.place.error(f"holds several networks ({listed(fits)}); save each to its own file")
    (nodes,) = fits.values()
    regressions = {plain(str(name)): _regression(node, file.place / str(name)) for name, node in nodes.items()}
    return GaussianNetwork.from_regressions(regressions, file.place)


def _regression(node: Any, place: Place) -> Regression:
    if isinstance(node, dict) and node.keys() & {"prob", "dparents"}:
        raise place.error("only Gaussian variables are supported, and this one is discrete or depends on one")
    try:
        parents = [plain(str(parent)) for parent in node["parents"]]
        values = np.asarray(node["coefficients"], dtype=float).tolist()
        (deviation,) = np.asarray(node["sd"], dtype=float).tolist()
        # bnlearn itself pairs coefficients with parents by position, after the intercept.
        coefficients = dict(zip(parents, values[1:], strict=True))
        regression = Regression(coefficients, deviation * deviation, values[0])
    except (IndexError, KeyError, TypeError, ValueError):
        raise place.error(
            "not a Gaussian node: it needs an intercept, a coefficient for each parent, and `sd`"
        ) from None
    if not np.isfinite([*values, deviation]).all() or deviation < 0:
        raise place.error("a coefficient or `sd` is NA, NaN or out of range; refit this node")
    return regression
