"""Output shapes of matrix products and of operators that slide a window."""

from aclprobe.acl.shapes import Shape
from aclprobe.contract.functions.registry import rule_function
from aclprobe.contract.functions.shapes import broadcast


@rule_function
def matmul_shape(left: Shape, right: Shape) -> Shape:
    columns = right[-1:] if len(right) > 1 else ()
    return broadcast(left[:-2], right[:-2]) + left[-2:-1] + columns
