"""examples/test_operators.py, copied into a project of its own as it tells users to."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from aclprobe.sdk.settings import Settings
from aclprobe.sdk.toolkit import write_toolkit
from tests.cli.running import environment

EXAMPLE = Path(__file__).parents[2] / "examples" / "test_operators.py"


def run_example(project, toolkit, *options):
    shutil.copy(EXAMPLE, project)
    command = [sys.executable, "-m", "pytest", "--basetemp", project / "temporary", *options]
    variables = environment() | {"ASCEND_HOME_PATH": str(toolkit), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True).stdout


def test_it_passes_on_a_sound_toolkit(plain_sdk, tmp_path):
    assert "2 passed" in run_example(tmp_path, plain_sdk)


def test_it_fails_on_a_faulty_toolkit_until_the_findings_are_known(tmp_path):
    toolkit, project = tmp_path / "sdk", tmp_path / "project"
    write_toolkit(toolkit, Settings(faults="seeds"))
    project.mkdir()
    output = run_example(project, toolkit)
    assert "2 failed" in output
    assert "issue.md" in output

    results = [json.loads(path.read_text()) for path in project.glob("temporary/*/aclprobe/findings.json")]
    ids = {finding["id"] for result in results for finding in result["findings"]}
    (project / "known-findings.toml").write_text("".join(f'[[known]]\nid = "{each}"\n' for each in ids))
    assert "1 passed" in run_example(project, toolkit, "-k", "Repeat")
