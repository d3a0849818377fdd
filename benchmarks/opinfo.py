"""Runs torch's OpInfo samples through torch_npu, and compares the results with those of torch on the CPU.

    aclprobe trace --target reference --refuse -- python benchmarks/opinfo.py [OPERATOR ...] [--out FILE]
    python benchmarks/opinfo.py --read FILE

It needs torch-npu and expecttest. opinfo_causes.toml says whose each known failure is.
"""

import argparse
import json
import multiprocessing
import os
import re
import sys
from collections import Counter
from pathlib import Path

import tomllib

SUITES = ("float32", "gradients", "bfloat16")
CAUSES = Path(__file__).with_name("opinfo_causes.toml")
PATIENCE = 120  # seconds for one sample

# The outcomes that are no part of the rate.
LEFT_OUT = ("confirmed refusal", "fell back", "random", "fails on the CPU")
FAILURES = ("ours", "torch_npu", "rounding", "unread refusal", "unexplained")


def run_all(names, suites, count, seed):
    """The outcome of each sample. After a crash or a hang, a new process goes on with the next sample."""
    # torch_npu starts in each child, so that the slow import of the samples is paid once.
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
    import opinfo_samples

    if unknown := [name for name in names if name not in opinfo_samples.OPERATORS]:
        sys.exit(f"{unknown[0]} is not the name of an OpInfo")
    jobs = [(name, suite) for name in names or opinfo_samples.OPERATORS for suite in suites]
    processes, begun = multiprocessing.get_context("fork"), set()
    while jobs:
        receiver, sender = processes.Pipe(duplex=False)
        child = processes.Process(target=opinfo_samples.run, args=(jobs, count, seed, begun, sender.send))
        child.start()
        sender.close()
        running = None
        for record in _received(receiver):
            begun.add((record["operator"], record["suite"], record["sample"]))
            running = None if "outcome" in record else record
            if running is None:
                yield record
        child.join(PATIENCE if running is None else 1)
        child.kill()
        child.join()
        if running is None and child.exitcode == 0:
            return
        if running is None:
            sys.exit("the process that runs the samples ended outside a sample")
        yield running | {"outcome": "failed", "detail": f"the process hung or died, with exit code {child.exitcode}"}
        jobs = jobs[jobs.index((running["operator"], running["suite"])) :]


def _received(receiver):
    try:
        while receiver.poll(PATIENCE):
            yield receiver.recv()
    except EOFError:
        return


def cause_of(record, causes):
    """The kind of a failure, and its reason."""
    for cause in causes:
        if (
            re.fullmatch(cause.get("operators", ".*"), record["operator"])
            and record["suite"] in cause.get("suites", SUITES)
            and re.search(cause["detail"], record["detail"])
        ):
            return cause["kind"], cause["reason"]
    is_refusal = re.search("the library (checks|refuses)|broken rule", record["detail"])
    return "unread refusal" if is_refusal else "unexplained", record["detail"][:200]


def summarize(records):
    causes = tomllib.loads(CAUSES.read_text())["cause"]
    counts, reasons = Counter(), {}
    for record in records:
        kind = record["outcome"]
        if kind == "failed":
            kind, reason = cause_of(record, causes)
            reasons.setdefault((kind, reason), []).append(record["operator"])
        counts[record["suite"], kind] += 1
    for (kind, reason), operators in sorted(reasons.items(), key=lambda item: (item[0][0], -len(item[1]))):
        print(f"{kind}, {len(operators)}: {reason} [{', '.join(dict.fromkeys(operators))}]")
    fallen = {record["operator"] for record in records if record["outcome"] == "fell back"}
    print(f"\n{len({record['operator'] for record in records})} operators, of which {len(fallen)} fell back to the CPU")
    print(f"{'':18}", *(f"{suite:>10}" for suite in SUITES))
    for kind in (*LEFT_OUT, "passed", *FAILURES):
        print(f"{kind:18}", *(f"{counts[suite, kind]:10}" for suite in SUITES))
    judged = {suite: sum(counts[suite, kind] for kind in ("passed", *FAILURES)) for suite in SUITES}
    print(f"{'rate':18}", *(f"{counts[s, 'passed'] / judged[s]:10.1%}" if judged[s] else " " * 10 for s in SUITES))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("operators", nargs="*", metavar="OPERATOR", help="such as add or div.floor_rounding")
    parser.add_argument("--suite", action="append", choices=SUITES)
    parser.add_argument("--samples", type=int, default=5, help="for each operator and suite")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="write each sample's outcome as a line of JSON")
    parser.add_argument("--read", type=Path, help="summarize such a file, and run nothing")
    options = parser.parse_args()
    if options.read:
        summarize([json.loads(line) for line in options.read.read_text().splitlines()])
        return
    records = []
    with open(options.out or os.devnull, "w", buffering=1) as out:
        for record in run_all(options.operators, options.suite or SUITES, options.samples, options.seed):
            records.append(record)
            print(json.dumps(record), file=out)
    summarize(records)


if __name__ == "__main__":
    main()
