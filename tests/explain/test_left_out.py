"""Calls that name their arguments loosely, or leave out their outputs."""

import pytest

from aclprobe.explain import explain


def tensor(*shape, dtype="FLOAT16", format="ND"):
    return {"shape": list(shape), "dtype": dtype, "format": format}


@pytest.mark.parametrize(
    ("api", "args", "dtype"),
    [
        ("aclnnSWhere", [tensor(4, dtype="BOOL"), tensor(4), tensor()], "FLOAT16"),
        ("aclnnMuls", [tensor(4, dtype="INT64"), 0.5], "FLOAT"),
        ("aclnnAdds", [tensor(4, dtype="BOOL"), 1, 1], "INT64"),
        ("aclnnGtScalar", [tensor(4), 0.5], "BOOL"),
        ("aclnnReciprocal", [tensor(4, dtype="INT64")], "FLOAT"),
        ("aclnnErf", [tensor(4)], "FLOAT16"),
        ("aclnnArgMax", [tensor(4, 2), 0, False], "INT64"),
        ("aclnnClampMin", [tensor(2, 3, 4, format="NCL"), 0.5], "FLOAT16"),
        ("aclnnCat", [[tensor(0), tensor(2, 3, 4, format="NCL")], 1], "FLOAT16"),
    ],
)
def test_an_output_has_the_dtype_that_torch_would_give_it(api, args, dtype):
    answer = explain(api, *args)
    assert (answer.outputs["out"].dtype, answer.predicted) == (dtype, 0)


def convolution_backward(mask, **outputs):
    y, x, weight = (tensor(*shape, format="NCHW") for shape in [(2, 6, 8, 8), (2, 4, 8, 8), (6, 4, 3, 3)])
    ones = [1, 1]
    return explain(
        "aclnnConvolutionBackward", y, x, weight, [6], ones, ones, ones, False, [0, 0], 1, mask, 1, **outputs
    )


def test_the_optional_outputs_that_a_mask_asks_for_are_inferred():
    answer = convolution_backward([False, True, True])
    shapes = {name: output.shape for name, output in answer.outputs.items()}
    assert (answer.predicted, shapes) == (0, {"gradWeight": (6, 4, 3, 3), "gradBias": (6,)})


def test_an_output_that_is_given_as_null_stays_null():
    assert convolution_backward([False, True, False], gradWeight=None).predicted == 161001


def test_optional_outputs_are_inferred_where_the_library_refuses_the_call_without_them():
    x = tensor(4, 8, dtype="FLOAT")
    answer = explain("aclnnAddRmsNorm", x, x, tensor(8, dtype="FLOAT"), 1e-6)
    assert (answer.predicted, list(answer.outputs)) == (0, ["yOut", "rstdOut", "xOut"])


def test_a_name_may_have_underscores_and_lack_its_suffix():
    answer = explain("aclnnLayerNorm", input=tensor(4, 2), normalized_shape=[2], weight=tensor(3), eps=1e-5)
    assert "weightOptional" in answer.params
