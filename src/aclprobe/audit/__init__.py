"""Compares phase-1 source with its pages. The code is read, and never built or run."""

from aclprobe.audit.root_causes import add_root_causes
from aclprobe.audit.run import audit

__all__ = ["add_root_causes", "audit"]
