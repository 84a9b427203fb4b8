"""Random δ for a set of parameters, from `uncertainty` or from `ranges`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from sensfarm.analyses.base import Setting
from sensfarm.analyses.quantities import stated_ranges
from sensfarm.analyses.ranges import TAIL, Quantiles
from sensfarm.arrays import Array, Flags, Floats
from sensfarm.documents.fields import UNCUT, Name, NotNegative, Section
from sensfarm.families.interface import Parameters
from sensfarm.families.options import Scale
from sensfarm.kernels.streams import NORMAL_BOUND, draw, stream_keys


class Spread(Section):
    """The distribution of δ: `normal` with this standard deviation, or `uniform` with this half-width."""

    normal: NotNegative | None = None
    uniform: NotNegative | None = None
    scale: Scale | None = None

    @model_validator(mode="after")
    def _one_distribution(self) -> "Spread":
        if (self.normal is None) == (self.uniform is None):
            raise ValueError("give either `normal` or `uniform`")
        return self


Uncertainty = Annotated[dict[Name, Spread], Field(min_length=1), UNCUT]


@dataclass(frozen=True)
class Sampler:
    """Each δ is centre + spread·(a standard normal or uniform), passed through its entry in `shapes`, if any."""

    parameters: Parameters
    scales: Array
    keys: Array
    normal: Flags
    centre: Floats
    spread: Floats
    shapes: Mapping[int, Quantiles | np.ufunc] = field(default_factory=dict)

    @classmethod
    def from_uncertainty(
        cls, uncertainty: Mapping[str, Spread], scale: Scale, seed: int, setting: Setting
    ) -> "Sampler":
        selection = [(selector, setting.place / "uncertainty" / selector) for selector in uncertainty]
        parameters = setting.family.select(selection, setting.query)
        order, line = np.argsort(parameters.keys), np.zeros(len(parameters), np.int64)
        for number, (selector, place) in enumerate(selection):
            if (uncertainty[selector].scale or scale) == "value":
                raise place.error("δ is centred on 0, so it cannot be a `value`; state such draws in `ranges`")
            keys = setting.family.select([(selector, place)], setting.query).keys
            line[order[np.searchsorted(parameters.keys, keys, sorter=order)]] = number
        spreads = list(uncertainty.values())
        return cls(
            parameters,
            scales=np.array([own.scale or scale for own in spreads])[line],
            keys=stream_keys(seed, parameters.labels),
            normal=np.array([own.normal is not None for own in spreads])[line],
            centre=np.zeros(len(parameters)),
            spread=np.array([own.normal or own.uniform or 0.0 for own in spreads])[line],
        )

    @classmethod
    def from_ranges(cls, seed: int, setting: Setting) -> "Sampler":
        """Rows that share a name share a stream, so they stand at the same quantile in every draw."""
        parameters, rows = stated_ranges(setting)
        normal = np.array([row.distribution in ("normal", "lognormal") for row in rows])
        ends = np.array([[row.low, row.high] for row in rows])
        shapes: dict[int, Quantiles | np.ufunc] = {}
        for i, (row, place) in enumerate(setting.ranges):
            if row.distribution == "lognormal":
                ends[i], shapes[i] = np.log(ends[i]), np.exp
            elif row.distribution not in ("normal", "uniform"):
                ends[i], shapes[i] = (0.0, 1.0), Quantiles(row, parameters.value[i], place)
        spread = (ends[:, 1] - ends[:, 0]) / 2 / np.where(normal, NormalDist().inv_cdf(1 - TAIL), 1.0)
        keys = stream_keys(seed, (row.name or label for row, label in zip(rows, parameters.labels, strict=True)))
        return cls(parameters, np.full(len(rows), "value"), keys, normal, ends.mean(axis=1), spread, shapes)

    def only(self, kept: Flags) -> "Sampler":
        columns = {name: column[kept] for name, column in vars(self).items() if name != "shapes"}
        shapes = {new: self.shapes[old] for new, old in enumerate(np.flatnonzero(kept).tolist()) if old in self.shapes}
        return Sampler(**columns, shapes=shapes)

    def extremes(self) -> Floats:
        """(parameter, 2): no draw lies outside these."""
        reach = self.spread * np.where(self.normal, NORMAL_BOUND, 1.0)
        return self._shaped(np.stack([self.centre - reach, self.centre + reach], axis=1))

    def draw(self, start: int, stop: int) -> Floats:
        return self._shaped(draw(self.keys, self.normal, self.centre, self.spread, start, stop - start))

    def _shaped(self, deltas: Floats) -> Floats:
        for row, shape in self.shapes.items():
            deltas[row] = shape(deltas[row])
        return deltas
