"""The toolkit's enumerators, as the source spells them."""

import re
import sys
from functools import cache
from zlib import crc32

from aclprobe.acl import promotion
from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.formats import FORMATS, PRIVATE_FORMATS
from aclprobe.acl.statuses import STATUS_NAMES

GRAPH_FAILED = 0xFFFFFFFF
GRAPH_PARAM_INVALID = 50331649
FOREIGN = 1000  # and above: enumerators that no caller of aclnn can pass


class Enumerator(int):
    """A dtype or a format: a number to C++, and a name in a rule."""

    name: str


def _enumerator(name: str, code: int) -> Enumerator:
    member = Enumerator(code)
    member.name = name
    return member


UNDEFINED = _enumerator("UNDEFINED", 28)
DTYPE = {name: _enumerator(name, dtype.code) for name, dtype in DTYPES.items()} | {"DT_UNDEFINED": UNDEFINED}
FORMAT = {name: _enumerator(name, code) for name, code in FORMATS.items()}
PRIVATE = tuple(FORMAT[name] for name in PRIVATE_FORMATS)
# A generated entry point gives these to its tiling as ND. So it does DHWCN, which no caller of aclnn can pass.
LIKE_ND = tuple(FORMAT[name] for name in ("NCL", "NCHW", "NHWC", "NCDHW"))
_DTYPE_NAME = {int(code): name for name, code in DTYPE.items()}
FLOATS, COMPLEXES = (
    tuple(DTYPE[name] for name, dtype in DTYPES.items() if dtype.kind == kind) for kind in ("float", "complex")
)
INTEGERS = tuple(DTYPE[f"{sign}INT{bits}"] for sign in ("", "U") for bits in (8, 16, 32, 64))

_VERSIONS = ("910", "910B", "910_93", "950", "910E", "310", "310P", "310B", "310C", "610LITE")
SOC_VERSION = {"910": 0, "A2": 1, "A3": 2, "A5": 3, "310P": 6, "310B": 7}
TILING_SOC_VERSION = SOC_VERSION | {"A3": SOC_VERSION["A2"]}  # platform_ascendc does not tell the two apart
CUBE_CORES = {"A2": (20, 24), "A3": (20, 24), "A5": (4, 36)}  # the fewest and the most; each has two vector cores
NPU_ARCH = {"910": 1001, "A2": 2201, "A3": 2201, "A5": 3510, "310P": 2002, "310B": 3002}

_CONSTANTS: dict[str, object] = {
    **{name: status for status, name in STATUS_NAMES.items()},
    **{f"ASCEND{name}": number for number, name in enumerate(_VERSIONS)},
    **{f"{prefix}{name}": code for name, code in DTYPE.items() for prefix in ("DT_", "ACL_")},
    **{f"{prefix}{name}": code for name, code in FORMAT.items() for prefix in ("FORMAT_", "ACL_FORMAT_")},
    **{f"INT{bits}_MAX": (1 << bits - 1) - 1 for bits in (8, 16, 32, 64)},
    **{f"INT{bits}_MIN": -(1 << bits - 1) for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}_MAX": (1 << bits) - 1 for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("ACL_SUCCESS", "GRAPH_SUCCESS", "OK", "EOK", "RT_ERROR_NONE", "HCCL_SUCCESS", "SUCCESS"), 0),
    **{f"DIM_{number}": number for number in range(17)},
    **dict.fromkeys(("DT_UNDEFINED", "ACL_DT_UNDEFINED"), UNDEFINED),
    **{name: name for name in ("REQUIRED", "OPTIONAL", "DYNAMIC", "STRICT")},
    "ASCEND910_95": 3,
    "KIRINX90": 10,
    "KIRIN9030": 11,
    "ASCEND350": 12,
    "DAV_RESV": 0xFFFF,
    **dict.fromkeys(("GRAPH_FAILED", "FAILED"), GRAPH_FAILED),
    "GRAPH_PARAM_INVALID": GRAPH_PARAM_INVALID,
    "INT_MAX": (1 << 31) - 1,
    "INT_MIN": -(1 << 31),
    "INFINITY": float("inf"),
    "NULL": None,
    "npos": -1,
    "kInvalidDimValue": -(1 << 63),
    "FLT_EPSILON": 2.0**-23,
    "DBL_EPSILON": sys.float_info.epsilon,
    "MAX_DIM_NUM": 25,
    "MAX_SUPPORT_DIMS_NUMS": 8,
}


@cache
def toolkit_constant(name: str) -> object:
    """Raises KeyError for a name that the toolkit does not have."""
    if re.fullmatch(r"DAV_\d+", name):
        return int(name[4:])
    if name not in _CONSTANTS and re.fullmatch(r"(DT|FORMAT)_[A-Z0-9_]+", name):
        return _enumerator(name, FOREIGN + crc32(name.encode()))
    return _CONSTANTS[name]


def is_error_status(value: object) -> bool:
    return type(value) is int and (
        value in (GRAPH_FAILED, GRAPH_PARAM_INVALID) or (value in STATUS_NAMES and value > 0)
    )


def promote(first: int, second: int) -> int:
    names = _DTYPE_NAME[first], _DTYPE_NAME[second]
    if promotion.promotion_is_disputed(*names):
        raise ValueError("the toolkit's table differs from the documented one")
    return DTYPE[promotion.promote_tensors(*names) or "DT_UNDEFINED"]


def can_cast(source: int, target: int) -> bool:
    """The toolkit's CanCast, which also accepts an undefined dtype."""
    return not (
        (source in COMPLEXES and target not in COMPLEXES)
        or (source in FLOATS and target in INTEGERS)
        or (target == DTYPE["BOOL"] != source)
    )


def dtype_bytes(dtype: int) -> int:
    bits = DTYPES[_DTYPE_NAME[dtype]].bits
    if bits < 8:
        raise ValueError("less than a byte")
    return bits // 8
