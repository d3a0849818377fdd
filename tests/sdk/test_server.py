"""The server behind a toolkit's libraries: it lives and ends with its program, and stays out of its way."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from aclprobe.errors import TargetError
from aclprobe.sdk.abi.entry import start
from aclprobe.sdk.settings import Settings
from aclprobe.sdk.toolkit import write_toolkit
from tests.sdk.client import Client

HERE = Path(__file__).parent
# Its kernel tells the server's process id, and then sleeps for as many seconds as the weight says.
# It keeps the GIL meanwhile, as a loop in C would. A negative weight is a signal that it dies of.
SLEEPER = """
import ctypes, os
from aclprobe.operators import op

def blend(x, weight):
    print(os.getpid())
    if weight < 0:
        os.kill(os.getpid(), -int(weight))
    ctypes.PyDLL(None).sleep(int(weight))
    return x

op("Blend", "x weight:scalar >out", blend, shapes="x.shape")
"""
# One call, as a worker of `check` makes it.
WORKER = """
import resource, sys
from pathlib import Path
from aclprobe.acl.call import Call, Scalar, Tensor
from aclprobe.catalog import Catalog, Sources
from aclprobe.targets.native.load_guard import LoadGuard
from aclprobe.targets.native.target import NativeTarget
from aclprobe.targets.native.toolkit import Toolkit

toolkit, contracts, marker, weight = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
contract = Catalog(Sources(contracts=(Path(contracts),))).contract("aclnnBlend")
target, x = NativeTarget(Toolkit(Path(toolkit)), LoadGuard(Path(marker), {})), Tensor((1,), "FLOAT", "ND")
target.open(0, 10)
target.phase1(contract, Call("aclnnBlend", "A5", (x, Scalar(value=float(weight), dtype="FLOAT"), x)), None)
sys.exit(target.phase2(bytearray(4)) != 0)
"""


@pytest.fixture(scope="module")
def sleeping_toolkit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sleeping")
    (folder / "sleeper.py").write_text(SLEEPER)
    settings = Settings(soc="A5", contracts=(str(HERE / "invented"),), definitions=(str(folder / "sleeper.py"),))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("aclprobe.catalog.Catalog.apis", ("aclnnBlend",))
        write_toolkit(folder / "sdk", settings)
    return folder / "sdk"


@pytest.fixture(scope="module")
def program(sleeping_toolkit):
    binary, lib64 = sleeping_toolkit.parent / "lifetime", sleeping_toolkit / "lib64"
    link = [f"-L{lib64}", f"-Wl,-rpath,{lib64}", "-lascendcl", "-lnnopbase", "-lopapi"]
    subprocess.run(["g++", HERE / "lifetime.cpp", f"-I{sleeping_toolkit}/include", *link, "-o", binary], check=True)
    return binary


@pytest.fixture
def begin(program):
    """Starts the program, and gives it with the process id of its server."""
    children = []

    def begin(mode):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        children.append(subprocess.Popen([program, mode], text=True, start_new_session=True, **pipes))
        return children[-1], int(children[-1].stdout.readline())

    yield begin
    for child in children:
        with child:
            child.kill()


def has_ended(pid):
    for _ in range(600):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z"):
                return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_it_ends_with_its_program_even_within_a_kernel(begin, how):
    child, server = begin("sleep")
    os.killpg(child.pid, how)
    assert child.communicate(timeout=60) == ("", "")
    assert child.returncode == -how
    assert has_ended(server)


def test_it_survives_a_ctrl_c_that_the_program_handles(begin):
    child, server = begin("handle")
    os.killpg(child.pid, signal.SIGINT)
    assert child.communicate("\n", timeout=60) == ("interrupted 1, status 0\n", "")
    assert has_ended(server)


def test_a_signal_handler_that_interrupts_a_call_does_not_wait_for_it(begin):
    child, _ = begin("finalize")
    child.send_signal(signal.SIGINT)
    assert child.wait(60) == 3


@pytest.mark.parametrize(("mode", "status"), [("handle", 500000), ("sleep", 561000)])
def test_calls_fail_once_it_is_dead(begin, mode, status):
    child, server = begin(mode)
    os.kill(server, signal.SIGKILL)
    assert has_ended(server)
    printed, complaint = child.communicate("\n", timeout=60)
    assert f"status {status}\nEZ9999: {complaint}" in printed
    assert complaint == "aclprobe sdk: the server of the CPU reference has ended, or did not start\n"


@pytest.mark.parametrize("how", [signal.SIGSEGV, signal.SIGKILL])
def test_a_worker_dies_as_its_server_did(sleeping_toolkit, tmp_path, how):
    command = [sys.executable, "-c", WORKER, sleeping_toolkit, HERE / "invented", tmp_path / "marker", str(-how)]
    assert subprocess.run(command, timeout=120).returncode == -how


def test_the_program_has_no_new_child_and_its_pipes_close(begin):
    assert begin("children")[0].stdout.read() == "wait -1, signals 0, read 0\n"


def test_a_fork_gets_a_server_of_its_own(begin):
    child, server = begin("fork")
    own, *statuses, again, last = child.stdout.read().splitlines()
    assert int(own) != server == int(again)
    assert statuses == ["the parent's memory 107000, its tensor 161002, a call 0"]
    assert last == "status 0"


def test_a_bad_host_pointer_crashes_the_program_and_not_the_server(begin):
    child, _ = begin("crash")
    assert child.communicate(timeout=60) == ("", "")
    assert child.returncode == -signal.SIGSEGV


def test_a_call_under_the_clients_lock_needs_no_gil(sleeping_toolkit, tmp_path):
    library, lib64 = tmp_path / "allocator.so", sleeping_toolkit / "lib64"
    link = [f"-L{lib64}", f"-Wl,-rpath,{lib64}", "-lascendcl", "-shared", "-fPIC", "-pthread"]
    subprocess.run(["g++", HERE / "allocator.cpp", f"-I{sleeping_toolkit}/include", *link, "-o", library], check=True)
    script = "import ctypes, sys; sys.exit(ctypes.PyDLL(sys.argv[1]).allocate_on_a_thread())"  # PyDLL keeps the GIL
    assert subprocess.run([sys.executable, "-c", script, library], timeout=120).returncode == 0


def test_two_toolkits_in_one_process(acl, sleeping_toolkit):
    other = Client(sleeping_toolkit, ("blend",))
    assert other.aclrtSynchronizeDevice() == 107002
    assert [each.ffi.string(each.aclrtGetSocName())[:9] for each in (acl, other)] == [b"Ascend910", b"Ascend950"]
    assert acl.message() is None


def test_a_toolkit_of_an_earlier_version_says_so():
    with pytest.raises(TargetError, match="another version of aclprobe wrote this toolkit; run `aclprobe sdk` again"):
        start(b"{}", 0x7F0012345678)  # as the libraries of 0.2.0 call it
