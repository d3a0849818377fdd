import json

import pytest

from aclprobe.acl.call import Scalar, Tensor
from aclprobe.callfiles.reading import calls_in
from aclprobe.explain import explain_text


def tensor(name, shape, dtype="fp16", values=(-1, 1)):
    return {"name": name, "type": "tensor", "required": True, "dtype": dtype, "shape": shape, "range_values": values}


def attribute(name, value, kind="attr", dtype="int"):
    return {"name": name, "type": kind, "required": True, "dtype": dtype, "shape": None, "range_values": value}


def cases(api, *inputs):
    return json.dumps([{"id": 0, "name": "torch.f", "aclnn_name": api, "inputs": inputs}], indent=1)


def read(catalog, api, *inputs):
    [(_, call)] = calls_in(cases(api, *inputs), catalog, "A2")
    return call


@pytest.mark.parametrize("first", ["self", "input"])
def test_inputs_map_by_name_or_in_order_and_the_output_is_inferred(catalog, first):
    inputs = [tensor(first, [4, 6]), [attribute("dim", [1], "attrs")], attribute("keep_dim", "false")]
    call = read(catalog, "Amax", *inputs)
    assert call.args == (Tensor((4, 6), "FLOAT16", "ND"), (1,), False, Tensor((4,), "FLOAT16", "ND"))


def test_names_decide_the_order(catalog):
    alpha, other = attribute("alpha", [1, 3], "scalar", "int32"), attribute("other", "( 0, 5 ]", "scalar", "fp32")
    assert read(catalog, "Adds", alpha, other, tensor("self", [2])).args[1:3] == (
        Scalar(2.5, "FLOAT"),
        Scalar(3, "INT32"),
    )


def test_a_format_is_for_the_tensors_of_its_rank(catalog):
    call = read(catalog, "Mul", tensor("a", [1, 2, 3, 4]), tensor("b", [4]), attribute("format", "NCHW"))
    assert [each.format for each in call.args[:2]] == ["NCHW", "ND"]


@pytest.mark.parametrize("absent", ["default", ["None"]])
def test_an_absent_optional_tensor_is_null(catalog, absent):
    call = read(catalog, "ClampTensor", tensor("x", [2]), tensor("min", [2], values=absent), tensor("max", [2]))
    assert call.args[1] is None and call.args[2].shape == (2,)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([tensor("x", [2]), attribute("mode", 1)], "do not map onto those of aclnnAbs (self)"),
        ([tensor("x", [2], values="null")], "gives no value for self"),
        ([7], "needs a type"),
    ],
)
def test_a_case_that_does_not_map_is_named(catalog, inputs, cause):
    assert cause in str(read(catalog, "Abs", *inputs))


def test_explain_judges_a_case_with_an_illegal_input(catalog):
    (answer,) = explain_text(cases("Abs", tensor("x", [1] * 9)), catalog)
    assert answer.verdict == "illegal" and "self" in answer.params


def test_the_library_decides_an_output_on_which_the_page_disagrees(catalog):
    call = read(catalog, "Relu", tensor("x", [4, 1, 3]), attribute("format", "NCL", dtype="non_param"))
    assert call.args[1] == Tensor((4, 1, 3), "FLOAT16", "NCL")


def test_an_output_is_found_where_the_page_contradicts_itself_on_its_rank(catalog):
    inputs = [tensor(name, [2, 3]) for name in ("self", "target", "weight")]
    assert read(catalog, "BinaryCrossEntropy", *inputs, attribute("reduction", 1)).args[-1].shape in ((), (1,))


def test_an_output_is_found_for_an_input_whose_format_does_not_fit_its_rank(catalog):
    tensors = [tensor("", shape) | {"format": "NCL"} for shape in ([2, 3, 8], [4, 3, 3], [4])]
    stride, padding = [attribute("", 1, "attrs")], [attribute("", 0, "attrs")]
    rest = [stride, padding, stride, attribute("", False), padding, attribute("", 1), attribute("", 0)]
    assert read(catalog, "Convolution", *tensors, *rest).args[-2].shape == (2, 4, 6)
