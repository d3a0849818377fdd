"""probe.cpp: one file that runs a finding's failing calls and its control, and says whether the fault is there."""

from aclprobe.reports.probe.program import Probe, probe_of

__all__ = ["Probe", "probe_of"]
