"""The unmodified torch-npu wheel on the SDK."""

import os
import subprocess
import sys
from pathlib import Path

from aclprobe.sdk.settings import Settings
from aclprobe.sdk.toolkit import write_toolkit


def test_a_model_trains_with_the_cpus_results_and_no_refusal(torch_npu, tmp_path):
    write_toolkit(tmp_path / "sdk", Settings(strict=False))
    path = os.pathsep.join(filter(None, [str(torch_npu), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [
            "bash",
            "-c",
            'source sdk/set_env.sh && exec "$@"',
            "-",
            sys.executable,
            Path(__file__).with_name("npu_program.py"),
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path, "TASK_QUEUE_ENABLE": "0"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert "trained on Ascend910B2" in done.stdout
    assert "DynamicRNN takes the aclop path" in done.stdout
