import pytest

from aclprobe.cases import CaseSource


@pytest.mark.parametrize(
    ("api", "name"),
    [
        ("aclnnAvgPool2d", "divisorOverride"),
        ("aclnnAvgPool2dBackward", "cubeMathType"),
        ("aclnnConvolution", "outputPadding"),
        ("aclnnGemm", "transA"),
        ("aclnnMaxPool", "ceilMode"),
        ("aclnnMaxUnpool3d", "padding"),
    ],
)
def test_a_flag_or_a_size_that_the_page_leaves_open_is_never_negative_in_a_legal_call(catalog, api, name):
    calls = filter(None, map(CaseSource(catalog, api, "A2", 0).legal, range(60)))
    values = [call.args[catalog.contract(api).position(name)] for call in calls]
    assert min(n for value in values if value is not None for n in (value if type(value) is tuple else (value,))) >= 0


@pytest.mark.parametrize("api", ["aclnnRmsNormGrad", "aclnnDeepNormGrad"])
def test_rows_of_no_length_still_get_their_statistics(catalog, api):
    calls = [call for call in map(CaseSource(catalog, api, "A2", 0).legal, range(150)) if call]
    position = catalog.contract(api).position("rstd")
    empty = [call for call in calls if not call.args[1].numel and call.args[position].numel]
    assert empty
    for call in empty:
        assert (catalog.definition(api).make_inputs(call, legal=True)[position] == 1).all()
