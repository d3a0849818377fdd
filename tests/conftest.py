import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from aclprobe.garbage import lasting_survivors
from tests.toy.npu_smi import put_on_path, with_chips

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="module", autouse=True)
def few_searches_for_cycles():
    """The catalog's caches and torch are millions of objects. Searching them again and again slows every test."""
    with lasting_survivors():
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the pages and the specimen in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def torch_npu():
    """The folder that holds the wheel, for the PYTHONPATH of a program that runs on a toolkit."""
    folder = Path(os.environ.get("TORCH_NPU_FOLDER") or Path(sys.prefix, "torch-npu"))
    if not (folder / "torch_npu").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"needs torch-npu in {folder}; `make test` puts it there"
        )
    return folder


@pytest.fixture(scope="session")
def catalog():
    from aclprobe.catalog import Catalog

    return Catalog()


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    from tests.toy.toolkit import Toy

    return Toy(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def switch(monkeypatch, tmp_path, tmp_path_factory):
    """Switches misbehaviours of the toy toolkit on, and gives a function that reads each process's final counts."""
    put_on_path(tmp_path_factory.mktemp("bin"), monkeypatch, with_chips(["OK"] * 3))
    ledger = tmp_path / "ledger"
    monkeypatch.setenv("TOY_LEDGER", str(ledger))

    def counts():
        lines = [dict(field.split("=") for field in line.split()) for line in ledger.read_text().splitlines()]
        return [{name: int(count) for name, count in line.items()} for line in lines if line["device"] != "-1"]

    def switch_on(words=""):
        monkeypatch.setenv("TOY", words)
        return counts

    return switch_on
