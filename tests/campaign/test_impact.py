"""A trace's calls in `check --calls` and in `explain`."""

import json

import pytest

from aclprobe.campaign import check
from aclprobe.commands.reporting import report
from aclprobe.explain import explain_text
from aclprobe.targets.base import TargetSpec


def variance(rows, dtype="FLOAT", **keys):
    args = [{"shape": [rows, 3], "dtype": dtype}, [0], True, False, {"shape": [3], "dtype": "FLOAT"}]
    return json.dumps(
        {"api": "aclnnVar", "args": args, "count": 1, "returned": 0, "predicted": 0, "where": None} | keys
    )


def test_a_finding_names_the_traced_calls_that_it_hits(tmp_path):
    lines = [
        variance(1, count=30, where="/home/mei/llm/norm.py:7", workload="python serve.py", target="reference"),
        variance(1, "FLOAT16", count=1200, where="<b>|`.py:9", workload="python train.py", returned=561103),
        variance(8, count=5, where="wide.py:1", workload="python wide.py"),
        variance(1, "INT32", count=2, where="illegal.py:1", workload="python illegal.py"),
    ]
    (tmp_path / "calls.jsonl").write_text("\n".join(lines))
    target = TargetSpec(faults="seeds")
    result, out = check(target=target, calls=tmp_path / "calls.jsonl", out=tmp_path / "out", jobs=1, lang="en")
    [fault] = result.new_faults
    [impact] = [each["impact"] for each in json.loads((out / "findings.json").read_text())["findings"]]
    assert (impact["calls"], impact["distinct"], impact["traced"]) == (1230, 2, 1237)
    assert impact["workloads"] == ["python train.py", "python serve.py"]

    issue = out / "findings" / fault.id / "issue.md"
    assert "hits 1,230 of the 1,237 traced calls of `aclnnVar`" in issue.read_text()
    assert "| 30 | `~/llm/norm.py:7` | predicted 0 |" in issue.read_text()
    assert "<code>&lt;b&gt;|`.py:9</code></td>\n<td>returned 561103" in (out / "report.html").read_text()
    assert not [path for path in out.rglob("*") if path.is_file() and "/home/mei" in path.read_text()]
    report(out, "zh")
    assert "有 1,230 次命中触发条件" in issue.read_text()


@pytest.mark.parametrize(("target", "returned", "blame"), [("native", 561103, "library"), ("reference", None, None)])
def test_explain_takes_only_a_real_library_s_status(catalog, target, returned, blame):
    [answer] = explain_text(variance(1, count=4, where="a.py:2", returned=561103, target=target), catalog)
    assert (answer.returned, answer.blame, answer.times, answer.where) == (returned, blame, 4, "a.py:2")


def test_a_wrong_count_is_an_error_only_in_a_line_of_a_trace(catalog):
    foreign = {key: value for key, value in json.loads(variance(2, count="many")).items() if key != "where"}
    wrong, ignored = explain_text(f"{variance(2, count=0)}\n{json.dumps(foreign)}", catalog)
    assert "count" in wrong.error
    assert (ignored.verdict, ignored.times) == ("legal", 1)
