"""The kinds of hyperparameter, each mapped onto the interval from 0 to 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from autodal_mpi.errors import InputError

Value = float | int | str


@dataclass(frozen=True)
class Real:
    name: str
    low: float
    high: float
    log: bool = False
    step: float | None = None  # the first step of the published search, in the variable's own units
    limits: tuple[float, float] | None = None  # what a user may ask for, ends included; None: low and high

    ordered = True

    @property
    def size(self) -> float:
        return 1 if self.low == self.high else math.inf

    def decode(self, position: float) -> Value:
        low, high = self._ends()
        return self._snap(low * (high / low) ** position if self.log else low + (high - low) * position)

    def encode(self, value: Value) -> float:
        low, high = self._ends()
        return math.log(float(value) / low) / math.log(high / low) if self.log else (float(value) - low) / (high - low)

    def nearest(self, value: Value) -> Value | None:
        """The allowed value that is closest, or None if none is comparable."""
        return None if isinstance(value, str) or math.isnan(value) else self._clip(value)

    def restrict(self, text: str) -> "Variable":
        if ":" in text:
            low, high = (self._parse(part) for part in text.split(":", 1))
            if low > high:
                raise InputError(f"{self.name}={text}: write the lower end first")
            return replace(self, low=low, high=high, log=self.log and low > 0)
        return Choice(self.name, sorted({self._parse(part) for part in text.split(",")}))

    def _ends(self) -> tuple[float, float]:
        return self.low, self.high

    def _clip(self, value: float) -> float:
        return float(min(max(value, self.low), self.high))

    def _snap(self, value: float) -> float:
        # Without rounding, a step forth and back would miss the cache by one bit.
        return self._clip(float(f"{value:.9g}"))

    def _parse(self, text: str) -> float:
        low, high = self.limits or (self.low, self.high)
        number = _number(text)
        if not (math.isfinite(number) and low <= number <= high):
            span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise InputError(f"{self.name} must be a number {span}, not {text!r}")
        return number


@dataclass(frozen=True)
class Integer(Real):
    @property
    def size(self) -> float:
        return self.high - self.low + 1

    def _ends(self) -> tuple[float, float]:
        # The two end values get as much of the interval as their neighbours.
        return self.low - 0.5, self.high + 0.5

    def _clip(self, value: float) -> int:
        return round(min(max(value, self.low), self.high))

    def _parse(self, text: str) -> int:
        number = super()._parse(text)
        if not number.is_integer():
            raise InputError(f"{self.name} must be a whole number, not {text!r}")
        return int(number)


@dataclass(frozen=True)
class Choice:
    name: str
    values: Sequence[Value]  # numbers count as ordered, so list them in order
    on_request: Sequence[Value] = ()  # allowed, but searched only when a user names them

    @property
    def size(self) -> float:
        return len(self.values)

    @property
    def ordered(self) -> bool:
        return not any(isinstance(value, str) for value in self.values)

    def decode(self, position: float) -> Value:
        return self.values[min(max(int(position * len(self.values)), 0), len(self.values) - 1)]

    def encode(self, value: Value) -> float:
        return (self.values.index(value) + 0.5) / len(self.values)

    def nearest(self, value: Value) -> Value | None:
        if value in self.values:
            return self.values[self.values.index(value)]
        if isinstance(value, str) or math.isnan(value) or not self.ordered:
            return None
        return min(self.values, key=lambda allowed: abs(float(allowed) - value))

    def restrict(self, text: str) -> "Variable":
        allowed = [*self.values, *self.on_request]
        refusal = InputError(f"{self.name} must be among {', '.join(map(str, allowed))}, not {text!r}")
        kept: list[Value]
        if ":" in text and self.ordered:
            low, high = map(_number, text.split(":", 1))
            kept = [value for value in allowed if not isinstance(value, str) and low <= value <= high]
        else:
            kept = []
            for part in text.split(","):
                matches = [value for value in allowed if value in (part.strip(), _number(part))]
                if not matches:
                    raise refusal
                kept += matches
        if not kept:
            raise refusal
        # The order in which a user lists values must not change the search.
        return Choice(
            self.name, sorted(set(kept), key=lambda v: (1, allowed.index(v)) if isinstance(v, str) else (0, v))
        )


Variable = Real | Choice


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
