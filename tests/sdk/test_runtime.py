"""The runtime and meta functions, through the C ABI."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from aclprobe.acl.socs import SOCS, soc_of_chip
from aclprobe.sdk.abi.chips import CHIPS


def test_it_identifies_itself(acl):
    assert json.loads(acl.ffi.string(acl.aclprobeReferenceInfo())) == {"soc": "A2", "faults": None}
    assert soc_of_chip(acl.ffi.string(acl.aclrtGetSocName()).decode()) == "A2"
    assert [soc_of_chip(CHIPS[soc].name) for soc in SOCS] == list(SOCS)


def test_initialising_and_finalising_twice(acl):
    statuses = [acl.aclInit(acl.null), acl.aclInit(acl.null), acl.aclFinalize(), acl.aclFinalize()]
    assert statuses == [0, 100002, 0, 100037]


def test_devices_are_counted_by_reference(acl):
    assert acl.aclrtSetDevice(acl.made(acl.aclrtGetDeviceCount, c_type="uint32_t")) == 107001
    assert acl.aclrtSetDevice(0) == acl.aclrtResetDevice(0) == acl.aclrtSynchronizeDevice() == 0
    assert (acl.aclrtResetDevice(0), acl.aclrtSynchronizeDevice()) == (0, 107002)


def test_a_stream_belongs_to_its_context(acl):
    stream, default = acl.made(acl.aclrtCreateStream), acl.made(acl.aclrtGetCurrentContext)
    context = acl.made(acl.aclrtCreateContext, 1)
    assert acl.made(acl.aclrtGetDevice, c_type="int32_t") == 1
    assert acl.aclrtSynchronizeStream(stream) == 107003
    assert acl.aclrtSetCurrentContext(default) == acl.aclrtSynchronizeStream(stream) == 0
    assert acl.aclrtSynchronizeStreamWithTimeout(stream, -2) == 107000
    assert [acl.aclrtDestroyContext(each) for each in (default, context, context)] == [107000, 0, 107000]


def test_each_thread_has_its_own_context_and_messages(acl):
    with ThreadPoolExecutor(1) as pool:
        status, message = pool.submit(lambda: (acl.aclrtSynchronizeDevice(), acl.message())).result()
    assert status == 107002
    assert "aclrtSetDevice" in message
    assert acl.message() is None


def test_events_measure_time(acl):
    start, end = acl.made(acl.aclrtCreateEvent), acl.made(acl.aclrtCreateEvent)
    assert acl.aclrtEventElapsedTime(acl.ffi.new("float*"), start, end) == 107000
    assert acl.aclrtRecordEvent(start, acl.null) == acl.aclrtRecordEvent(end, acl.null) == 0
    assert acl.aclrtSynchronizeEvent(end) == 0
    assert acl.made(acl.aclrtEventElapsedTime, start, end, c_type="float") > 0


def test_allocating_and_freeing(acl):
    out = acl.ffi.new("void**")
    assert [acl.aclrtMalloc(out, size, 0) for size in (0, 1 << 60)] == [100000, 207001]
    memory = acl.allocate(100)
    assert int(acl.ffi.cast("uintptr_t", memory)) % 64 == 0
    inside = acl.ffi.cast("char*", memory) + 1
    assert [acl.aclrtFree(each) for each in (acl.null, inside, memory, memory)] == [100000, 107000, 0, 107000]
    assert "devPtr is in memory that was freed" in acl.message()
    host = acl.made(acl.aclrtMallocHost, 4)
    assert acl.aclrtMemset(host, 4, 7, 4) == 0
    assert acl.ffi.buffer(host, 4)[:] == b"\7\7\7\7"
    assert [acl.aclrtFreeHost(host), acl.aclrtFreeHost(host)] == [0, 107000]


def test_copies_stay_inside_their_allocations(acl):
    first, second = acl.upload(np.arange(4, dtype=np.uint8)), acl.allocate(4)
    assert acl.aclrtMemcpy(acl.null, 0, acl.null, 0, 99) == acl.aclrtMemset(acl.null, 0, 0, 0) == 0
    assert acl.aclrtMemcpy(second, 4, first, 4, 99) == acl.aclrtMemcpy(second, 4, acl.null, 4, 3) == 100000
    assert acl.aclrtMemcpy(second, 3, first, 4, 3) == acl.aclrtMemset(second, 5, 0, 5) == 107000
    assert acl.aclrtMemcpyAsync(second, 4, first, 4, 0, acl.null) == 0  # the addresses decide the direction
    assert acl.aclrtMemset(acl.ffi.cast("char*", second) + 2, 2, -1, 1) == 0
    assert acl.download(second, 4, np.uint8) == [0, 1, 255, 3]


def test_half_precision_and_sizes(acl):
    assert [acl.aclFloatToFloat16(value) for value in (1.0, -2.0, 1e9, -1e9)] == [0x3C00, 0xC000, 0x7C00, 0xFC00]
    assert acl.aclFloat16ToFloat(0x3555) == float(np.float16(1 / 3))
    assert [acl.aclDataTypeSize(code) for code in (0, 12, 17, 27, -1)] == [4, 1, 16, 2, 0]


def test_halves_are_converted_as_numpy_converts_them(acl):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    widened = [acl.aclFloat16ToFloat(bits) for bits in range(1 << 16)]
    np.testing.assert_array_equal(np.float32(widened), halves.astype(np.float32))
    finite = np.append(halves[:0x7C00].astype(np.float32), np.float32(65536))
    ties = (finite[:-1] + finite[1:]) / 2
    values = np.concatenate([finite, ties, -np.nextafter(ties, 0), np.nextafter(ties, np.inf), np.float32([np.nan])])
    with np.errstate(over="ignore"):
        expected = values.astype(np.float16).view(np.uint16).tolist()
    assert [acl.aclFloatToFloat16(value) for value in values.tolist()] == expected


def test_what_cannot_be_created(acl):
    assert not acl.aclCreateTensor(acl.null, 1, 0, acl.null, 0, 2, acl.null, 0, acl.null)
    assert not acl.aclCreateTensor([1], 1, 0, acl.null, 0, 2, acl.null, 1, acl.null)
    assert not acl.aclCreateScalar(acl.null, 0)
    for code in (29, 30, 33):  # INT4, UINT1 and COMPLEX32
        assert not acl.aclCreateScalar(acl.ffi.new("double*"), code)
    size = acl.ffi.new("uint64_t*", 9)
    assert acl.aclGetIntArraySize(acl.aclCreateIntArray(acl.null, 3), size) == size[0] == 0


def test_a_tensor_copies_its_description(acl):
    shape = acl.ffi.new("int64_t[]", [2, 3])
    tensor = acl.aclCreateTensor(shape, 2, 27, acl.null, 0, 2, shape, 2, acl.null)
    shape[1] = 7
    sizes, count = acl.ffi.new("int64_t**"), acl.ffi.new("uint64_t*")
    for function, expected in ((acl.aclGetViewShape, [2, 3]), (acl.aclGetViewStrides, [3, 1])):
        assert function(tensor, sizes, count) == 0
        assert acl.ffi.unpack(sizes[0], count[0]) == expected


def test_a_list_destroys_its_members(acl):
    kept, lost = acl.view(acl.null, [1]), acl.view(acl.null, [1])
    assert acl.aclDestroyTensorList(acl.aclCreateTensorList([kept], 1)) == acl.aclDestroyTensor(acl.null) == 0
    assert acl.aclDestroyTensor(kept) == 161002
    assert "aclDestroyTensor: the tensor was already destroyed" in acl.message()
    assert acl.aclDestroyTensorList(acl.aclCreateTensorList([lost, lost], 2)) == 161002
    assert "member 1" in acl.message()


def test_asking_for_the_device_leaves_no_message(acl):
    assert acl.aclrtResetDeviceForce(0) == 0
    assert acl.aclrtGetDevice(acl.ffi.new("int32_t*")) == 107002
    assert acl.message() is None


def test_the_default_device_serves_a_thread_that_set_none(acl, tmp_path):
    config = tmp_path / "acl.json"
    config.write_text('{"defaultDevice": {"default_device": "3"}}')
    acl.aclrtResetDeviceForce(0)
    acl.aclFinalize()
    assert acl.aclInit(bytes(config)) == 0
    try:
        assert acl.made(acl.aclrtGetDevice, c_type="int32_t") == 3
        assert acl.aclrtFree(acl.allocate(8)) == 0
    finally:
        acl.aclFinalize()
        acl.aclrtResetDeviceForce(3)
    assert acl.aclrtGetDevice(acl.ffi.new("int32_t*")) == 107002


def test_a_package_tells_its_version_in_parts(acl):
    version = acl.ffi.new("aclCANNPackageVersion*")
    assert acl.aclsysGetCANNVersion(acl.ACL_PKG_NAME_CANN, version) == 0
    parts = [acl.ffi.string(part) for part in (version.majorVersion, version.minorVersion, version.releaseVersion)]
    assert b".".join(parts) == acl.ffi.string(version.version)
    assert all(part.isdigit() for part in parts)


def test_what_is_not_supported_says_so(acl):
    assert acl.aclrtReserveMemAddress(acl.ffi.new("void**"), 1 << 21, 0, acl.null, 0) == 207000
    assert "aclrtReserveMemAddress: the CPU reference does not support virtual memory" in acl.message()
