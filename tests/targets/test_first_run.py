"""The first checks of docs/first-run.md are clean on a library that checks its arguments as upstream's source does."""

import re
from pathlib import Path

import pytest

from aclprobe.acl.socs import SOCS
from aclprobe.campaign import check
from aclprobe.targets.base import TargetSpec

GUIDE = (Path(__file__).parents[2] / "docs/first-run.md").read_text(encoding="utf-8")
TARGET = TargetSpec(reference="tests.targets.predicted:PredictedLibrary")


def step(minute):
    [(apis, cases)] = re.findall(rf"^\| {minute} \| `aclprobe check ([\w ]+?) --.*cases (\d+)`", GUIDE, flags=re.M)
    return apis.split(), int(cases)


@pytest.mark.parametrize("soc", SOCS)
def test_the_first_checks_find_nothing_and_leave_nothing_unverified(catalog, soc, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=":")
    (first, cases), (second, _) = step(1), step(2)
    apis = list(dict.fromkeys([*first, *(api for api in second if soc in catalog.contract(api).socs)]))
    assert all(catalog.predictor(api, soc).is_followed for api in apis)  # or else the page would answer for the source
    result = check(*apis, target=TARGET, soc=soc, phase1_only=True, cases=cases, jobs=1, out=tmp_path / "out").result
    assert (result.findings, result.incomplete) == ([], [])
    assert [sum(tally.unverified for tally in summary.lines.values()) for summary in result.apis] == [0] * len(apis)
