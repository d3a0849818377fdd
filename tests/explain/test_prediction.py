import json

import pytest

from aclprobe.errors import InputError
from aclprobe.explain import explain
from aclprobe.reports.terminal.explanation import Display, as_json


def tensor(*shape, dtype="FLOAT"):
    return {"shape": list(shape), "dtype": dtype}


def test_a_call_that_only_the_page_forbids(catalog):
    answer = explain("aclnnThresholdBackward", tensor(2), tensor(2), 0, tensor(2))
    assert (answer.verdict, answer.status, answer.predicted, answer.blame) == ("illegal", None, 0, None)
    assert "the page forbids this, but the library accepts it" in Display(catalog, "en").text(answer)


def test_a_call_that_only_the_library_refuses_has_its_source_line_and_a_way_out(catalog):
    answer = explain("aclnnInplaceNormal", tensor(2, dtype="BF16"), 0, 1, 0, 0, soc="910")
    assert (answer.verdict, answer.predicted, answer.params) == ("legal", 161002, ["selfRef"])
    assert answer.check.given == ("selfRef.dtype = BF16",)
    assert answer.check.source in Display(catalog, "zh").text(answer)
    assert catalog.predictor(answer.api, "910")(answer.nearest, catalog.judge(answer.nearest)).status == 0


def test_a_check_is_shown_for_the_mode_of_the_call():
    x = tensor(2, 8, dtype="INT8")
    answer = explain("aclnnAddRmsNorm", x, x, tensor(8, dtype="INT8"), 1e-6, x, tensor(2, 1), x)
    assert answer.check.rule.startswith("x1.dtype in (") and " if " not in answer.check.rule


def test_predicted_is_in_the_json_even_where_it_cannot_be_told():
    answer = explain({"api": "aclnnAbs", "args": [tensor(2), tensor(2)]})
    answer.predicted = None
    assert json.loads(as_json(answer))["predicted"] is None


@pytest.mark.parametrize(
    "args",
    [
        {"self": tensor(4, 1, dtype="FLOAT16"), "Other": tensor(6), "alpha": 1},
        [tensor(4, 1, dtype="FLOAT16"), tensor(6), 1],
    ],
)
def test_arguments_may_be_named_and_outputs_left_out(catalog, args):
    answer = explain({"api": "aclnnAdd", "args": args})
    assert (answer.verdict, answer.predicted) == ("legal", 0)
    assert json.loads(as_json(answer))["outputs"] == {"out": {"shape": [4, 6], "dtype": "FLOAT", "format": "ND"}}
    assert "out=FLOAT[4,6]" in Display(catalog, "en").text(answer)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ({"slef": tensor(2)}, "did you mean self"),
        ({"self": tensor(2), "alpha": 1}, "other"),
        ({"self": tensor(2), "SELF": tensor(2)}, "twice"),
        ([tensor(2)], "4"),
    ],
)
def test_a_wrong_name_or_a_missing_input_is_an_error(args, words):
    with pytest.raises(InputError, match=words):
        explain({"api": "aclnnAdd", "args": args})


def test_an_inferred_output_has_the_dtype_that_the_library_wants():
    answer = explain("aclnnEqual", tensor(2, dtype="FLOAT16"), tensor(2, dtype="FLOAT16"))
    assert (answer.outputs["out"].dtype, answer.predicted) == ("BOOL", 0)


@pytest.mark.parametrize(("equation", "predicted"), [("i,j->ij", 0), ("i,j->ji", 161002)])
def test_an_einsum_equation_may_have_other_letters(equation, predicted):
    assert explain("aclnnEinsum", [tensor(3), tensor(3)], equation, tensor(3, 3)).predicted == predicted


@pytest.mark.parametrize(("size", "predicted"), [(0, 0), (2, 161002)])
def test_an_empty_index_of_any_dtype_skips_its_axis(size, predicted):
    x, indices = tensor(2, 3), [tensor(size), tensor(2, dtype="INT64")]
    assert explain("aclnnIndex", x, indices, tensor(2, 2)).predicted == predicted
    assert explain("aclnnIndexPutImpl", x, indices, tensor(2, 2), False, False).predicted == predicted


def test_the_product_of_two_vectors_may_have_no_axis():
    assert explain("aclnnMatmul", tensor(4), tensor(4), tensor(), 1).predicted == 0


def test_a_chip_that_only_the_page_denies(catalog):
    answer = explain("aclnnAdd", tensor(2), tensor(2), 1, soc="310P")
    assert "the page does not support this chip, but the library accepts" in Display(catalog, "en").text(answer)


def test_the_headline_does_not_deny_the_status_that_was_returned(catalog):
    forbidden = explain("aclnnThresholdBackward", tensor(2), tensor(2), 0, returned=161002)
    assert Display(catalog, "en").text(forbidden).splitlines()[0].endswith("illegal")
    unlisted = explain("aclnnAdd", tensor(2), tensor(2), 1, soc="310P", returned=161002)
    assert "on 310P: unspecified" in Display(catalog, "en").text(unlisted)


def test_an_index_may_have_no_axis():
    x, indices = tensor(2, 3), [tensor(dtype="INT64")]
    assert explain("aclnnIndex", x, indices, tensor(3)).predicted == 0
    assert explain("aclnnIndexPutImpl", x, indices, tensor(3), False, False).predicted == 0
