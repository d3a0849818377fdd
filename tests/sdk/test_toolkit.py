"""The folder that `aclprobe sdk` writes, and programs built against it."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from aclprobe.catalog import Catalog
from aclprobe.catalog.headers import header_of
from aclprobe.cli import app
from aclprobe.errors import InputError, TargetError
from aclprobe.sdk.abi.functions import Functions
from aclprobe.sdk.settings import Settings
from aclprobe.sdk.toolkit import write_toolkit
from aclprobe.targets.reference import FAULT_SETS
from tests.sdk.client import INVENTED


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture(scope="module")
def program(toolkit, tmp_path_factory):
    binary = tmp_path_factory.mktemp("program") / "threads"
    root = toolkit / "aarch64-linux"
    link = [f"-L{root}/lib64", "-lacl_rt", "-lnnopbase", "-lopapi_nn", "-pthread"]
    output_of("g++", "-Wall", Path(__file__).with_name("threads.cpp"), f"-I{root}/include", *link, "-o", binary)
    return binary


@pytest.fixture
def few_apis(monkeypatch):
    monkeypatch.setattr(Catalog, "apis", ("aclnnAbs",))


def test_a_program_needs_only_the_library_path_and_ignores_other_pythons(toolkit, program, tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError")
    environment = {"LD_LIBRARY_PATH": str(toolkit / "lib64"), "PYTHONHOME": "/none", "PYTHONPATH": str(tmp_path)}
    assert output_of(program, cwd=tmp_path, env=environment) == "1 256 6561 65536 Ascend910B2\n"


def test_ctrl_c_stays_the_programs(toolkit, program):
    done = subprocess.run([program, "x"], env={"LD_LIBRARY_PATH": str(toolkit / "lib64")}, capture_output=True)
    assert done.returncode == -signal.SIGINT


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_set_env(toolkit, shell):
    script = '. "$1"; echo "$ASCEND_HOME_PATH"; echo "$LD_LIBRARY_PATH"'
    printed = output_of(shutil.which(shell), "-uc", script, "-", toolkit / "set_env.sh", env={"PATH": "/bin:/usr/bin"})
    assert printed.splitlines() == [str(toolkit), str(toolkit / "lib64")]


@pytest.mark.parametrize("language", ["c", "c++"])
def test_all_headers_compile_together(toolkit, language):
    names = ("aclnnop/aclnn_ops_math.h", "aclnnop/level2/aclnn_abs.h", "acl/acl.h", "aclnn/opdev/op_errno.h")
    source = "".join(f"#include <{name}>\n" for name in names) + "int f(void) { return ACLNN_ERR_PARAM_INVALID; }\n"
    output_of("gcc", "-x", language, "-Wall", "-Werror", "-fsyntax-only", f"-I{toolkit}/include", "-", input=source)


def test_header_names():
    assert header_of("aclnnInplaceTopKSoft2d") == "aclnn_top_k_soft2d.h"
    assert header_of("aclnnVarCorrection") == "aclnn_var.h"


def test_a_folder_of_the_users_is_refused_and_kept(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="directory"):
            write_toolkit(path, Settings())
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_writing_again_replaces_only_its_own_files(tmp_path, few_apis):
    write_toolkit(tmp_path, Settings())
    (tmp_path / "include/mine.h").write_text("mine")
    with pytest.raises(InputError, match="unknown faults"):
        write_toolkit(tmp_path, Settings(faults="typo"))
    assert write_toolkit(tmp_path, Settings(soc="A5")).apis == 1
    assert (tmp_path / "include/mine.h").read_text() == "mine"
    assert len(list(tmp_path.glob("lib64/libaclprobe_core*"))) == 1


def test_a_missing_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(TargetError, match="install gcc"):
        write_toolkit(tmp_path, Settings())


def test_a_toolkit_whose_python_is_gone_says_so(tmp_path, monkeypatch, few_apis):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    write_toolkit(tmp_path / "sdk", Settings())
    source = '#include "acl/acl.h"\nint main(void) { return aclInit(0) != 500000; }'
    paths = ["-Isdk/include", "-Lsdk/lib64"]
    output_of("gcc", "-x", "c", "-", *paths, "-lascendcl", "-o", "main", input=source, cwd=tmp_path)
    done = subprocess.run("./main", cwd=tmp_path, env={"LD_LIBRARY_PATH": "sdk/lib64"}, capture_output=True, text=True)
    assert done.returncode == 0
    assert "run `aclprobe sdk` again" in done.stderr


def test_a_stub_of_an_older_prototype_is_refused():
    functions = Functions(Settings(contracts=(str(INVENTED),)))
    assert functions.function("aclnnBlendGetWorkspaceSize", "int(*)(double)")(1.5) == 561000


@pytest.mark.parametrize(("faults", "mode"), [([], []), (["--faults", "seeds"], ["--as-reported"])])
def test_the_seed_programs(shared, tmp_path, monkeypatch, faults, mode):
    monkeypatch.setattr(Catalog, "apis", (*FAULT_SETS["seeds"], "aclnnVarCorrection"))
    assert "6 of them also compute" in CliRunner().invoke(app, ["sdk", str(tmp_path), *faults]).output
    assert "6 of 6" in output_of(sys.executable, shared / "seeds/run-programs", tmp_path, *mode)
