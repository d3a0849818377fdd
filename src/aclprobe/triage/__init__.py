"""From failures to findings: confirmed, shrunk, explained by a trigger, and one to a cause."""

from aclprobe.triage.baseline import Baseline, read_baseline
from aclprobe.triage.bench import steering
from aclprobe.triage.intake import absorb
from aclprobe.triage.replaying import Replayed, replay
from aclprobe.triage.results import Comparison, compare, finalize

__all__ = ["Baseline", "Comparison", "Replayed", "absorb", "compare", "finalize", "read_baseline", "replay", "steering"]
