"""`monte_carlo`: all the uncertain parameters at once, at random."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from sensfarm.analyses.base import Analysis, Results, Setting, score_in_batches
from sensfarm.analyses.layout import Axis, Coordinate, Region
from sensfarm.analyses.uncertainty import Sampler, Uncertainty
from sensfarm.arrays import Arrays
from sensfarm.documents.fields import Count
from sensfarm.families.interface import Variable, View
from sensfarm.families.options import Scoring

_LONGEST_RUN = 2**14  # A block takes many cases, so that they share its draws and its factorisations.


class MonteCarlo(Analysis):
    class Options(Scoring):
        """Random changes of many parameters together. Without `uncertainty`, they are drawn from their ranges."""

        draws: Count
        seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
        uncertainty: Uncertainty | None = None

    keeps = ("posterior", "change")

    def __init__(self, options: Options, setting: Setting) -> None:
        super().__init__(options, setting)
        self.measure, family, query = options.measures[0], setting.family, setting.query
        if options.uncertainty:
            self.every = Sampler.from_uncertainty(options.uncertainty, options.scale, options.seed, setting)
        elif setting.ranges:
            self.every = Sampler.from_ranges(options.seed, setting)
        else:
            raise setting.place.error("give `uncertainty`, or `ranges` to draw from")
        parameters, scales = self.every.parameters, self.every.scales
        family.check(options, scales, setting.place)
        self.scaling = family.scaling(parameters, scales, query, slice(0, 2))
        with np.errstate(invalid="ignore"):
            least = np.fmin.reduce(self.scaling.gain[0] * self.every.extremes().T + self.scaling.offset[0])
        self.sampler = self.every.only(family.relevant(parameters, least, query, options))
        self.model = setting.model(options, self.sampler.parameters, self.sampler.scales)
        longest = max(_LONGEST_RUN, 128 * _LONGEST_RUN // len(query.cases))
        self.layout = self.lay_out("batch", {"draw": Axis(options.draws, {}, longest)})
        if "change" in options.keep:
            self._keep_changes()

    def _keep_changes(self) -> None:
        if len(self.scaling.gain) > 1:
            cause = "`change` has no case, but on this scale the change of an observed value differs between cases"
            raise (self.setting.place / "keep").error(cause)
        layout, axis = self.layout, Axis.of_parameters(self.every.parameters)
        for name in layout.coordinates.keys() & {"change", *axis.coordinates}:
            raise self.setting.place.error(f"{name!r} would name two things in the results; rename the column")
        self.layout = replace(
            layout,
            sizes=layout.sizes | {"parameter": axis.size},
            coordinates=layout.coordinates | {n: Coordinate("parameter", own) for n, own in axis.coordinates.items()},
            variables=layout.variables | {"change": Variable(("draw", "parameter"), "absolute change in each draw")},
        )

    def compute(self, view: View, region: Region) -> Arrays:
        return score_in_batches(view.batch(), region["draw"], self.sampler.draw)

    def fill(self, region: Region) -> Arrays:
        block = super().fill(region)
        if "change" in self.layout.variables and region["case"].start == 0:
            deltas = self.every.draw(region["draw"].start, region["draw"].stop)
            block["change"] = deltas.T * self.scaling.gain + self.scaling.offset
        return block

    def findings(self, results: Results) -> list[str]:
        summary = results.summaries[self.measure]
        if not summary.count:
            return []
        mean, median, high = summary.total / summary.count, summary.rough_quantile(0.5), summary.rough_quantile(0.99)
        largest = self.describe(self.measure, "draw", *summary.top[0])
        return [f"{self.measure}: mean {mean:.3g}, median about {median:.2g}, p99 about {high:.2g}, largest {largest}"]
