"""A sequence that is written through an iterator must not keep its old members."""

import pytest

from tests.source.test_thorough_pass import DEFINITION, KERNEL, USES_KERNEL, status, written

HELPERS = """
void SetFirst(int64_t* sizes) { sizes[0] = 7; }
int64_t GetFirst(int64_t* sizes) { return sizes[0]; }
"""
START = "std::vector<int64_t> v = {9, 8}; std::vector<int64_t> w = {7, 7};"


@pytest.mark.parametrize(
    "change",
    [
        "std::fill_n(v.begin() + 0, 1, 7);",
        "std::fill(std::begin(v), std::end(v), 7);",
        "std::copy(w.begin(), w.end(), v.begin());",
        "std::transform(w.begin(), w.end(), v.begin(), [](int64_t each) { return each; });",
        "std::for_each(v.begin(), v.end(), [](int64_t& each) { each = 7; });",
        "std::sort(v.begin(), v.end());",
        "std::reverse(v.begin(), v.end());",
        "std::iota(v.begin(), v.end(), 0);",
        "memcpy_s(v.data(), 16, w.data(), 16);",
        "memset(static_cast<void*>(&v[0]), 0, 16);",
        "*v.begin() = 7;",
        "v.data()[0] = 7;",
        "SetFirst(v.data());",
    ],
)
def test_a_written_sequence_keeps_only_its_length(tmp_path, change):
    checks = "CHECK_RET(v[0] != 9, 161002); CHECK_RET(n != v.size(), 561002);"
    program = written(tmp_path, START + change + checks, HELPERS)
    assert [status(program, n=n) for n in (1, 2)] == [0, 561002]


@pytest.mark.parametrize(
    "use",
    [
        "std::copy(v.begin(), v.end(), w.begin());",
        "std::max_element(v.begin(), v.end());",
        "std::for_each(v.begin(), v.end(), [](int64_t each) { Show(each); });",
        "GetFirst(v.data());",
    ],
)
def test_a_sequence_that_is_only_read_stays_known(tmp_path, use):
    program = written(tmp_path, START + use + "CHECK_RET(n != v[0], 161002);", HELPERS)
    assert [status(program, n=n) for n in (8, 9)] == [0, 161002]


def test_an_inserter_changes_the_length(tmp_path):
    body = START + "std::copy(w.begin(), w.end(), std::back_inserter(v)); CHECK_RET(v.size() == 4, 161002);"
    assert status(written(tmp_path, body)) == 0


def test_a_def_file_whose_dtypes_are_filled_in_refuses_none_of_them(tmp_path):
    helper = """
    std::vector<ge::DataType> Repeated(ge::DataType dtype) {
        std::vector<ge::DataType> column;
        column.resize(2);
        std::fill_n(column.begin(), 2, dtype);
        return column;
    }
    """
    definition = helper + DEFINITION.replace("{ge::DT_FLOAT, ge::DT_INT32}", "Repeated(ge::DT_INT32)")
    program = written(tmp_path, USES_KERNEL, files=KERNEL | {"fold/op_host/fold_def.cpp": definition})
    [launch] = program.launches
    assert [check for check in program.tiling(launch, "A2") if check.site.file.endswith("_def.cpp")] == []
