"""What a definition's function may return in place of an array, where more than one result is right."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class OpenResult:
    values: Any  # what the reference writes


@dataclass
class Loose(OpenResult):
    """Values with a further absolute tolerance per element. Where it is inf or True, any value will do.

    Give a function of no arguments if the tolerance costs time: the reference never calls it.
    """

    slack: Any | Callable[[], Any]

    def computed_slack(self) -> Any:
        return self.slack() if callable(self.slack) else self.slack


@dataclass
class Levels(Loose):
    """Values that are already rounded to the output's dtype. The precision standard does not widen their slack."""


@dataclass
class Unsigned(Loose):
    """Only the magnitudes are defined, as in a factorization whose vectors may point either way."""


@dataclass
class Leading(OpenResult):
    """Only the output's first elements, in row-major order, are defined."""


@dataclass
class Indices(OpenResult):
    """Positions along an axis of `source`. Any others that pick equal values, each position once, are right too."""

    source: Any
    axis: int
    ordered: bool = True


@dataclass
class TopIndices(OpenResult):
    """The places of the highest scores along the last axis, in any order, and then -1 if the scores run out.

    A score of -inf cannot be picked. Each score may be off by its slack, so close ones leave a choice.
    """

    scores: Any
    slack: Callable[[], Any]
    offset: Any = 0  # added to each place; it broadcasts to `values`


@dataclass
class Unordered(OpenResult):
    """Values that may come in any order along an axis. A shorter vector is the start of the output."""

    axis: Any  # None: in any order at all
    slack: Callable[[], Any] | None = None  # an absolute tolerance, which is the same along the axis


@dataclass
class Drawn(OpenResult):
    """Random values, and what is known of each element's distribution. Both bounds are inclusive."""

    mean: Any
    std: Any
    low: Any = float("-inf")
    high: Any = float("inf")
    whole: bool = False  # only whole numbers
    distinct: bool = False  # along the last axis
    bits: int | None = None  # the draws are this many bits, packed from the low end of each byte
