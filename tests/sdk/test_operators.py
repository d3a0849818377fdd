"""Both phases through the C ABI."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


def blend(acl):
    (x, x_memory), (out, out_memory) = acl.tensor([1, 2, 3]), acl.tensor([0, 0, 0])
    return (x, acl.scalar(2), out), x_memory, out_memory


def test_every_kind_of_argument_arrives(acl):
    out, memory = acl.tensor([0] * 14, np.float64)
    arguments = (
        acl.aclCreateTensorList([acl.tensor([1, 2])[0], acl.tensor([4])[0]], 2),
        acl.aclCreateScalarList([acl.scalar(0.5), acl.scalar(2)], 2),
        acl.aclCreateIntArray([1 << 40, -1], 2),
        acl.aclCreateFloatArray([0.25, 1], 2),
        acl.aclCreateBoolArray([True, False, True], 3),
        *("求和".encode(), 27, True, -(1 << 40), -7, -3, 1 << 63, 1.5, 0.1, out),
    )
    assert acl.run("aclnnTally", *arguments) == 0, acl.message()
    expected = [7, 2.5, (1 << 40) - 1, 1.25, 2, 2, 1, 1, -(1 << 40), -7, -3, 1 << 63, 1.5, 0.1]
    assert acl.download(memory, 14, np.float64) == expected


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(1, 3), st.integers(-4, 6)), min_size=1, max_size=3), st.integers(0, 15))
def test_a_view_is_read_exactly_or_refused_for_leaving_its_memory(acl, axes, offset):
    shape, strides = map(list, zip(*axes, strict=True))
    places = [offset + int(np.dot(index, strides)) for index in np.ndindex(*shape)]
    x = acl.view(acl.upload(np.arange(16, dtype=np.float32)), shape, strides, offset, [1000])
    out, memory = acl.tensor(np.zeros(shape))
    status = acl.run("aclnnBlend", x, acl.scalar(1), out)
    if all(0 <= place < 16 for place in places):
        assert (status, acl.download(memory, len(places))) == (0, places)
    else:
        assert status == (561103 if min(places) < 0 else 161002)
        assert "aclnnBlend: x leaves its" in acl.message()


def test_a_strided_output_leaves_its_gaps(acl):
    memory = acl.upload(np.full(6, 9, np.float32))
    assert acl.run("aclnnBlend", *blend(acl)[0][:2], acl.view(memory, [3], [2], 1, [6])) == 0
    assert acl.download(memory, 6) == [9, 2, 9, 4, 9, 6]


def test_an_empty_tensor_needs_no_memory(acl):
    assert acl.run("aclnnBlend", acl.view(acl.null, [0, 2]), acl.scalar(1), acl.view(acl.null, [0, 2])) == 0


def test_a_refusal_names_the_rule_once(acl):
    x = acl.view(acl.null, [1, 1, 1, 1])
    assert acl.plan("aclnnBlend", x, acl.scalar(1), x)[0] == 561002
    assert acl.message() == "EZ9999: aclnnBlend: broken rule `x.rank <= 3`: x=FLOAT[1,1,1,1]"
    assert acl.message() is None


def test_null_results_of_phase_1(acl):
    assert acl.aclnnBlendGetWorkspaceSize(*blend(acl)[0], acl.null, acl.ffi.new("aclOpExecutor**")) == 161001
    assert acl.aclnnBlendGetWorkspaceSize(*blend(acl)[0], acl.ffi.new("uint64_t*"), acl.null) == 161001
    assert acl.aclnnBlend(acl.null, 0, acl.null, acl.null) == 161001


def test_an_api_without_a_definition_checks_and_then_says_so(acl):
    assert acl.plan("aclnnMystery", acl.tensor([1], np.int32)[0])[0] == 161002
    assert acl.run("aclnnMystery", acl.tensor([1])[0]) == 561003
    assert "cannot compute" in acl.message().splitlines()[0]


def test_memory_that_is_freed_or_not_the_devices_is_named(acl):
    arguments, x_memory, _ = blend(acl)
    acl.aclrtFree(x_memory)
    acl.allocate(12)
    assert acl.run("aclnnBlend", *arguments) == 161002
    assert "x is in memory that was freed" in acl.message()
    host = acl.ffi.new("float[3]")
    for memory, complaint in ((host, "x is not in memory from aclrtMalloc"), (acl.null, "x has no memory")):
        acl.aclSetRawTensorAddr(arguments[0], memory)
        assert acl.run("aclnnBlend", *arguments) == 161002
        assert complaint in acl.message()


def test_a_destroyed_or_mistaken_handle_is_named(acl):
    (x, weight, out), *_ = blend(acl)
    assert acl.plan("aclnnBlend", x, acl.ffi.cast("aclScalar*", x), out)[0] == 161002
    assert "weight is not an aclScalar" in acl.message()
    acl.aclDestroyTensor(out)
    assert acl.plan("aclnnBlend", x, weight, out)[0] == 161002
    assert "out was already destroyed" in acl.message()


@pytest.mark.parametrize(
    ("allocated", "short", "status", "complaint"),
    [(0, 0, 161001, "workspace is null"), (999, 1, 161002, "phase 1 asked for"), (8, 0, 161002, "workspace leaves")],
)
def test_a_bad_workspace_costs_the_executor(acl, allocated, short, status, complaint):
    _, size, executor = acl.plan("aclnnBlend", *blend(acl)[0])
    workspace = acl.allocate(allocated) if allocated else acl.null
    assert acl.aclnnBlend(workspace, size - short, executor, acl.null) == status
    assert complaint in acl.message()
    assert acl.aclDestroyAclOpExecutor(executor) == 161002


def test_an_executor_runs_once_and_for_its_own_api(acl):
    _, size, executor = acl.plan("aclnnBlend", *blend(acl)[0])
    launch = (acl.allocate(size), size, executor, acl.null)
    assert (acl.aclnnPick(*launch), acl.aclnnBlend(*launch), acl.aclnnBlend(*launch)) == (161002, 0, 161002)
    assert [line.split(": ")[-1] for line in acl.message().splitlines()] == [
        "executor was already used or destroyed",
        "executor was made for aclnnBlend",
    ]


def test_a_repeatable_executor_follows_new_addresses_until_it_is_destroyed(acl):
    arguments, _, out_memory = blend(acl)
    _, size, executor = acl.plan("aclnnBlend", *arguments)
    launch = (acl.allocate(size), size, executor, acl.null)
    assert acl.aclSetAclOpExecutorRepeatable(executor) == acl.aclnnBlend(*launch) == 0
    assert acl.aclSetInputTensorAddr(executor, 0, arguments[0], out_memory) == acl.aclnnBlend(*launch) == 0
    assert acl.download(out_memory, 3) == [4, 8, 12]
    assert (acl.aclDestroyAclOpExecutor(executor), acl.aclnnBlend(*launch)) == (0, 161002)
    assert acl.aclDestroyAclOpExecutor(acl.null) == acl.aclSetAclOpExecutorRepeatable(acl.null) == 561103


def fail_on(acl, stream):
    return acl.run("aclnnPick", acl.tensor([1])[0], acl.tensor([5], np.int32)[0], acl.tensor([0])[0], stream=stream)


def test_a_kernel_fault_shows_once_at_its_own_streams_synchronize(acl):
    failing, other = acl.made(acl.aclrtCreateStream), acl.made(acl.aclrtCreateStream)
    assert fail_on(acl, failing) == 0
    assert [acl.aclrtSynchronizeStream(stream) for stream in (other, failing, failing)] == [0, 507035, 0]
    assert "out of bounds" in acl.message()
    fail_on(acl, other)
    assert acl.aclrtSynchronizeDevice() == 507035


def test_stop_on_failure_sticks_and_covers_the_context(acl):
    stream = acl.made(acl.aclrtCreateStream)
    assert acl.aclrtSetStreamFailureMode(stream, 1) == fail_on(acl, stream) == 0
    assert [acl.aclrtSynchronizeStream(each) for each in (stream, stream, acl.null)] == [507035] * 3
    assert acl.run("aclnnBlend", *blend(acl)[0]) == 361001


def test_phase_2_needs_a_live_stream(acl):
    stream = acl.made(acl.aclrtCreateStream)
    acl.aclrtDestroyStream(stream)
    assert acl.run("aclnnBlend", *blend(acl)[0], stream=stream) == 361001
    assert "stream was already destroyed" in acl.message()


def test_an_executor_takes_no_address_for_a_tensor_that_is_not_its_own(acl):
    executor = acl.plan("aclnnBlend", *blend(acl)[0])[-1]
    assert acl.aclSetOutputTensorAddr(executor, 0, *acl.tensor([0, 0, 0])) == 161002
    assert "tensor was not given" in acl.message()
