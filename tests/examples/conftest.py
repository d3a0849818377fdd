import pytest

from aclprobe.sdk.settings import Settings
from aclprobe.sdk.toolkit import write_toolkit


@pytest.fixture(scope="session")
def plain_sdk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain-sdk")
    write_toolkit(folder, Settings())
    return folder
