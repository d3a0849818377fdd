"""Calls that torch_npu makes for torch's OpInfo samples, where the library differs from its page."""

import numpy as np
import pytest

from aclprobe.catalog import Catalog
from aclprobe.contract.enforced import Enforcement
from aclprobe.sdk import Formatted, Library, NoKernel, Refusal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def floats(values):
    return np.array(values, np.float32)


def run(api, *arguments):
    Library().plan(api, *arguments).run()


def test_the_gradient_of_log_sigmoid_takes_an_empty_buffer():
    out = floats([9, 9])
    run("aclnnLogSigmoidBackward", floats([2, 4]), floats([0, 0]), floats([]), out)
    assert out.tolist() == [1, 2]


def test_an_edge_is_repeated_more_often_than_its_axis_is_long():
    out = np.zeros((1, 1, 1, 4), np.float32)
    run("aclnnReplicationPad2d", floats([[[[1, 2]]]]), [3, -1, 0, 0], out)
    assert out.ravel().tolist() == [1, 1, 1, 1]


def test_complete_rules_still_stop_a_call_that_has_no_meaning(monkeypatch):
    monkeypatch.setattr(Catalog, "enforced", lambda self, api: Enforcement(api, "checks-nothing", (), ("A2",)))
    with pytest.raises(NoKernel):
        run("aclnnReflectionPad1d", floats([[1, 2]]), [2, 0], np.zeros((1, 4), np.float32))


def test_antialiased_resampling_changes_the_size():
    out = np.zeros((1, 1, 1, 1), np.float32)
    Library(strict=True).plan("aclnnUpsampleBilinear2dAA", floats([[[[1, 3]]]]), [1, 1], False, 0.0, 0.0, out).run()
    assert out.item() == 2


def test_crossed_bounds_give_the_upper_one():
    out = floats([0, 0, 0])
    run("aclnnClampTensor", floats([0, 3, 9]), floats([5]), floats([2]), out)
    assert out.tolist() == [2, 2, 2]


def test_layer_norm_takes_a_negative_eps():
    out = floats([[0, 0]])
    run("aclnnLayerNorm", floats([[-1, 1]]), [2], None, None, -0.75, out, None, None)
    assert out.tolist() == [[-2, 2]]


@pytest.mark.parametrize(("api", "flags"), [("aclnnTopk", (True, True)), ("aclnnKthvalue", (False,))])
def test_the_first_value_of_a_tensor_of_rank_0_is_itself(api, flags):
    value, index = floats(0), np.array(9)
    run(api, floats(7), 1, 0, *flags, value, index)
    assert (value, index) == (7, 0)


@pytest.mark.parametrize("addend", [[5], 5])
def test_only_the_addend_of_baddbmm_may_have_another_format_and_any_rank(addend):
    ones, out = np.ones((1, 2, 2), np.float32), np.zeros((1, 2, 2), np.float32)
    batch = Formatted(ones, "NCL")
    run("aclnnBaddbmm", floats(addend), batch, batch, 1, 1, Formatted(out, "NCL"), 0)
    assert (out == 7).all()
    with pytest.raises(Refusal):
        run("aclnnBaddbmm", floats(addend), batch, ones, 1, 1, Formatted(out, "NCL"), 0)
