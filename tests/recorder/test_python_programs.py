"""Python programs on the toy toolkit: libraries in a local scope, and the line of the user's code."""

import shutil
import subprocess
import sys

import pytest

from tests.recorder.conftest import HERE, summary
from tests.toy.toolkit import COPY

PACKAGE = """
import ctypes
released, held = ctypes.CDLL({library!r}), ctypes.PyDLL({library!r})  # the GIL, during a call
def copy(library, length, thread=None):
    exec("library.copy(length, thread)")
"""


@pytest.fixture(scope="module")
def extension(toy, tmp_path_factory):
    library = tmp_path_factory.mktemp("extension") / "libtorch_npu.so"
    link = [f"-L{toy.root}/lib64", "-lopapi_math", "-lascendcl", "-pthread"]
    subprocess.run(["g++", "-shared", "-fPIC", HERE / "extension.cpp", *link, "-o", library], check=True)
    return library


@pytest.fixture
def script(record, extension, tmp_path):
    """Runs lines that follow an import of the package, which is installed as `pip install --target` does it."""
    (tmp_path / "target/package-1.dist-info").mkdir(parents=True)
    (tmp_path / "target/package-1.dist-info/RECORD").write_text("package.py,,\n")
    (tmp_path / "target/package.py").write_text(PACKAGE.format(library=str(extension)))

    def run(*lines, path="target", inline=False, **variables):
        text = "\n".join(["from package import *", *lines])
        (tmp_path / "train.py").write_text(text)
        arguments = ["-c", text] if inline else ["train.py"]
        return record(sys.executable, *arguments, PYTHONPATH=str(tmp_path / path), **variables)

    return run


def lines(recorder):
    return {each.call.args[0].shape[0]: each.where for each in recorder.calls()}


def test_the_line_is_the_innermost_of_the_users_own(script, recorder):
    script(
        "import contextlib, threading",
        "def step(): copy(released, 1)",
        "step()",
        "copy(held, 2); copy(held, 1)",
        "with contextlib.ExitStack() as stack: stack.callback(copy, released, 3)",
        "threading.Thread(target=lambda: copy(released, 4)).start()",
    )
    assert lines(recorder) == {1: "train.py:3", 2: "train.py:5", 3: "train.py:6", 4: "train.py:7"}


def test_site_packages_are_not_the_users(script, recorder, tmp_path):
    shutil.copytree(tmp_path / "target", tmp_path / "site-packages", ignore=shutil.ignore_patterns("*.dist-info"))
    script("copy(released, 1)", path="site-packages")
    assert lines(recorder) == {1: "train.py:2"}


def test_a_program_on_the_command_line(script, recorder):
    script("", "copy(released, 1)", inline=True)
    assert lines(recorder) == {1: "<string>:3"}


def test_only_autograds_thread_gets_the_main_threads_line(script, recorder):
    script("copy(released, 1, b'pt_autograd_0')", "copy(released, 2, b'acl_thread')")
    assert lines(recorder) == {1: "train.py:2", 2: None}


def test_no_deadlock_when_the_main_thread_waits_with_the_gil(script, recorder):
    script("copy(held, 1, b'pt_autograd_0')", "copy(released, 2)")
    assert lines(recorder) == {1: None, 2: "train.py:3"}


def test_a_local_library_does_not_become_global(script):
    assert script("print(hasattr(ctypes.CDLL(None), 'aclnnToyCopy'), hasattr(held, 'aclnnToyCopy'))") == ["False True"]


@pytest.mark.parametrize(("preloads", "seen"), [("", "none"), ("libm.so.6", "libm.so.6")])
def test_torch_npu_sees_only_the_users_preloads(script, preloads, seen):
    variables = {"LD_PRELOAD": preloads} if preloads else {}
    assert script("held.print_preloads()", **variables) == [seen]


def test_child_processes_are_recorded(script, recorder):
    script(
        "import multiprocessing",
        "def work(): copy(released, 1)",
        "if __name__ == '__main__':",
        "    for method in ('spawn', 'fork'):",
        "        child = multiprocessing.get_context(method).Process(target=work)",
        "        child.start(); child.join()",
    )
    assert summary(recorder.calls()) == [(COPY, 1, 2, 0)]
    assert lines(recorder) == {1: "train.py:3"}
