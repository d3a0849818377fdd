"""Plants the faults that kernels really have in APIs picked at random, and counts how many `check` finds.

    python benchmarks/mutation.py --mutants 300 --seed 1     # exits 1 below 97%, or if a kind gets no mutant
    python benchmarks/mutation.py --mutants 2 --kinds dropped-tail --apis aclnnAbs aclnnAdd
    python benchmarks/mutation.py --mutants 0 --sound        # the unmutated catalogue; exits 1 on any fault

A mutant is found when `check`, with its default settings, reports a fault on its API. A note does not count. Mutants
are chosen before the run, and each has a witness: a call that proves it to be a fault (see mutants/witnesses.py).
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import msgspec
from mutants.choosing import KINDS, can_be_mutated, choose
from mutants.library import Mutant, read_mutants

from aclprobe.campaign import check
from aclprobe.catalog import Catalog
from aclprobe.results.finding import Result
from aclprobe.targets.base import TargetSpec

GOAL = 0.97


def check_mutants(mutants: list[Mutant], out: Path, jobs: int | None = None) -> Result:
    listed = out / "mutants.json"
    listed.write_bytes(msgspec.json.encode(mutants))
    # The workers import the mutated reference by name.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))
    target = TargetSpec(reference="mutants.library:MutatedReference", faults=str(listed))
    return check(*(mutant.api for mutant in mutants), target=target, jobs=jobs, out=out / "mutated").result


def print_score(mutants: list[Mutant], unproven: Counter[str], result: Result) -> bool:
    faulty = {finding.api for finding in result.new_faults}
    print(f"{'kind':16} found planted no-witness  reported as")
    for kind in KINDS:
        if apis := {mutant.api for mutant in mutants if mutant.kind == kind}:
            reported = Counter(finding.kind for finding in result.new_faults if finding.api in apis)
            shown = ", ".join(f"{name} {count}" for name, count in reported.most_common())
            print(f"{kind:16} {len(apis & faulty):5} {len(apis):7} {unproven[kind]:10}  {shown}")
    missed = [mutant for mutant in mutants if mutant.api not in faulty]
    for mutant in missed:
        print(f"missed {mutant}")
        for note in (finding for finding in result.findings if finding.api == mutant.api):
            print(f"    a note only: {note.kind} when {note.trigger}")
    found = len(mutants) - len(missed)
    print(
        f"found {found} of {len(mutants)} ({found / len(mutants):.1%}); {result.calls:,} calls, {result.seconds:.0f} s"
    )
    return found >= GOAL * len(mutants)


def print_false_alarms(result: Result) -> bool:
    for finding in result.findings:
        print(f"{finding.severity} {finding.id} when {finding.trigger}")
    troubles = sum((Counter(summary.troubles) for summary in result.apis), Counter())
    checked, faults = sum(not summary.skipped for summary in result.apis), len(result.new_faults)
    print(f"unmutated: {faults} faults and {len(result.findings) - faults} notes in {checked} APIs; ", end="")
    print(f"{result.calls:,} calls, {result.seconds:.0f} s; troubles: {dict(troubles) or 'none'}")
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mutants", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="of the mutants; check keeps its default")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND")
    parser.add_argument("--apis", nargs="+", metavar="API", help="draw from these only; each takes at most one mutant")
    parser.add_argument("--again", type=Path, metavar="FILE", help="plant those of an earlier mutants.json")
    parser.add_argument("--sound", action="store_true", help="also check the whole unmutated catalogue")
    parser.add_argument("--jobs", type=int, help="workers; by default one for each core")
    parser.add_argument("--out", type=Path, help="keep the mutants and the reports in this new folder")
    options = parser.parse_args()
    catalog = Catalog()
    if unfit := [api for api in options.apis or () if api not in catalog.apis or not can_be_mutated(catalog, api)]:
        parser.error(f"--apis: unknown, without a definition, or not on the default SoC: {', '.join(unfit)}")
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        out = (options.out or Path(scratch)).absolute()
        out.mkdir(parents=True, exist_ok=True)
        if options.again:
            mutants, unproven = read_mutants(options.again), Counter()
        else:
            apis = options.apis or catalog.apis
            mutants, unproven, unplanted = choose(catalog, options.mutants, options.seed, options.kinds, apis)
            if unplanted:
                kinds = ", ".join(f"{kind} ({unproven[kind]} drawn had no witness)" for kind in unplanted)
                sys.exit(f"no mutant of these kinds could be planted: {kinds}")
        if mutants:
            passed &= print_score(mutants, unproven, check_mutants(mutants, out, options.jobs))
        if options.sound:
            passed &= print_false_alarms(check(target="reference", jobs=options.jobs, out=out / "sound").result)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
