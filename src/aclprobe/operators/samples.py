"""Whole legal calls that a definition builds itself, for operators whose arguments must agree in many ways."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from aclprobe.acl.call import Argument, Tensor
from aclprobe.acl.storage import dense_tensor
from aclprobe.rules.functions.registry import Chance

_Option = TypeVar("_Option")
_LARGE_BUDGET = 1 << 16
_AXES = 3  # a size is drawn as if this many axes shared the budget


class Sample:
    """The source of chance for one call.

    In `turn` 0 every answer is the plainest: the first option, no, the lower bound. In a later turn, the first
    `choice` takes its options in order. Without a turn, all is left to chance.
    """

    def __init__(self, chance: Chance, soc: str, budget: int, turn: int = -1, empty: bool = False) -> None:
        self.soc = soc
        self.budget = budget  # about how many elements a tensor should have
        self.has_empty_axis = False
        self._chance = chance
        self._turn = turn
        self._wants_empty_axis = empty

    @property
    def is_large(self) -> bool:
        """Whether it is time for the sizes of real models."""
        return self.budget >= _LARGE_BUDGET

    def choice(self, *options: _Option) -> _Option:
        if self._turn > 0:
            turn, self._turn = self._turn, -1
            return options[turn % len(options)]
        return options[self.integer(0, len(options) - 1)]

    def chance(self, probability: float = 0.5) -> bool:
        return self._turn != 0 and self._chance() < probability

    def integer(self, low: int, high: int) -> int:
        """Both bounds are included."""
        return low if self._turn == 0 else low + int(self._chance() * (max(high, low) - low + 1))

    def size(self, multiple: int = 1, most: int | None = None) -> int:
        """The size of an axis. It is 0 only in a call that should have an empty tensor."""
        if self._wants_empty_axis and not self.has_empty_axis and self.chance():
            self.has_empty_axis = True
            return 0
        limit = round(1.5 * self.budget ** (1 / _AXES))
        steps = max(1, min(-(-limit // multiple), limit if most is None else most // multiple))
        return multiple * self.integer(min(2, steps) if self._turn == 0 and multiple == 1 else 1, steps)

    def tensor(self, shape: Sequence[int], dtype: str, format: str = "ND") -> Tensor:
        return dense_tensor(tuple(shape), dtype, format)


SampleFunction = Callable[[Sample], Mapping[str, Argument]]
Sampler = Callable[[Sample], tuple[Argument, ...] | None]  # it gives the arguments in the prototype's order
