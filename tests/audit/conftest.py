import pytest

from tests.audit.project import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "clone")
