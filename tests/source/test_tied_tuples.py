"""What is shared and what is copied: the members of std::tie, and a config that a def file adds."""

import pytest

from aclprobe.acl.call import Call
from aclprobe.audit.compare.outcomes import Control
from aclprobe.source.symbolic.program import recover
from tests.source.test_thorough_pass import CONTRACT, DEFINITION, arguments, project_of, status, written

HELPERS = """
using Numbers = std::tuple<{member}, bool>;
bool IsSmall(Numbers numbers) {{ return std::get<0>(numbers) < 10; }}
bool DoubledIsSmall(Numbers numbers) {{
    auto& number = std::get<0>(numbers);
    number = number * 2;
    return IsSmall(numbers);
}}
"""
BODY = """
bool flag = false;
CHECK_RET(DoubledIsSmall(std::tie(n, flag)), 161002);
CHECK_RET(n != 4, 561002);
"""


@pytest.mark.parametrize(("member", "refused"), [("int64_t&", 2), ("int64_t", 4)])
def test_only_a_reference_in_a_tuple_writes_to_the_tied_variable(tmp_path, member, refused):
    program = written(tmp_path, BODY, HELPERS.format(member=member))
    expected = [561002 if n == refused else 0 for n in range(5)] + [161002]
    assert [status(program, n=n) for n in range(6)] == expected


def test_a_config_that_changes_after_it_is_added_counts_as_it_was(tmp_path):
    configs = """
        OpAICoreConfig config;
        this->AICore().AddConfig("ascend910b", config);
        config.Input("x").ParamType(REQUIRED).DataType({ge::DT_INT32});
        config.Output("y").ParamType(REQUIRED).DataType({ge::DT_INT32});
        this->AICore().AddConfig("ascend310p", config);"""
    definition = DEFINITION.replace('this->AICore().AddConfig("ascend910b").AddConfig("ascend310p");', configs)
    project = project_of(tmp_path, {"fold/op_host/fold_def.cpp": definition})
    [entry] = project.module("fold/op_host/fold_def.cpp").declarations.classes["Fold"]
    programs = [recover(project, entry, CONTRACT, [soc])[0] for soc in ("A2", "310P")]
    call = Call("aclnnFold", "A2", arguments(dtype="FLOAT"))
    assert [Control(program, call).outcome.status == 0 for program in programs] == [True, False]
