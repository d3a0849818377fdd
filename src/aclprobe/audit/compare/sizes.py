"""Variations of a call in the size of one axis, on both sides of each number that page or code has for a shape."""

from collections.abc import Iterator

from aclprobe.acl.call import Call, Tensor
from aclprobe.acl.storage import dense_tensor
from aclprobe.audit.compare.session import AuditSession
from aclprobe.audit.compare.variations import numbers_in
from aclprobe.source.symbolic import terms

_USUAL_BLOCKS = (2, 4, 8, 16, 32, 64)  # for a rule about multiples
_MOST_ELEMENTS = 1 << 62


def resizings(session: AuditSession, call: Call, name: str) -> Iterator[Call]:
    """The tensor changes alone, and with the tensors that have the same size in that axis."""
    position = session.contract.position(name)
    tensor = call.args[position]
    if type(tensor) is not Tensor or not tensor.numel:
        return
    bounds = _bounds(session, name)
    for axis, own in enumerate(tensor.shape):
        rest = tensor.numel // own  # a bound may be on the number of elements
        sizes = {size + step for bound in bounds for size in (bound, bound // rest) for step in (-1, 0, 1)}
        alike = [at for at, other in enumerate(call.args) if _shares_axis(other, tensor, axis)]
        for size in sorted(sizes.union(_USUAL_BLOCKS)):
            if 0 < size * rest < _MOST_ELEMENTS:
                yield from (_resized(call, group, {axis: size}) for group in ([position], alike))
    # With all elements in one axis, a bound on their number is met exactly, whatever sizes the witness has.
    alike = [at for at, other in enumerate(call.args) if type(other) is Tensor and other.shape == tensor.shape]
    ones = dict.fromkeys(range(len(tensor.shape)), 1)
    for size in sorted({bound + step for bound in bounds for step in (-1, 0, 1)} - {0}) if ones else ():
        yield _resized(call, alike, ones | {0: size})


def _bounds(session: AuditSession, name: str) -> set[int]:
    shape = terms.param_mask(session.contract.position(name), "shape")
    checks = (*(each.check for each in session.program.exits), *session.program.ignored)
    tests = {test for check in checks for test in (check.own, *check.when) if terms.reads(test) & shape}
    numbers = [number for test in tests for number in numbers_in(test)]
    numbers += [number for rule in session.about(name, "shape") for number in rule.expression.constants]
    return {number for number in numbers if type(number) is int and 0 < number < _MOST_ELEMENTS}


def _shares_axis(other: object, tensor: Tensor, axis: int) -> bool:
    return type(other) is Tensor and len(other.shape) == len(tensor.shape) and other.shape[axis] == tensor.shape[axis]


def _resized(call: Call, positions: list[int], sizes: dict[int, int]) -> Call:
    for position in positions:
        tensor = call.args[position]
        assert type(tensor) is Tensor
        shape = tuple(sizes.get(axis, own) for axis, own in enumerate(tensor.shape))
        call = call.with_argument(position, dense_tensor(shape, tensor.dtype, tensor.format))
    return call
