"""The CPU time that recording adds to a call, on a library that does nothing."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from aclprobe.catalog import Catalog
from aclprobe.recorder import Recorder

SOURCE = Path(__file__).with_name("recorder_calls.cpp")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        toolkit, program = Path(scratch), Path(scratch, "calls")
        (lib := toolkit / "lib64").mkdir()
        build = ["g++", "-O2", str(SOURCE), "-o"]
        subprocess.run([*build, lib / "libascendcl.so", "-DLIBRARY", "-shared", "-fPIC"], check=True)
        subprocess.run([*build, program, f"-L{lib}", f"-Wl,-rpath,{lib}", "-lascendcl"], check=True)
        for label, rounds, distinct in (("a call seen before", 1_000_000, 1000), ("a new call", 50_000, 50_000)):
            recorder = Recorder(toolkit, Catalog(), "A2", toolkit / "recording")
            plain, traced = (
                float(subprocess.check_output([program, str(rounds), str(distinct)], env=environment))
                for environment in (os.environ, recorder.environment(os.environ))
            )
            start = time.process_time()
            calls = recorder.calls()
            reading = (time.process_time() - start) / distinct
            assert (len(calls), sum(each.count for each in calls)) == (distinct, rounds)
            print(f"{label}: {(traced - plain) * 1e6:.2f} µs added; {reading * 1e6:.0f} µs to read each distinct call")


if __name__ == "__main__":
    main()
