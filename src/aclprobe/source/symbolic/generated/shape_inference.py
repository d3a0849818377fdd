"""Follows INFER_SHAPE into the operator's own function, which gives the shapes of a kernel's results."""

import re

from aclprobe.acl.statuses import INNER_NULLPTR
from aclprobe.source.cpp.modules import Function, Project
from aclprobe.source.symbolic import terms
from aclprobe.source.symbolic.checks import Fallible
from aclprobe.source.symbolic.generated.contexts import ShapeContext, TilingContext, is_list
from aclprobe.source.symbolic.interpreter.machine import Machine
from aclprobe.source.symbolic.models.call import LibraryCall
from aclprobe.source.symbolic.models.executor import forget_output_shapes, kernel_arguments
from aclprobe.source.symbolic.terms import Value, is_op

_REGISTERED = re.compile(r"IMPL_OP(?:_INFERSHAPE)?\(\s*(\w+)")


def _function(project: Project, operator: str) -> Function | None:
    registration = re.compile(rf"IMPL_OP(?:_INFERSHAPE)?\(\s*{operator}\s*\)[^;]*?\.\s*InferShape\(\s*([\w:]+)")
    for module in map(project.module, project.tree.mentioning(_REGISTERED, "infer").get(operator, ())):
        if found := registration.search(module.code):
            return next(iter(project.functions(found[1].rpartition("::")[2], module)), None)
    return None


def infer_shape(machine: Machine, call: LibraryCall) -> Value:
    state, args = machine.state, kernel_arguments(call)
    function = _function(state.project, call.nodes[0][2]) if call.nodes and call.nodes[0][0] == "name" else None
    outputs = args.get("OP_OUTPUT", ())
    if function is None or state.cells.open_loops or not all(map(_is_one_tensor, outputs)):
        return forget_output_shapes(call)
    inputs = [(value, "DYNAMIC" if is_list(value) else "OPTIONAL") for value in args.get("OP_INPUT", ())]
    unknown = terms.opaque(terms.reads(tuple(call.values)))
    before = [state.tensors.attribute(output, "shape") for output in outputs]
    cells = [state.cells.new(() if is_op(shape, "opaque") else shape) for shape in before]
    context = ShapeContext(state, TilingContext(call.nodes[0][2], inputs, [], list(args.get("OP_ATTR", ()))), cells)
    writes, earlier = len(state.cells.written), len(state.recorder.fatal)
    status = machine.invoker.invoke(function, [context])
    for unread in state.recorder.fatal[earlier:]:
        if not unread.check.crash:
            unread.value = INNER_NULLPTR  # whatever this code refuses, the l0op function returns null
    # An unknown status means that the context went to code that was not followed, which may write any shape.
    is_followed = terms.is_known(last := status.otherwise if type(status) is Fallible else status) or is_op(last, "if")
    for output, cell in zip(outputs, cells, strict=True):
        is_written = is_followed and cell in state.cells.written[writes:]
        state.tensors.set_attribute(output, "shape", _where_written(cell.value, unknown) if is_written else unknown)
    return status


def _where_written(shape: Value, unknown: Value) -> Value:
    """An output that is written on some paths only may be left out on the others, so its shape is unknown there."""
    if is_op(shape, "if"):
        test, first, second = shape.args
        return terms.choose(test, first, _where_written(second, unknown))
    return unknown if shape == () else shape


def _is_one_tensor(value: Value) -> bool:
    if is_op(value, "if"):
        return all(map(_is_one_tensor, value.args[1:]))
    return value is None or is_op(value, "tensor") or (is_op(value, "param") and value.args[2] == "tensor")
