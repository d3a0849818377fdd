"""The CPU reference: contracts decide phase 1, and definitions are the kernels."""

from aclprobe.targets.reference.library import FAULT_SETS, Reference
from aclprobe.targets.reference.plan import NoKernel, Plan, Refusal

__all__ = ["FAULT_SETS", "NoKernel", "Plan", "Reference", "Refusal"]
