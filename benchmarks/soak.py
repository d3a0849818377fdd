"""Whether a long check leaks, and whether its time grows in proportion. Run it as `python -m benchmarks.soak`.

With no --target it builds the toy toolkit of the tests, whose ledger also counts device memory and executors.
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from aclprobe.campaign import Campaign, Options
from aclprobe.catalog import Sources
from tests.cli.running import processes_with
from tests.toy.toolkit import CLONE, COPY, Toy

PILOT_CASES = 1000
PAGE_MIB = os.sysconf("SC_PAGE_SIZE") / 2**20


def resident_mib(pid):
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * PAGE_MIB
    return 0


def descriptors(pid):
    with suppress(OSError):
        return len(os.listdir(f"/proc/{pid}/fd"))
    return 0


def processor_seconds():
    return sum(os.times()[:4])


def sample(mark):
    others = processes_with(mark)
    return (
        f"main {resident_mib('self'):.0f} MiB and {descriptors('self')} descriptors; {len(others)} other processes, "
        f"the largest {max(map(resident_mib, others), default=0):.0f} MiB "
        f"and {max(map(descriptors, others), default=0)} descriptors"
    )


def timed_check(apis, options, on_progress=None):
    wall, processor = time.monotonic(), processor_seconds()
    result = Campaign(apis, options).run(on_progress).result
    return result.calls, time.monotonic() - wall, processor_seconds() - processor


def soak(apis, target, sources, calls, folder):
    def options(cases):
        return Options(target=target, sources=sources, cases=cases, out=Path(tempfile.mkdtemp(dir=folder)))

    samples = {}

    def watch(progress):
        samples["at the end" if "at 10%" in samples else "at 10%" if progress.done >= 0.1 else "at first"] = sample(
            folder
        )

    pilot_calls, _, _ = timed_check(apis, options(PILOT_CASES))
    tenth = -(-calls * PILOT_CASES // pilot_calls // 10)
    print(f"before: {sample(folder)}")
    for cases, on_progress in ((tenth, None), (10 * tenth, watch)):
        made, wall, processor = timed_check(apis, options(cases), on_progress)
        print(f"{cases:,} cases per API: {made:,} calls in {wall:.1f} s, {processor:.1f} s of CPU")
    for when, state in (*samples.items(), ("after", sample(folder))):
        print(f"{when}: {state}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apis", nargs="*", metavar="API")
    parser.add_argument("--target", metavar="TOOLKIT|reference")
    parser.add_argument("--calls", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ledger = Path(folder, "ledger")
        os.environ["TOY_LEDGER"] = str(ledger)  # which also tells our processes from all others
        if arguments.target:
            soak(arguments.apis, arguments.target, Sources(), arguments.calls, folder)
            return
        toy = Toy(Path(folder))
        soak(arguments.apis or [COPY, CLONE], toy.root, toy.catalog.sources, arguments.calls, folder)
        totals = Counter()
        for name, count in (field.split("=") for field in ledger.read_text().split()):
            totals[name] += abs(int(count))
        left = ", ".join(f"{totals[name]} {name}" for name in ("blocks", "executors", "objects"))
        print(f"left on the device after {totals['launches']:,} launches: {left}")


if __name__ == "__main__":
    main()
