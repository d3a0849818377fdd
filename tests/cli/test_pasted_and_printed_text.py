"""Characters that an editor puts in, and those that a locale lacks."""

import json

from tests.cli.running import aclprobe

LOG = """call aclnnWeightQuantBatchMatmulV2 failed, error code is 161002
AclNN_Parameter_Error(EZ1001): weight's format is [FRACTAL_NZ], so antiquantGroupSize cannot be [256].
"""


def test_a_curly_apostrophe_reads_as_a_plain_one():
    plain, curly = (aclprobe("explain", "-", "--json", input=log).stdout for log in (LOG, LOG.replace("'", "’")))
    assert json.loads(curly) == json.loads(plain)
    assert "antiquantGroupSize" in json.loads(plain)["params"]


def test_a_locale_that_lacks_a_character_does_not_end_the_command(monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    ran = aclprobe("contracts", "aclnnAbs", "--lang", "zh")
    assert ran.returncode == 0 and "self is not None" in ran.stdout
