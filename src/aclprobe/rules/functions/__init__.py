"""The functions that a rule may call. Each is pure and bounded, and raises where it has no answer."""

from aclprobe.rules.functions import basic, dtypes, indexing, layers, matrices, sequences, shapes, windows
from aclprobe.rules.functions.registry import FUNCTIONS, TRAITS

__all__ = ["FUNCTIONS", "TRAITS", "basic", "dtypes", "indexing", "layers", "matrices", "sequences", "shapes", "windows"]
