import os
import subprocess
from pathlib import Path

import pytest

from aclprobe.acl.kinds import C_TYPES
from aclprobe.catalog import Catalog, Sources
from aclprobe.contract.model import Contract, Param
from aclprobe.contract.overlay import contract_to_toml
from aclprobe.recorder import Recorder
from tests.toy.toolkit import COPY_PARAMS

HERE = Path(__file__).parent
WIDE_KINDS = [kind for kind in C_TYPES if kind != "tensor"] + ["double"] * 6 + ["float", "double"]
PARAMS = {
    "aclnnWide": tuple(Param(f"a{place}", kind) for place, kind in enumerate(WIDE_KINDS)),
    "aclnnOuter": COPY_PARAMS,
    "aclnnToyAbsent": COPY_PARAMS,
    "aclnnOtherHeader": tuple(Param(f"a{place}", "int64") for place in range(9)),  # all but its double
    "aclnnNoHeader": (Param("text", "string"), Param("self", "tensor")),
}
OTHER_HEADER = f"aclnnStatus aclnnOtherHeaderGetWorkspaceSize(int64_t, double, {'int64_t, ' * 8}uint64_t*, void**);"


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def own_cache(cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))


class Vendor:
    """A custom package for the toy toolkit, the contracts of both, and a program that is linked to both."""

    def __init__(self, toy, folder):
        self.root, self.program, self.lib = folder, folder / "program", folder / "op_api/lib"
        for name in ("op_api/lib", "op_api/include", "contracts"):
            (folder / name).mkdir(parents=True)
        (folder / "op_api/include/other.h").write_text(OTHER_HEADER)
        for api, params in PARAMS.items():
            (folder / f"contracts/{api}.toml").write_bytes(contract_to_toml(Contract(api, params)))
        self.catalog = Catalog(Sources.of(None, [toy.contracts, folder / "contracts"]))
        build = ["g++", "-std=c++17", "-g", f"-L{toy.root}/lib64", f"-L{self.lib}", "-o"]
        toolkit = ["-lopapi_math", "-lascendcl"]
        library = [self.lib / "libcust_opapi.so", HERE / "vendor.cpp", "-shared", "-fPIC"]
        subprocess.run([*build, *library, *toolkit], check=True)
        program = [self.program, HERE / "program.cpp", "-pthread", "-Wl,-z,now", "-ldl", "-lcust_opapi"]
        subprocess.run([*build, *program, *toolkit], check=True)


@pytest.fixture(scope="session")
def vendor(toy, tmp_path_factory):
    return Vendor(toy, tmp_path_factory.mktemp("vendor"))


@pytest.fixture
def recorder(toy, vendor, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(vendor.root))
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{toy.root}/lib64:{vendor.lib}")
    monkeypatch.chdir(tmp_path)
    return Recorder(toy.root, vendor.catalog, "A2", tmp_path / "it's a 记录")


def outcome(command, environment):
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)
    return done.returncode, done.stdout, done.stderr


@pytest.fixture
def record(recorder):
    """Runs a command with the shim and without it, checks that both end alike, and gives what it printed."""

    def run(*command, status=0, **variables):
        environment = os.environ | variables
        traced = outcome(command, recorder.environment(environment))
        assert traced == outcome(command, environment)
        assert traced[0] == status, traced[2]
        return traced[1].splitlines()

    return run


def summary(calls):
    """For calls that begin with a tensor of one axis."""
    return sorted((each.call.api, each.call.args[0].shape[0], each.count, each.returned) for each in calls)
