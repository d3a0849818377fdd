"""The reference as a library: a toolkit with aclnn's C ABI, and the same two phases on NumPy arrays."""

from aclprobe.sdk.arrays import Executor, Formatted, Library
from aclprobe.targets.reference import NoKernel, Refusal

__all__ = ["Executor", "Formatted", "Library", "NoKernel", "Refusal"]
