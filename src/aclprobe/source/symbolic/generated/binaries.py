"""Reads the JSON files that list the kernels which are built for an operator. They may go beyond its def file."""

from collections.abc import Iterator

import msgspec

from aclprobe.acl.dtypes import dtype_named
from aclprobe.acl.socs import soc_named
from aclprobe.errors import InputError
from aclprobe.source.cpp.modules import Class
from aclprobe.source.cpp.tree import Tree
from aclprobe.source.symbolic.platform import DTYPE, Enumerator


class _BuiltTensor(msgspec.Struct):
    name: str = ""
    dtype: str = ""


class _BuiltKernel(msgspec.Struct):
    inputs: list[_BuiltTensor | list[_BuiltTensor] | None] = []
    outputs: list[_BuiltTensor | list[_BuiltTensor] | None] = []


class _BuiltKernels(msgspec.Struct):
    op_list: list[_BuiltKernel] = []


def _lists(tree: Tree, definition: Class) -> Iterator[tuple[str, str]]:
    """The name of the chip and the text of each."""
    for path in sorted((tree.root / definition.module.file).parent.glob("config/*/*.json")):
        yield path.parent.name, tree.text(path.relative_to(tree.root).as_posix())


def matches_by_size(tree: Tree, definition: Class) -> bool:
    """Whether the operator's kernels also serve unlisted dtypes of the same size."""
    return any("DtypeByte" in text for _, text in _lists(tree, definition))


def built_dtypes(tree: Tree, definition: Class, soc: str) -> dict[str, tuple[Enumerator, ...]]:
    """By the name of the input or output."""
    found: dict[str, dict[Enumerator, None]] = {}
    for chip, text in _lists(tree, definition):
        try:
            kernels = msgspec.json.decode(text, type=_BuiltKernels).op_list if soc_named(chip) == soc else []
        except (InputError, msgspec.DecodeError):
            continue  # a chip that no page describes, or a file of another kind
        for tensor in (each for kernel in kernels for each in (*kernel.inputs, *kernel.outputs)):
            if isinstance(tensor, _BuiltTensor) and (dtype := dtype_named(tensor.dtype)):
                found.setdefault(tensor.name, {})[DTYPE[dtype]] = None
    return {name: tuple(dtypes) for name, dtypes in found.items()}
