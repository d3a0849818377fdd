"""From failures to findings: confirmed, shrunk, explained by a trigger, and one to a cause."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aclprobe.triage.baseline import Baseline, read_baseline
from aclprobe.triage.results import Comparison, compare, finalize

if TYPE_CHECKING:
    from aclprobe.triage.bench import steering
    from aclprobe.triage.intake import absorb
    from aclprobe.triage.replaying import Replayed, replay

__all__ = ["Baseline", "Comparison", "Replayed", "absorb", "compare", "finalize", "read_baseline", "replay", "steering"]

_RUNNING = {"steering": "bench", "absorb": "intake", "Replayed": "replaying", "replay": "replaying"}


def __getattr__(name: str) -> Any:
    """What runs calls brings in the engine, which `audit`, `report` and `compare` do not need."""
    if name not in _RUNNING:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_RUNNING[name]}"), name)
