"""How fast cases are made, in CPU time.

Usage: python benchmarks/generation.py [--cases N] [--every N]

First the whole `aclprobe cases` command on nine simple APIs, start-up and JSON included. Then, for every Nth API of
the catalogue, what a check pays: planning and the first 100 cases.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from math import prod
from pathlib import Path

from aclprobe.cases import CaseSource
from aclprobe.catalog import Catalog

NINE = [f"aclnn{name}" for name in ("Abs", "Neg", "Sqrt", "Flip", "Cumsum", "Amax", "Tril", "Permute", "Softmax")]


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_command(label, count, *flags):
    command = [Path(sys.executable).with_name("aclprobe"), "cases", *NINE, "--cases", str(count), *flags]
    before = children_cpu()
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    seconds = children_cpu() - before
    shapes = ([one["shape"] for one in json.loads(line)["args"] if isinstance(one, dict)] for line in lines)
    sizes = sorted(max(map(prod, some), default=0) for some in shapes)
    print(
        f"{label}: {len(lines) / seconds:,.0f} a second, {1e6 * seconds / len(lines):.0f} us each; elements of the "
        f"largest tensor: median {statistics.median(sizes):.0f}, 99th percentile {sizes[len(sizes) * 99 // 100]:,}, "
        f"greatest {sizes[-1]:,}"
    )


def time_catalogue(every):
    catalog, seconds = Catalog(), {}
    for api in catalog.apis[::every]:
        socs = catalog.contract(api).socs
        if socs:
            started = time.process_time()
            source = CaseSource(catalog, api, socs[0], 1)
            for index in range(100):
                source.case(index)
            source.open_ends()
            seconds[api] = time.process_time() - started
    slowest = max(seconds, key=seconds.get)
    print(
        f"planning and 100 cases, {len(seconds)} APIs: median {1e3 * statistics.median(seconds.values()):.0f} ms, "
        f"mean {1e3 * statistics.mean(seconds.values()):.0f} ms, slowest {seconds[slowest]:.2f} s ({slowest})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=10_000, help="per API")
    parser.add_argument("--every", type=int, default=5, help="1 takes the whole catalogue")
    options = parser.parse_args()
    time_command("legal calls", options.cases, "--legal-only")
    time_command("all lines, with controls", options.cases)
    time_catalogue(options.every)


if __name__ == "__main__":
    main()
