"""Calls that wait for no answer, and plans that are kept: no caller may notice either."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from aclprobe.sdk.abi.channel import MESSAGE_BYTES, SHARED_BYTES

WORKSPACE = 1024


@pytest.fixture
def repeat(acl):
    """The arguments of phase 2, for a call that has just run in the same way. And the memory that it doubles."""
    (x, memory), workspace = acl.tensor([1]), acl.ffi.cast("char*", acl.allocate(WORKSPACE))
    _, size, executor = acl.plan("aclnnBlend", x, acl.scalar(2), x)
    assert acl.aclnnBlend(workspace, size, executor, acl.null) == 0
    return [workspace, *acl.plan("aclnnBlend", x, acl.scalar(2), x)[1:], acl.null], memory


def test_a_repeated_call_runs_once(acl, repeat):
    launch, memory = repeat
    assert [acl.aclnnBlend(*launch), acl.aclnnBlend(*launch)] == [0, 161002]
    assert acl.download(memory, 1) == [4]


@pytest.mark.parametrize(("place", "change"), [(0, -1), (0, WORKSPACE - 255), (1, -1)])
def test_its_workspace_is_checked(acl, repeat, place, change):
    launch, _ = repeat
    launch[place] += change
    assert acl.aclnnBlend(*launch) == 161002


def test_its_api_is_checked(acl, repeat):
    assert acl.aclnnPick(*repeat[0]) == 161002


def test_its_stream_is_checked(acl, repeat):
    assert acl.aclnnBlend(*repeat[0][:3], acl.ffi.cast("void*", 16)) == 361001


def test_its_thread_needs_a_context(acl, repeat):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(acl.aclnnBlend, *repeat[0]).result() == 361001


def test_memory_that_is_freed_between_its_phases_is_noticed(acl, repeat):
    launch, memory = repeat
    assert [acl.aclrtFree(memory), acl.aclnnBlend(*launch)] == [0, 161002]


def test_its_kernels_fault_shows_at_the_synchronize(acl):
    workspace, statuses = acl.allocate(WORKSPACE), []
    for index in (0, 5, 0):
        tensors = acl.tensor([1])[0], acl.tensor([index], np.int32)[0], acl.tensor([0])[0]
        _, size, executor = acl.plan("aclnnPick", *tensors)
        statuses += acl.aclnnPick(workspace, size, executor, acl.null), acl.aclrtSynchronizeDevice()
    assert statuses == [0, 0, 0, 507035, 0, 0]


def test_the_plan_of_zero_does_not_serve_minus_zero(acl):
    (x, _), (out, memory) = acl.tensor([1]), acl.tensor([1])
    for zero in (0.0, -0.0):
        assert acl.run("aclnnBlend", x, acl.scalar(zero), out) == 0
        assert str(acl.download(memory, 1)) == f"[{zero}]"


def test_more_handles_than_a_message_or_the_clients_table_holds(acl):
    arrays = [acl.aclCreateIntArray([1] * (place % 5), place % 5) for place in range(10_000)]
    arrays.append(acl.aclCreateIntArray([1] * MESSAGE_BYTES, MESSAGE_BYTES))
    size = acl.ffi.new("uint64_t*")
    assert [acl.aclGetIntArraySize(array, size) or size[0] for array in arrays[-3:]] == [3, 4, MESSAGE_BYTES]
    assert {acl.aclDestroyIntArray(array) for array in reversed(arrays)} == {0}
    assert {acl.aclDestroyIntArray(array) for array in arrays[::97]} == {161002}


def test_a_destroy_of_another_type_leaves_the_handle(acl):
    scalar = acl.scalar(1)
    assert [acl.aclDestroyTensor(acl.ffi.cast("aclTensor*", scalar)), acl.aclDestroyScalar(scalar)] == [161002, 0]


def test_a_long_list_destroys_each_member(acl):
    scalars = [acl.scalar(1) for _ in range(4000)]
    assert acl.aclDestroyScalarList(acl.aclCreateScalarList(scalars, len(scalars))) == 0
    assert {acl.aclDestroyScalar(scalar) for scalar in scalars[::37]} == {161002}


@pytest.mark.parametrize("size", [1, 4097, SHARED_BYTES, 2 * SHARED_BYTES + 3])
def test_copies_of_any_size_arrive_whole(acl, size):
    sent, got = np.random.default_rng(0).integers(0, 256, size, np.uint8), np.zeros(size + 1, np.uint8)
    host = acl.made(acl.aclrtMallocHost, size)
    assert acl.aclrtMemcpy(host, size, acl.upload(sent), size, 2) == 0
    assert acl.aclrtMemcpy(acl.ffi.from_buffer(got), size, host, size, 0) == acl.aclrtFreeHost(host) == 0
    assert got.tobytes() == sent.tobytes() + b"\0"
