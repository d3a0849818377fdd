"""Calls per second beside FACTO, the fastest peer that runs without an NPU, all in one run.

Usage: python benchmarks/peer.py FACTO_CHECKOUT TOOLKIT [--cases N] [--repeats N]

TOOLKIT has the nine APIs, as tests/specimens/catalogue.cpp does. Our rates are those of whole commands, start-up
included, and count cases only, not their controls. FACTO's rate leaves its start-up out, and it checks no result.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from math import prod
from pathlib import Path

OPERATORS = {
    "aclnnAbs": "abs",
    "aclnnNeg": "neg",
    "aclnnSqrt": "sqrt",
    "aclnnFlip": "flip",
    "aclnnCumsum": "cumsum",
    "aclnnAmax": "amax",
    "aclnnTril": "tril",
    "aclnnPermute": "permute_copy",
    "aclnnSoftmax": "_softmax",
}
ACLPROBE = Path(sys.executable).with_name("aclprobe")


def timed(*arguments):
    started = time.perf_counter()
    ran = subprocess.run([ACLPROBE, *map(str, arguments)], capture_output=True, check=True)
    return time.perf_counter() - started, ran.stdout


def load_facto(checkout):
    started = time.perf_counter()
    sys.path.insert(0, str(checkout))
    import torch
    from facto.inputgen.argtuple.gen import ArgumentTupleGenerator
    from facto.specdb.db import SpecDictDB

    def run(cases):
        sizes, started = [], time.perf_counter()
        for name in OPERATORS.values():
            operator, stop = getattr(torch.ops.aten, name).default, len(sizes) + cases
            while len(sizes) < stop:
                for positional, named, _ in ArgumentTupleGenerator(SpecDictDB[f"{name}.default"]).gen(valid=True):
                    with contextlib.suppress(RuntimeError):
                        operator(*positional, **named)
                    sizes.append(positional[0].numel())
                    if len(sizes) == stop:
                        break
        return len(sizes) / (time.perf_counter() - started), sizes

    return run, time.perf_counter() - started


def generate(cases):
    seconds, printed = timed("cases", *OPERATORS, "--legal-only", "--cases", cases)
    sizes = [prod(json.loads(line)["args"][0]["shape"]) for line in printed.splitlines()]
    return len(sizes) / seconds, sizes


def check(target, cases):
    with tempfile.TemporaryDirectory() as out:
        seconds, _ = timed("check", *OPERATORS, "--target", target, "--cases", cases, "--out", out)
        summaries = json.loads(Path(out, "findings.json").read_text())["apis"]
    counts = [sum(tally["run"] for s in summaries for tally in s["lines"].values())]
    counts += [sum(s[key] for s in summaries) for key in ("calls", "compared")]
    return [count / seconds for count in counts]


def described(sizes):
    return f"median {statistics.median(sizes):.0f}, mean {statistics.mean(sizes):.0f}, largest {max(sizes)} elements"


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("facto", type=Path)
    parser.add_argument("toolkit", type=Path)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    run_facto, facto_start = load_facto(given.facto)
    rates = {"facto": [], "cases": [], "native": [], "reference": []}
    for _ in range(given.repeats):
        (facto, facto_sizes), (ours, our_sizes) = run_facto(given.cases), generate(given.cases)
        rates["facto"].append([facto])
        rates["cases"].append([ours])
        rates["native"].append(check(given.toolkit, given.cases))
        rates["reference"].append(check("reference", given.cases))
    medians = {name: [statistics.median(column) for column in zip(*runs, strict=True)] for name, runs in rates.items()}
    (facto,), (ours,) = medians["facto"], medians["cases"]
    print(f"FACTO: {facto:,.0f} calls/s; start-up {facto_start:.2f} s; first tensor: {described(facto_sizes)}")
    start = timed("cases", *OPERATORS, "--legal-only", "--cases", 1)[0]
    print(f"cases: {ours:,.0f} calls/s = {ours / facto:.1f}x; start-up {start:.2f} s; {described(our_sizes)}")
    for name, target in (("native", given.toolkit), ("reference", "reference")):
        cases, calls, compared = medians[name]
        with tempfile.TemporaryDirectory() as out:
            start = timed("check", "aclnnAbs", "--target", target, "--cases", 1, "--out", out)[0]
        print(
            f"check, {name}: {cases:,.0f} cases/s = {cases / facto:.1f}x ({calls:,.0f} calls/s with controls; "
            f"{compared:,.0f}/s launched and compared = {compared / facto:.1f}x); start-up {start:.2f} s"
        )


if __name__ == "__main__":
    main()
