import pytest

from aclprobe.sdk.settings import Settings
from aclprobe.sdk.toolkit import write_toolkit
from tests.sdk.client import INVENTED, Client


@pytest.fixture(scope="session")
def toolkit(tmp_path_factory):
    root = tmp_path_factory.mktemp("sdk") / "it's a 工具包"
    write_toolkit(root, Settings(contracts=(str(INVENTED),), definitions=(str(INVENTED),)))
    return root


@pytest.fixture(scope="session")
def loaded(toolkit):
    return Client(toolkit)


@pytest.fixture
def acl(loaded):
    assert loaded.aclrtSetDevice(0) == 0
    loaded.message()
    yield loaded
    loaded.aclrtResetDeviceForce(0)
