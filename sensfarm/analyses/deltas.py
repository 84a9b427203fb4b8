"""The δ along one axis: a list, or evenly spaced steps that are made only as they are needed."""

import math
from collections import Counter
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from sensfarm import limits
from sensfarm.analyses.layout import Labels
from sensfarm.arrays import Floats
from sensfarm.documents.fields import BY_SHAPE, LIST, MAPPING, TEXT, Count, Number, Section

_DIGITS = 14


class Steps(Section):
    """`num` evenly spaced values from `start` to `stop`, both included."""

    start: Number
    stop: Number
    num: Count

    @model_validator(mode="after")
    def _distinct(self) -> "Steps":
        size = max(abs(self.start), abs(self.stop))
        if 0 < size < 1 / limits.NUMBER or (
            self.num > 1 and abs(self.stop - self.start) <= (self.num - 1) * size * 10.0 ** (2 - _DIGITS)
        ):
            raise ValueError("the steps are too close together to tell apart")
        return self

    def __len__(self) -> int:
        return self.num

    def __getitem__(self, span: slice, /) -> Floats:
        """Rounded, so that the step typed as 0.1 can be looked up as 0.1."""
        first, stop, _ = span.indices(self.num)
        values = np.arange(first, stop, dtype=float)
        values *= (self.stop - self.start) / max(self.num - 1, 1)
        values += self.start
        values.round(_DIGITS - math.ceil(math.log10(max(abs(self.start), abs(self.stop)) or 1)), out=values)
        values += 0.0  # No negative zero.
        if first == 0:
            values[:1] = self.start
        if stop == self.num > 1:
            values[-1:] = self.stop
        return values


def _no_repeats(deltas: list[float]) -> list[float]:
    if len(set(deltas)) < len(deltas):
        raise ValueError(f"{Counter(deltas).most_common(1)[0][0]} is listed twice")
    return deltas


Deltas = Annotated[
    Annotated[list[Number], Field(min_length=1), AfterValidator(_no_repeats), LIST]
    | Annotated[Steps, MAPPING]
    | Annotated[Number, TEXT],
    BY_SHAPE,
]


def as_labels(deltas: list[float] | Steps | float) -> Labels:
    return deltas if isinstance(deltas, Steps) else np.atleast_1d(np.array(deltas, dtype=float))
