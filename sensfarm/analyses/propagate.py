"""`propagate`: the posterior of the network as it stands."""

import math

from sensfarm.analyses.base import Analysis, Results, Setting
from sensfarm.analyses.layout import Region
from sensfarm.arrays import Arrays
from sensfarm.documents.fields import Section
from sensfarm.errors import listed
from sensfarm.families.interface import View
from sensfarm.families.options import Scoring


class Propagate(Analysis):
    class Options(Section):
        """The posterior of the targets in each case."""

    def __init__(self, options: Options, setting: Setting) -> None:
        super().__init__(options, setting)
        self.model = setting.model(Scoring(), setting.find([]))
        self.layout = self.lay_out("propagate", {})

    def compute(self, view: View, region: Region) -> Arrays:
        return view.propagate()

    def findings(self, results: Results) -> list[str]:
        cases, lines = self.layout.sizes["case"], []
        shown = {"case": slice(0, min(cases, 3))}
        means, variances = results.read("posterior_mean", shown), results.read("posterior_variance", shown)
        for case, (mean, variance) in enumerate(zip(means, variances, strict=True)):
            targets = (
                f"{self.layout.label('target', i)} = {mean[i]:.4g} (sd {math.sqrt(variance[i]):.3g})"
                for i in range(len(mean))
            )
            text = "the evidence is impossible" if math.isnan(mean[0]) else listed(targets, 4)
            lines.append(f"{self.layout.label('case', case)}: {text}" if cases > 1 else text)
        return lines
