"""Whether each fault's trigger tells failing calls from the rest, on fresh cases from another seed.

Usage: python benchmarks/triggers.py OUT [--target TOOLKIT] [--cases N] [--seed N]
OUT holds a finished check or demo. Without a toolkit, the calls run on the reference with its faults switched on.
"""

import argparse
from pathlib import Path

from aclprobe.cases import CaseSource
from aclprobe.catalog import Catalog
from aclprobe.contract.language import compile_expression
from aclprobe.contract.result_json import read_result
from aclprobe.engine import open_runner
from aclprobe.triage.lapses import way_of


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--target", default="reference")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=20_000)
    given = parser.parse_args()
    catalog, errors = Catalog(), 0
    faults = [finding for finding in read_result(given.out).findings if finding.severity == "fault"]
    with open_runner(catalog, given.target, "seeds" if given.target == "reference" else None) as runner:
        for finding in faults:
            source = CaseSource(catalog, finding.api, finding.soc, given.seed)
            cases = [*map(source.case, range(given.cases)), *source.open_ends()]
            trigger = compile_expression(finding.trigger or "True", catalog.contract(finding.api).params)
            # A missing check shows as an acceptance in phase 1, whatever comes of the launch.
            ways = {way_of(symptom) if finding.rules else symptom for symptom in finding.symptoms}
            inside = missed = wrong = 0
            for trial in runner.run(cases):
                symptom = trial.symptom
                failed = symptom is not None and (way_of(symptom) if finding.rules else symptom) in ways
                predicted = bool(trigger(*trial.case.call.args))
                inside += predicted
                missed += failed and not predicted
                wrong += predicted and not failed
            errors += missed + wrong
            print(f"{finding.id}: {len(cases)} calls, {inside} inside; {wrong} passed inside, {missed} failed outside")
    return bool(errors) or not faults


if __name__ == "__main__":
    raise SystemExit(main())
