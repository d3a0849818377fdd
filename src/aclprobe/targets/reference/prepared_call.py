"""What phase 1 leaves for phase 2."""

from collections.abc import Callable
from math import prod
from typing import TYPE_CHECKING, Any

from aclprobe.acl.call import Call, Tensor
from aclprobe.acl.shapes import Shape
from aclprobe.acl.statuses import INNER_FIND_KERNEL_ERROR, VECTOR_CORE_EXCEPTION
from aclprobe.contract.model import Contract
from aclprobe.errors import AclprobeError
from aclprobe.targets.reference.blocks import blocks, can_be_cut

if TYPE_CHECKING:
    from aclprobe.operators import Definition, Values

Kernel = Callable[["Values"], None]


class Refusal(AclprobeError):
    """A status other than success, and the text that aclGetRecentErrMsg would give."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} (status {self.status})"


class NoKernel(Refusal):
    """The arguments passed, but the reference cannot compute them. This does not mean that the call is wrong."""

    @classmethod
    def of(cls, api: str, reason: str) -> "NoKernel":
        return cls(INNER_FIND_KERNEL_ERROR, f"{api}: the CPU reference cannot compute this call: {reason}")


class PreparedCall:
    """An accepted call. A fault is planted by setting `launch_error`, or by wrapping `kernel`."""

    def __init__(self, call: Call, contract: Contract, definition: "Definition | None", legal: bool) -> None:
        self.call = call
        self.contract = contract
        self.definition = definition
        self.legal = legal
        self.must_fill_outputs = False  # for a call that the page forbids, whose outputs may have any size
        self.launch_error: Refusal | None = None
        self.overlooked: Refusal | None = None  # of phase 1; the caller gets it if the kernel fails
        self.new_shapes: dict[int, Shape] = {}  # by position, after a run: those that depend on the data
        self._has_kernel = False
        self.kernel: Kernel = self.compute_into
        # Given the results and the views, it may deliver a result without a copy, and leave None in its place.
        self.deliver: Callable[[Values, Values], None] | None = None

    def launch(self) -> None:
        """Phase 2."""
        if self.launch_error:
            raise self.launch_error
        if not self._has_kernel and (reason := self.why_no_kernel()):
            raise NoKernel.of(self.call.api, reason)
        self._has_kernel = True

    def why_no_kernel(self) -> str | None:
        from aclprobe.operators import torch_available

        if self.definition is None:
            return "the API has a contract but no operator definition; add one with --definitions"
        if self.definition.needs_torch and not torch_available():
            return "its definition needs torch; install aclprobe[torch]"
        if not self.definition.can_compute(self.call):
            return "its definition does not cover these dtypes, formats or values"
        return None

    def layouts(self) -> dict[int, Tensor]:
        """By position: the tensors that the library reads or writes in another way than they are described."""
        return self.definition.layouts(self.call) if self.definition else {}

    def use_layouts(self, layouts: dict[int, Tensor]) -> None:
        """Before the launch: the arrays of these tensors will be as the new descriptions say."""
        for position, tensor in layouts.items():
            self.call = self.call.with_argument(position, tensor)

    def run(self, arrays: "Values") -> None:
        """The kernel, on a writable view of each tensor. A device would report its Refusal at the synchronize."""
        self.launch()
        try:
            self.kernel(arrays)
        except Exception as error:  # a definition may be the user's code, and the data may be anything
            if self.overlooked:
                raise NoKernel(self.overlooked.status, self.overlooked.message) from error
            if isinstance(error, Refusal):
                raise
            reason = cause_of(error)
            if self.legal and not isinstance(error, MemoryError):
                raise Refusal(VECTOR_CORE_EXCEPTION, f"{self.call.api}: the kernel failed: {reason}") from error
            raise NoKernel.of(self.call.api, reason) from error

    def compute(self, arrays: "Values") -> "Values":
        """The results, without writing them."""
        return self._compute(self.call, arrays)

    def _compute(self, call: Call, arrays: "Values") -> "Values":
        assert self.definition is not None
        params = self.contract.params
        inputs = [None if p.direction == "out" else array for p, array in zip(params, arrays, strict=True)]
        return self.definition.compute(call, inputs if self.definition.takes_views else _dense(inputs), self.new_shapes)

    def compute_into(self, arrays: "Values") -> None:
        assert self.definition is not None
        if self.definition.pointwise and not self.must_fill_outputs and can_be_cut(arrays):
            for call, block in blocks(self.call, arrays):
                self.definition.store(call, self._compute(call, block), block)
            return
        results = self.compute(arrays)
        for position, shape in self.new_shapes.items():
            if arrays[position] is not None and prod(shape) > arrays[position].size:
                raise ValueError(f"{self.contract.names[position]} has no room for a result of shape {list(shape)}")
        if self.must_fill_outputs and (name := self._unfilled(results, arrays)):
            raise NoKernel.of(self.call.api, f"the result has another size than {name}")
        if self.deliver:
            self.deliver(results, arrays)
        self.definition.store(self.call, results, arrays)

    def _unfilled(self, results: "Values", arrays: "Values") -> str | None:
        for position, (name, result, view) in enumerate(zip(self.contract.names, results, arrays, strict=True)):
            if position in self.new_shapes:
                continue
            pairs = zip(result, view, strict=True) if isinstance(result, list | tuple) else [(result, view)]
            if any(ours is not None and ours.size != theirs.size for ours, theirs in pairs):
                return name
        return None


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, AclprobeError) else f"{type(error).__name__}: {error}"


def _dense(array: Any) -> Any:
    if isinstance(array, list | tuple):
        return [_dense(member) for member in array]
    return array if array is None or array.flags.c_contiguous else array.copy()
