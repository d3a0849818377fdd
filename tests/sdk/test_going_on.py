"""With `goes_on`, a call that would be refused is computed if it can be."""

import ml_dtypes
import numpy as np
import pytest

from aclprobe.acl.call import Call, Tensor
from aclprobe.targets.reference import NoKernel, Refusal
from aclprobe.targets.reference.predicted import reference_of


def reference(catalog, goes_on):
    return reference_of(catalog, None, strict=False, warn=lambda _: None, goes_on=goes_on)


def status_of_plan(reference, call):
    with pytest.raises(Refusal) as refused:
        reference.plan(call)
    return refused.value.status


def test_a_dtype_that_the_chip_lacks_is_computed(catalog):
    tensor = Tensor((2,), "BF16", "ND")
    call = Call("aclnnAbs", "310P", (tensor, tensor))
    assert status_of_plan(reference(catalog, False), call) == 161002
    x = np.array([-1, 2], ml_dtypes.bfloat16)
    out = np.zeros_like(x)
    reference(catalog, True).plan(call).run([x, out])
    assert out.tolist() == [1, 2]


def test_a_choice_that_only_another_chip_has_is_computed(catalog):
    call = Call("aclnnReduceSum", "310P", (Tensor((2,), "BF16", "ND"), (0,), True, "BF16", Tensor((1,), "BF16", "ND")))
    out = np.zeros(1, ml_dtypes.bfloat16)
    reference(catalog, True).plan(call).run([np.array([1, 2], out.dtype), None, None, None, out])
    assert out.tolist() == [3]


@pytest.mark.parametrize(("out", "status"), [(None, 161001), (Tensor((3,), "FLOAT", "ND"), 161002)])
def test_a_call_with_no_result_is_still_refused(catalog, out, status):
    call = Call("aclnnAbs", "A2", (Tensor((2,), "FLOAT", "ND"), out))
    assert status_of_plan(reference(catalog, True), call) == status


def test_a_kernel_that_fails_gives_the_status_of_the_refusal(catalog):
    values = Tensor((2,), "BF16", "ND")
    plan = reference(catalog, True).plan(Call("aclnnGather", "310P", (values, 0, Tensor((2,), "INT64", "ND"), values)))
    x = np.zeros(2, ml_dtypes.bfloat16)
    with pytest.raises(NoKernel, match="BF16") as refused:
        plan.run([x, None, np.array([0, 7]), x.copy()])
    assert refused.value.status == 161002
