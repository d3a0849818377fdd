"""Which arguments a long condition is about."""

from functools import reduce
from operator import or_

from aclprobe.source.symbolic.terms import SymbolicTerm, Value, positions, reads

_MAX_DEPTH = 60
_MOST_SUBJECTS = 6


class Subjects:
    """A size that tiling has chosen by the layout depends on many arguments, but is the size of only a few."""

    def __init__(self) -> None:
        self._masks: dict[SymbolicTerm, int] = {}

    def of(self, value: Value, depth: int = _MAX_DEPTH) -> int:
        """Like `reads`, but without the tests that only choose among the values of arguments."""
        if type(value) is not SymbolicTerm or not depth:
            return reads(value)
        if value not in self._masks:
            parts = value.args[1:] if value.op == "if" and reads(value.args[1:]) else value.args
            masks = [mask for part in parts if (mask := self.of(part, depth - 1))]
            # A flag such as "the call takes this route" may depend on nearly all arguments, and is about none.
            mask = reduce(or_, [each for each in masks if len(positions(each)) <= _MOST_SUBJECTS] or masks, 0)
            self._masks[value] = value.reads & (mask if value.op not in ("param", "opaque") else value.reads)
        return self._masks[value]
