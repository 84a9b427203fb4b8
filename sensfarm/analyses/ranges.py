"""What a user knows of a parameter: a low and a high value, and perhaps how it is spread between them."""

import math
from typing import Literal

import numpy as np
from pydantic import field_validator, model_validator

from sensfarm.arrays import Array, Floats
from sensfarm.documents.fields import Name, Number, Section
from sensfarm.errors import Place

TAIL = 0.025  # For the unbounded distributions and beta, low and high leave this much out on each side.


class Range(Section):
    """Rows that share a `name` move together."""

    parameter: Name
    low: Number
    high: Number
    distribution: Literal["uniform", "normal", "triangular", "lognormal", "gamma", "beta"] = "uniform"
    name: Name | None = None

    @field_validator("distribution", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.casefold().replace("-", "") if isinstance(value, str) else value

    @model_validator(mode="after")
    def _ordered(self) -> "Range":
        if self.low > self.high:
            raise ValueError(f"low ({self.low}) is above high ({self.high})")
        if self.distribution in ("lognormal", "gamma", "beta") and not 0 < self.low < self.high:
            raise ValueError(f"a {self.distribution} distribution needs 0 < low < high")
        if self.distribution == "beta" and self.high >= 1:
            raise ValueError("a beta distribution needs high < 1")
        return self


class Quantiles:
    """The inverse distribution function of a gamma, beta or triangular range. A triangle peaks at the present value."""

    def __init__(self, stated: Range, value: float, place: Place) -> None:
        self.kind, self.low, self.high = stated.distribution, stated.low, stated.high
        self.mode = (self.low + self.high) / 2 if np.isnan(value) else min(max(value, self.low), self.high)
        try:
            self.shape = self._fit() if self.kind in ("gamma", "beta") else (0.0, 0.0)
        except ValueError:
            raise place.error(f"this range is too narrow or too wide for a {self.kind} distribution") from None

    def _fit(self) -> tuple[float, float]:
        """Given the first shape parameter, the second follows from `low`; the first is then found from `high`."""
        from scipy import optimize, special

        def shape(log_first: float) -> tuple[float, float]:
            first = math.exp(log_first)
            if self.kind == "gamma":
                return first, self.low / float(special.gammaincinv(first, TAIL))
            return first, float(special.btdtrib(first, TAIL, self.low))

        def miss(log_first: float) -> float:
            self.shape = shape(log_first)
            return float(self(np.array([1 - TAIL]))[0] - self.high)

        return shape(optimize.brentq(miss, -4.0, 25.0, xtol=1e-13))

    def __call__(self, shares: Floats) -> Array:
        from scipy import special

        low, high, width = self.low, self.high, self.high - self.low
        values: Array
        if self.kind == "gamma":
            values = special.gammaincinv(self.shape[0], shares) * self.shape[1]
        elif self.kind == "beta":
            values = special.betaincinv(*self.shape, shares)
        else:
            rising = low + np.sqrt(shares * width * (self.mode - low))
            values = np.where(rising < self.mode, rising, high - np.sqrt((1 - shares) * width * (high - self.mode)))
        return values
