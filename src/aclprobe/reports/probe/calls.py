"""One row of a control matrix as the body of a C++ function."""

from collections.abc import Sequence
from typing import Any

from aclprobe.acl.call import Call, Scalar, Tensor
from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.kinds import C_TYPES, POINTER_KINDS
from aclprobe.acl.storage import block_steps, byte_size, can_lay_out, storage_bytes
from aclprobe.contract.model import Contract, Param
from aclprobe.reports.probe import literals
from aclprobe.reports.subject import member_name
from aclprobe.results.trial import Expectation
from aclprobe.targets.arena import ample_room

MAX_LAUNCHED_BYTES = 1 << 30
_ROLES = {"in": "Input", "out": "Output", "inout": "InOut"}
_READERS = {"FLOAT16": "half", "COMPLEX32": "half", "BF16": "bfloat"}
_READERS |= {"FLOAT8_E5M2": "e5m2", "FLOAT8_E4M3FN": "e4m3", "FLOAT8_E8M0": "e8m0"}


def can_launch(call: Call) -> bool:
    """Whether every tensor can be given real memory and contents."""
    return all(
        can_lay_out(tensor) and max(byte_size(tensor.dtype, tensor.numel), storage_bytes(tensor)) <= MAX_LAUNCHED_BYTES
        for tensor in call.tensors()
    )


def named_tensors(call: Call, contract: Contract, directions: Sequence[str]) -> dict[str, Tensor]:
    named: dict[str, Tensor] = {}
    for param, argument in zip(contract.params, call.args, strict=True):
        members = enumerate(argument) if type(argument) is tuple else [(None, argument)]
        if param.direction in directions:
            named |= {member_name(param.name, at): member for at, member in members if type(member) is Tensor}
    return named


class CallWriter:
    """Collects the statements of one function. `needs` gains the helpers that they use."""

    def __init__(self, contract: Contract, call: Call, needs: set[str], *, launch: bool) -> None:
        self.lines: list[str] = []
        self._contract, self._call, self._needs, self._launch = contract, call, needs, launch

    def write_call(self, *, ample: bool) -> None:
        if not self._launch:
            self._needs.add("unlaunched")
            self.lines.append("run.launched = false;  // phase 1 alone, which reads no tensor's memory")
        elif ample:
            self._needs.add("ample")
            room = min(ample_room(self._call), MAX_LAUNCHED_BYTES)
            self.lines.append(f"run.room = {room};  // bytes per tensor, so that accepting this call harms nothing")
        arguments = [self._argument(*pair) for pair in zip(self._contract.params, self._call.args, strict=True)]
        api = literals.identifier(self._call.api)
        listed = ", ".join([*arguments, "&run.workspace_size", "&run.executor"])
        gap = "\n        " if len(listed) + len(api) > 80 else ""
        self.lines += [f"run.phase1({api}GetWorkspaceSize({gap}{listed}));", f"run.phase2({api});"]

    def write_expectation(self, expectation: Expectation) -> None:
        name = member_name(expectation.param, expectation.member)
        dtype = named_tensors(self._call, self._contract, ("out", "inout"))[name].dtype
        width = 2 if DTYPES[dtype].kind == "complex" else 1
        tolerances = [tolerance for tolerance in expectation.tolerances for _ in range(width)]
        self._needs |= {"numbers", "expect"}
        parts = literals.parts(expectation.values, dtype)
        # A golden value may be an integer with more digits than a floating-point output can have.
        values = literals.numbers(map(float, parts) if DTYPES[dtype].kind in ("float", "complex") else parts)
        within = literals.numbers(tolerances) if tolerances else "/* exactly */ {}"
        if expectation.or_nonfinite:
            within += f", /* inf or nan will do at */ {literals.numbers(expectation.or_nonfinite)}"
        self.lines.append(f"run.expect({self.values_of(name, dtype)}, {values}, {within});")

    def values_of(self, name: str, dtype: str) -> str:
        """An expression for an output's values after the launch."""
        if dtype in _READERS or dtype in literals.NATIVE_TYPES:
            reader = _READERS.get(dtype) or f"native<{literals.NATIVE_TYPES[dtype]}>"
        else:
            reader = literals.table_reader(dtype)
        self._needs |= {"values", "numbers", _READERS.get(dtype, "native")}
        halves = ", 2" if DTYPES[dtype].kind == "complex" else ""
        return f"run.values({literals.string(name)}, {reader}{halves})"

    def _argument(self, param: Param, argument: Any) -> str:
        name = literals.identifier(param.name)
        if argument is None or param.kind not in POINTER_KINDS:
            return f"/* {name} */ {'nullptr' if argument is None else literals.plain_value(param.kind, argument)}"
        if param.kind == "string":
            self.lines.append(f"char {name}[] = {literals.string(argument)};")
        else:
            self.lines.append(f"{C_TYPES[param.kind].declaration} {name} = {self._handle(param, argument)};")
        return name

    def _handle(self, param: Param, argument: Any) -> str:
        if type(argument) is not tuple:
            return self._member(param, None, argument)
        c_type = C_TYPES[param.kind]
        self._needs.add("list")
        if c_type.dtype:
            members = literals.braced(literals.plain_value(param.kind, member) for member in argument)
        else:
            members = "{" + "".join(f"\n        {self._member(param, *pair)}," for pair in enumerate(argument)) + "}"
        return f"list<{c_type.element}>(aclCreate{c_type.handle}, {members})"

    def _member(self, param: Param, member: int | None, value: Tensor | Scalar | None) -> str:
        if value is None:
            return "nullptr"
        if isinstance(value, Scalar):
            self._needs |= {"numbers", "pack"}
            return f"aclCreateScalar({literals.packed([value.value], value.dtype)}.data(), {_dtype(value)})"
        return self._tensor(member_name(param.name, member), _ROLES[param.direction], value)

    def _tensor(self, name: str, role: str, tensor: Tensor) -> str:
        fields = [literals.shape(tensor.shape), _dtype(tensor), str(byte_size(tensor.dtype, 1))]
        viewed = tensor.strides is not None or tensor.offset or tensor.storage_shape is not None
        bits, steps = DTYPES[tensor.dtype].bits, block_steps(tensor)
        is_converted = self._launch and (bits < 8 or steps)
        viewed = bool(viewed or is_converted)
        if viewed or tensor.format != "ND":
            fields.append(literals.format_name(tensor.format))
        if viewed:
            fields += [literals.shape(tensor.view_strides), str(tensor.offset), literals.shape(tensor.storage)]
        if is_converted:
            self._needs |= {"converted", "data"}
            fields += [f"/* bits */ {min(bits, 8)}", f"/* blocks */ {literals.braced(map(literals.shape, steps))}"]
        arguments = [literals.string(name), role, literals.braced(fields)]
        if self._launch and role != "Output" and type(tensor.data) is tuple and tensor.data:
            self._needs |= {"numbers", "pack", "data"}
            arguments.append(literals.packed(tensor.data, tensor.dtype))
        return f"run.tensor({', '.join(arguments)})"


def _dtype(value: Tensor | Scalar) -> str:
    return literals.dtype_name(value.dtype)
