"""The kinds of argument, and the one table that maps them to C for cffi, headers and probes."""

from typing import Literal, NamedTuple

Kind = Literal[
    "tensor",
    "tensor_list",
    "scalar",
    "scalar_list",
    "int_array",
    "float_array",
    "bool_array",
    "string",
    "dtype",
    "bool",
    "int64",
    "int32",
    "int8",
    "uint64",
    "uint32",
    "float",
    "double",
]


class CType(NamedTuple):
    declaration: str
    handle: str | None = None  # the X of aclCreateX and aclDestroyX
    element: str | None = None  # the C type of a list's members
    dtype: str | None = None  # the dtype of the value, or of an array's members


C_TYPES: dict[Kind, CType] = {
    "tensor": CType("aclTensor*", "Tensor"),
    "tensor_list": CType("aclTensorList*", "TensorList", "aclTensor*"),
    "scalar": CType("aclScalar*", "Scalar"),
    "scalar_list": CType("aclScalarList*", "ScalarList", "aclScalar*"),
    "int_array": CType("aclIntArray*", "IntArray", "int64_t", "INT64"),
    "float_array": CType("aclFloatArray*", "FloatArray", "float", "FLOAT"),
    "bool_array": CType("aclBoolArray*", "BoolArray", "bool", "BOOL"),
    "string": CType("char*"),
    "dtype": CType("aclDataType"),
    "bool": CType("bool", dtype="BOOL"),
    "int64": CType("int64_t", dtype="INT64"),
    "int32": CType("int32_t", dtype="INT32"),
    "int8": CType("int8_t", dtype="INT8"),
    "uint64": CType("uint64_t", dtype="UINT64"),
    "uint32": CType("uint32_t", dtype="UINT32"),
    "float": CType("float", dtype="FLOAT"),
    "double": CType("double", dtype="DOUBLE"),
}
POINTER_KINDS = frozenset(kind for kind, c_type in C_TYPES.items() if c_type.declaration.endswith("*"))
LIST_KINDS = frozenset(kind for kind, c_type in C_TYPES.items() if c_type.element)
TENSOR_KINDS: frozenset[Kind] = frozenset({"tensor", "tensor_list"})
UNSIGNED_KINDS: frozenset[Kind] = frozenset({"uint64", "uint32"})
INTEGER_KINDS: frozenset[Kind] = UNSIGNED_KINDS | {"int64", "int32", "int8"}

_KIND_OF_DECLARATION: dict[str, Kind] = {c_type.declaration: kind for kind, c_type in C_TYPES.items()}
_KIND_OF_DECLARATION |= {"int": "int32", "op::DataType": "dtype"}


def kind_of_declaration(c_type: str) -> Kind | None:
    """The kind of a C parameter type, however it is spaced or const-qualified."""
    words = c_type.replace("*", " * ").split()
    return _KIND_OF_DECLARATION.get("".join(word for word in words if word != "const"))
