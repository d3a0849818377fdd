"""One definition per API: valid data, golden values, and rules for output shapes. It imports torch only on use."""

from aclprobe.acl.call import STYLES
from aclprobe.operators import data
from aclprobe.operators.answers import Drawn, Indices, Leading, Levels, Loose, TopIndices, Unordered, Unsigned
from aclprobe.operators.compare.golden import SENTINEL, Golden
from aclprobe.operators.declare import elementwise, op, torch_op
from aclprobe.operators.definition import Definition
from aclprobe.operators.evaluation import DefinitionError
from aclprobe.operators.lazy_torch import F, load_torch, torch, torch_available
from aclprobe.operators.operands import Values, converted
from aclprobe.operators.registry import Definitions
from aclprobe.operators.samples import Sample
from aclprobe.operators.signature import NamedCall
from aclprobe.operators.tolerance import CLOSE, EXACT, MOVED, ROUNDED, SUM, Tolerance
from aclprobe.operators.twins import compare_twins

__all__ = [
    "CLOSE",
    "EXACT",
    "MOVED",
    "ROUNDED",
    "SENTINEL",
    "STYLES",
    "SUM",
    "Definition",
    "DefinitionError",
    "Definitions",
    "Drawn",
    "F",
    "Golden",
    "Indices",
    "Leading",
    "Levels",
    "Loose",
    "NamedCall",
    "Sample",
    "Tolerance",
    "TopIndices",
    "Unordered",
    "Unsigned",
    "Values",
    "compare_twins",
    "converted",
    "data",
    "elementwise",
    "load_torch",
    "op",
    "torch",
    "torch_available",
    "torch_op",
]
