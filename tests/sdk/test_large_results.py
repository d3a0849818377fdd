"""A large result becomes its output's memory, which no caller may notice."""

import numpy as np
import pytest

from aclprobe.catalog import Catalog
from aclprobe.sdk.abi.executors import LARGE_BYTES
from aclprobe.sdk.settings import Settings
from aclprobe.sdk.toolkit import write_toolkit
from tests.sdk.client import Client

COUNT = LARGE_BYTES // 4
VALUES = np.arange(COUNT, dtype=np.float32)


@pytest.fixture(scope="module")
def acl(tmp_path_factory):
    root = tmp_path_factory.mktemp("bundled")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Catalog, "apis", ("aclnnAbs", "aclnnCast"))
        write_toolkit(root, Settings())
    client = Client(root, ("abs", "cast"))
    client.aclrtSetDevice(0)
    return client


def test_a_whole_output(acl):
    out, memory = acl.tensor(np.zeros(COUNT))
    assert acl.run("aclnnAbs", acl.tensor(-VALUES)[0], out) == 0
    assert acl.aclrtMemset(memory, 4, 0, 4) == 0
    assert acl.download(memory, COUNT) == VALUES.tolist()


def test_part_of_an_allocation_leaves_the_rest(acl):
    memory = acl.upload(np.full(COUNT + 1, 7, np.float32))
    assert acl.run("aclnnAbs", acl.tensor(-VALUES)[0], acl.view(memory, [COUNT])) == 0
    assert acl.download(memory, COUNT + 1) == [*VALUES.tolist(), 7]


def test_a_transposed_output(acl):
    x, memory = VALUES.reshape(2, -1), acl.allocate(LARGE_BYTES)
    assert acl.run("aclnnAbs", acl.tensor(x)[0], acl.view(memory, x.shape, [1, 2])) == 0
    assert acl.download(memory, COUNT) == x.T.ravel().tolist()


def test_a_result_that_is_its_input_stays_apart_from_it(acl):
    (x, x_memory), (out, out_memory) = acl.tensor(VALUES), acl.tensor(np.zeros(COUNT))
    assert acl.run("aclnnCast", x, 0, out) == acl.aclrtMemset(x_memory, LARGE_BYTES, 0, LARGE_BYTES) == 0
    assert acl.download(out_memory, COUNT) == VALUES.tolist()


def test_a_dtype_outside_the_enum_is_refused(acl):
    assert acl.plan("aclnnCast", acl.tensor([1])[0], 77, acl.tensor([1])[0])[0] == 161002
