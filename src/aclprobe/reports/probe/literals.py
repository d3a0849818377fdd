"""Values as C++ source."""

import re
from collections.abc import Iterable, Sequence
from math import isfinite, isnan
from typing import Any

import numpy as np

from aclprobe.acl.dtypes import DTYPES, integer_range
from aclprobe.acl.formats import FORMATS, format_enumerator
from aclprobe.acl.kinds import C_TYPES, Kind
from aclprobe.acl.storage import COMPLEX_PARTS, UNREPRESENTABLE, codes_of, rounded, values_of_codes
from aclprobe.contract.call_json import read_number
from aclprobe.reports.privacy import printable

# The C++ type of an element, or of each half of a complex one. Other dtypes are written as their bits.
NATIVE_TYPES = {"FLOAT": "float", "DOUBLE": "double", "COMPLEX64": "float", "COMPLEX128": "double", "BOOL": "uint8_t"}
NATIVE_TYPES |= {f"{sign}INT{bits}": f"{sign.lower()}int{bits}_t" for sign in ("", "U") for bits in (8, 16, 32, 64)}
_FIRST_RECENT_DTYPE, _FIRST_RECENT_FORMAT = 34, 50  # older headers lack the names from these codes on
_RESERVED = frozenset(
    """alignas alignof and asm auto bitand bitor bool break case catch char class compl const constexpr continue
    decltype default delete do double else enum errno explicit export extern false float for friend goto if inline
    int linux long mutable namespace new noexcept not nullptr operator or private protected public register return
    short signed sizeof static stderr stdin stdout struct switch template this throw true try typedef typeid
    typename union unix unsigned using virtual void volatile while xor NAN INFINITY NULL EOF
    run pack list numbers native half bfloat e5m2 e4m3 e8m0 std Input Output InOut""".split()  # noqa: SIM905
)
_LINE = 100


def identifier(name: str) -> str:
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    return f"{name}_" if name in _RESERVED else name


def comment(text: str) -> str:
    """Text for a // comment: a backslash at its end would swallow the next line."""
    return re.sub(r"(\\|\?\?/| )+$", "", " ".join(printable(text).split()))


def string(text: str) -> str:
    plain = (chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(plain)}"'


def dtype_name(dtype: str) -> str:
    code = DTYPES[dtype].code
    return f"ACL_{dtype}" if code < _FIRST_RECENT_DTYPE else f"static_cast<aclDataType>({code}) /* {dtype} */"


def format_name(name: str) -> str:
    code = FORMATS[name]
    return format_enumerator(name) if code < _FIRST_RECENT_FORMAT else f"static_cast<aclFormat>({code}) /* {name} */"


def _integer(value: int) -> str:
    least, greatest = integer_range("INT64")
    return "INT64_MIN" if value == least else f"{value}u" if value > greatest else str(value)


def _real(value: float, *, single: bool) -> str:
    if single:
        with np.errstate(over="ignore"):
            value = float(np.float32(value))
    if not isfinite(value):
        return "NAN" if isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
    return f"{np.float32(value)!s}f" if single else repr(value)


def plain_value(kind: Kind, value: Any) -> str:
    """An argument that is passed by value, or one member of an array."""
    if kind == "dtype":
        return dtype_name(value)
    dtype = C_TYPES[kind].dtype
    if dtype == "BOOL":
        return "true" if value else "false"
    return _real(float(value), single=dtype == "FLOAT") if dtype in ("FLOAT", "DOUBLE") else _integer(value)


def braced(members: Iterable[str]) -> str:
    return "{" + ", ".join(members) + "}"


def shape(sizes: Iterable[int]) -> str:
    return braced(map(_integer, sizes))


def _word_string(words: Iterable[str]) -> str:
    """Numbers in a string compile in no time, however many they are; an initialiser list does not."""
    text = " ".join(words)
    if len(text) <= _LINE // 2:
        return f'"{text}"'
    return "".join(f'\n        "{line}"' for line in re.findall(rf".{{1,{_LINE}}}(?: |$)", text))


def numbers(values: Iterable[Any]) -> str:
    return f"numbers({_word_string(str(int(value) if type(value) is bool else value) for value in values)})"


def table_reader(dtype: str) -> str:
    """A function that gives the value for the bits of an element of at most 8 bits."""
    values = values_of_codes(np.arange(1 << DTYPES[dtype].bits, dtype=np.uint8), dtype).astype(np.float64)
    return f"[](const uint8_t* code) {{ static const Numbers all = {numbers(values.tolist())}; return all[*code]; }}"


def parts(values: Iterable[Any], dtype: str) -> list[Any]:
    """Real numbers: two for each element of a complex dtype."""
    read = [read_number(value) for value in values]
    if DTYPES[dtype].kind == "complex":
        return [part for value in read for part in (value.real, value.imag)]
    return [value.real if type(value) is complex else value for value in read]


def packed(values: Sequence[Any], dtype: str) -> str:
    """An expression for the bytes of these values in this dtype."""
    reals = parts(values, dtype)
    if dtype == "BOOL":
        return f"pack<uint8_t>({_word_string(str(int(bool(value))) for value in reals)})"
    if DTYPES[dtype].kind == "integer" and dtype in NATIVE_TYPES:
        least, greatest = integer_range(dtype)
        wrapped = ((int(value) - least) % (greatest - least + 1) + least if isfinite(value) else 0 for value in reals)
        return f"pack<{NATIVE_TYPES[dtype]}>({_word_string(map(str, wrapped))})"
    part_dtype = COMPLEX_PARTS.get(dtype, dtype)
    if part_dtype in UNREPRESENTABLE:  # zeros, as when the call was run
        return f"pack<uint8_t>({_word_string('0' for _ in reals)})"
    with np.errstate(over="ignore", invalid="ignore"):
        array = rounded(np.array(reals, np.float64), part_dtype)
    if dtype in NATIVE_TYPES:
        return f"pack<{NATIVE_TYPES[dtype]}>({_word_string(map(str, array))})"
    codes = codes_of(array, part_dtype)
    bits = _word_string(map(hex, codes.tolist()))
    shown = " ".join(format(float(value), ".5g") for value in array[:8]) + (" ..." if array.size > 8 else "")
    return f"pack<uint{8 * codes.itemsize}_t>({bits} /* {shown} */)"
