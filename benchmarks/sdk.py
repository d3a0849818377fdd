"""The time of writing the SDK, of a short program on it, and of small and large calls from C++ and Python.

    python benchmarks/sdk.py [FOLDER]

With the folder in which torch-npu is installed, it also times small calls from that. The work is done in the SDK's
server, so these are times by the clock, and each is the least of many.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

from aclprobe.sdk import Library

LARGE = 1 << 24
FROM_TORCH_NPU = """
import timeit, torch, torch_npu
x = torch.ones(4, 4).npu()
for work in ("x + x", "x * 2.0", "x @ x", "x.softmax(1)", "torch.cat([x, x])"):
    least = min(timeit.repeat(work, globals=globals(), number=20, repeat=300)) / 20
    print(f"{work} from torch_npu: {least * 1e6:.0f} µs")
"""


def run(*command: object, **environment: str) -> tuple[str, float]:
    """What it prints, and the seconds that it takes."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, env=os.environ | environment)
    return done.stdout.decode(), time.perf_counter() - start


def from_python() -> None:
    side = int(LARGE**0.5)
    x = np.random.default_rng(0).random((side, side), np.float32)
    y, out, quarter, library = x.copy(), x.copy(), x[::2, ::2].copy(), Library()
    for api, arguments, expression in (
        ("aclnnAdd", (x, y, 1.0, out), lambda: x + y),
        ("aclnnRepeat", (quarter, [2, 2], out), lambda: np.tile(quarter, (2, 2))),
        ("aclnnVar", (x, [1], True, False, out[0]), lambda: x.var(1, ddof=1)),
        ("aclnnRange", (0.0, LARGE - 1.0, 1.0, out.reshape(-1)), lambda: np.arange(LARGE, dtype=np.float32)),
    ):
        ours, plain = (
            min(timeit.repeat(work, timer=time.process_time, number=2, repeat=5))
            for work in (library.plan(api, *arguments).run, expression)
        )
        print(f"{api} from Python on {LARGE} elements: {ours / plain:.2f} times NumPy")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sdk, program = Path(scratch, "sdk"), Path(scratch, "calls")
        print(f"aclprobe sdk: {run(Path(sys.executable).with_name('aclprobe'), 'sdk', sdk)[1]:.1f} s")
        link = [f"-L{sdk}/lib64", "-lascendcl", "-lnnopbase", "-lopapi"]
        run("g++", Path(__file__).with_name("sdk_calls.cpp"), f"-I{sdk}/include", *link, "-o", program)

        def calls(elements: int, rounds: int) -> tuple[str, float]:
            return run(program, elements, rounds, LD_LIBRARY_PATH=str(sdk / "lib64"))

        print(f"a program of one call: {min(calls(16, 1)[1] for _ in range(5)):.2f} s")
        print(f"a call on 16 elements, and the synchronize: {float(calls(16, 5000)[0].split()[0]) * 1e6:.0f} µs")
        large, upload, download, memcpy = map(float, calls(LARGE, 20)[0].split())
        print(f"a copy to the device and from it: {upload / memcpy:.1f} and {download / memcpy:.1f} times memcpy")
        for folder in sys.argv[1:]:
            command = ("bash", "-c", '. "$0" && exec "$@"', sdk / "set_env.sh", sys.executable, "-c", FROM_TORCH_NPU)
            print(run(*command, PYTHONPATH=folder, TASK_QUEUE_ENABLE="0")[0], end="")
    x, y = np.ones(LARGE, np.float32), np.ones(LARGE, np.float32)
    for name, expression in (("x + 1 * y", lambda: x + np.float32(1) * y), ("x + y", lambda: x + y)):
        plain = min(timeit.repeat(expression, number=1, repeat=20))
        print(f"a call on {LARGE} elements: {large * 1e3:.0f} ms, {large / plain:.2f} times NumPy's {name}")


if __name__ == "__main__":
    main()
    from_python()
