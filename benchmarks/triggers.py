"""Whether each fault's trigger tells failing calls from the rest, on fresh cases from another seed.

Usage: python benchmarks/triggers.py OUT [--target TOOLKIT] [--cases N] [--seed N]
OUT holds a finished check or demo. Without a toolkit, the calls run on the reference with its faults switched on.
"""

import argparse
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path

from aclprobe.cases import CaseSource
from aclprobe.catalog import Catalog
from aclprobe.contract.finding import Finding
from aclprobe.contract.language import compile_expression
from aclprobe.contract.result_json import read_result
from aclprobe.contract.trial import Case, Trial
from aclprobe.engine import open_runner
from aclprobe.triage.lapses import ACCEPTED, way_of


def fresh_cases(source: CaseSource, finding: Finding) -> Iterator[Case]:
    """Legal calls for a fault of legal calls. For a fault in a check, every kind of case."""
    cases = chain(source.open_ends(), filter(None, map(source.case, count())))
    return (case for case in cases if finding.rules or case.judgement.verdict == "legal")


def shows(finding: Finding, trial: Trial) -> bool:
    if not finding.rules:
        return trial.symptom in finding.symptoms
    way = way_of(finding.symptoms[0])
    if trial.symptom is None:
        # An unspecified call is not launched, so it has no symptom even where phase 1 lets it through.
        is_meant = bool({*trial.case.judgement.doubts} & {*finding.rules})
        return way == ACCEPTED and trial.observed.phase1 == 0 and is_meant
    return way_of(trial.symptom) == way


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
            trigger = compile_expression(finding.trigger or "True", catalog.contract(finding.api).params)
            cases = list(islice(fresh_cases(source, finding), given.cases))
            inside = missed = wrong = 0
            for trial in runner.run(cases):
                predicted, failed = bool(trigger(*trial.case.call.args)), shows(finding, trial)
                inside += predicted
                missed += failed and not predicted
                wrong += predicted and not failed
            errors += missed + wrong
            print(f"{finding.id}: {len(cases)} calls, {inside} inside; {wrong} passed inside, {missed} failed outside")
    return bool(errors) or not faults


if __name__ == "__main__":
    raise SystemExit(main())
