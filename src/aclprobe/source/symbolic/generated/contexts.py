"""Models the contexts from which an operator's tiling and shape inference read the call."""

import re
from dataclasses import dataclass, field

from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.arithmetic import binary, signed
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import Value, choose, is_null, is_op, opaque, reads
from aclprobe.source.symbolic.values import Address, Cell, Native

_SLOT_METHOD = re.compile(r"Get(Required|Optional|Dynamic)?(Input|Output)(Shape|Desc|Tensor)")
_VIEW_METHOD = re.compile(r"(?:Get)?(Required|Optional|Dynamic)?(Input|Output)(Stride|IsView)")
_ATTR_METHODS = ("GetAttrPointer", "GetInt", "GetFloat", "GetBool", "GetStr", "GetListInt", "GetListFloat")

Slots = list[tuple[Value, Value]]  # each argument with its ParamType


def is_list(value: Value) -> bool:
    if is_op(value, "if"):
        return is_list(value.args[1]) or is_list(value.args[2])
    return bool(value.args[2] == "tensor_list") if is_op(value, "param") else terms.is_array(value)


@dataclass(eq=False)
class _Instances(Native):
    """gert::AnchorInstanceInfo: how many tensors the caller passed for one input."""

    value: Value

    def method(self, name: str, args: list[Value]) -> Value:
        if name != "GetInstanceNum" or is_op(self.value, "opaque"):
            return opaque(reads(self.value))
        return choose(is_null(self.value), 0, terms.length(self.value) if is_list(self.value) else 1)


@dataclass(eq=False)
class TilingContext(Native):
    """gert::TilingContext and its attributes. The getters of a shape, a description or a tensor give the argument."""

    operator: str
    inputs: Slots
    outputs: Slots
    attrs: list[Value]
    compile_info: Value = None  # what the operator's TilingParse function has filled in

    def reads(self) -> int:
        return reads((*self.inputs, *self.outputs, *self.attrs))

    def method(self, name: str, args: list[Value]) -> Value:
        position = signed(args[0]) if args else None
        if name in ("GetAttrs", "GetComputeNodeInfo"):
            return self
        if name == "GetNodeType":
            return self.operator
        if name == "GetAttrNum":
            return len(self.attrs)
        if name == "GetIrInputsNum":
            return len(self.inputs)
        if name in ("GetInputInstanceInfo", "GetIrInputInstanceInfo") and position in range(len(self.inputs)):
            return _Instances(self.inputs[position][0])  # type: ignore[index]
        if name in ("GetCompileInfo", "GetCompiledInfo") and self.compile_info is not None:
            return self.compile_info
        if name in ("GetPlatformInfo", "GetNodeName", "GetRawTilingData", "GetTilingData", "GetWorkspaceSizes"):
            return terms.pointer_to(opaque())
        if name in _ATTR_METHODS:
            if isinstance(position, int) and 0 <= position < len(self.attrs):
                return terms.pointer_to(self.attrs[position])
            return opaque(reads(tuple(self.attrs)))
        if found := _SLOT_METHOD.fullmatch(name):
            slots = self.inputs if found[2] == "Input" else self.outputs
            return self._slot(slots, position, found[1], args[1:])
        if found := _VIEW_METHOD.fullmatch(name):
            # A contiguous tensor is taken to carry no strides. Whether another does is up to the framework.
            tensor = self.method(f"Get{found[1] or ''}{found[2]}Tensor", args)
            contiguous = tensor is None or terms.attribute(tensor, "contiguous")
            is_plain = terms.any_of((is_null(tensor), contiguous))
            return choose(is_plain, None if found[3] == "Stride" else False, opaque(reads(contiguous)))
        return opaque(self.reads() if "Instance" in name or "Num" in name else 0)

    def _slot(self, slots: Slots, position: Value, addressing: str | None, rest: list[Value]) -> Value:
        unknown = opaque(reads(tuple(slots)))
        if not (isinstance(position, int) and 0 <= position < len(slots)):
            return unknown
        value, presence = slots[position]
        if addressing == "Dynamic" and rest:
            index = signed(rest[0])
            if not is_list(value):
                return (
                    unknown
                    if presence == "DYNAMIC" and value is not None
                    else choose(binary("==", index, 0), value, None)
                )
            return _member_or_null(value, index)
        if is_list(value):
            value = _member_or_null(value, 0) if addressing else terms.member(value, 0)
        elif value is not None and (presence == "DYNAMIC" or (is_op(value, "param") and value.args[2] != "tensor")):
            return opaque(reads(value))
        # Without Required or Optional, the position counts the tensors that the caller passed.
        shifted = terms.any_of([_is_not_one_tensor(*slot) for slot in ([] if addressing else slots[:position])])
        return choose(shifted, unknown, value)


def _member_or_null(tensors: Value, index: Value) -> Value:
    absent = terms.any_of((is_null(tensors), binary(">=", index, terms.length(tensors))))
    return choose(absent, None, terms.member(tensors, index))


def _is_not_one_tensor(value: Value, presence: Value) -> Value:
    if presence == "DYNAMIC":
        return terms.any_of((is_null(value), binary("!=", terms.length(value), 1)))
    return presence == "OPTIONAL" and is_null(value)


@dataclass(eq=False)
class ShapeContext(Native):
    """gert::InferShapeContext. It gives pointers to shapes, and those of the outputs are written through."""

    state: PassState
    call: TilingContext
    shapes: list[Cell] = field(default_factory=list)  # of the outputs

    def reads(self) -> int:
        return self.call.reads()

    def method(self, name: str, args: list[Value]) -> Value:
        if name == "GetOutputShape":
            position = signed(args[0]) if args else None
            if isinstance(position, int) and 0 <= position < len(self.shapes):
                return Address(self.shapes[position])
            for cell in self.shapes:
                self.state.cells.store(cell, opaque(self.reads()))
            return opaque(self.reads())
        value = self.call.method(name, args)
        if name.endswith("InputShape") and value is not None:
            shape = self.state.tensors.attribute(value, "original shape")
            return choose(is_null(value), None, terms.pointer_to(shape))
        return value
