"""CPU time of writing the SDK, of a short program on it, and of small and large calls from C++."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

LARGE = 1 << 24


def run(*command: object, **environment: str) -> tuple[str, float]:
    """What it prints, and the CPU seconds that it and its children take."""
    before = os.times()
    done = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, env=os.environ | environment)
    after = os.times()
    spent = after.children_user + after.children_system - before.children_user - before.children_system
    return done.stdout.decode(), spent


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sdk, program = Path(scratch, "sdk"), Path(scratch, "calls")
        print(f"aclprobe sdk: {run(Path(sys.executable).with_name('aclprobe'), 'sdk', sdk)[1]:.1f} s")
        link = [f"-L{sdk}/lib64", "-lascendcl", "-lnnopbase", "-lopapi"]
        run("g++", Path(__file__).with_name("sdk_calls.cpp"), f"-I{sdk}/include", *link, "-o", program)

        def calls(elements: int, rounds: int) -> tuple[str, float]:
            return run(program, elements, rounds, LD_LIBRARY_PATH=str(sdk / "lib64"))

        print(f"a program of two calls: {calls(16, 1)[1]:.2f} s")
        print(f"a call on 16 elements: {float(calls(16, 20_000)[0]) * 1e6:.0f} µs")
        large = float(calls(LARGE, 20)[0])
    x, y = np.ones(LARGE, np.float32), np.ones(LARGE, np.float32)
    for name, expression in (("x + 1 * y", lambda: x + np.float32(1) * y), ("x + y", lambda: x + y)):
        plain = timeit.timeit(expression, timer=time.process_time, number=20) / 20
        print(f"a call on {LARGE} elements: {large * 1e3:.0f} ms, {large / plain:.2f} times NumPy's {name}")


if __name__ == "__main__":
    main()
