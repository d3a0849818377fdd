"""Fails an operator's CI on a new finding. Copy it into your tests, and name your own APIs.

The toolkit is $ASCEND_HOME_PATH. To accept a finding for now, add its id to known-findings.toml beside this file.
"""

from pathlib import Path

import pytest

from aclprobe.campaign import check

APIS = ["aclnnVar", "aclnnRepeat"]
BASELINE = Path(__file__).with_name("known-findings.toml")


@pytest.mark.parametrize("api", APIS)
def test_it_keeps_its_page(api, tmp_path):
    result, out = check(api, cases=300, baseline=BASELINE if BASELINE.exists() else None, out=tmp_path / "aclprobe")
    reports = [str(out / "findings" / finding.id / "issue.md") for finding in result.new_faults]
    assert reports == []
