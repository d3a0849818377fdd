"""Reading aclnn API pages into contracts. docs/pages.md describes the stages."""

from aclprobe.pages.index import Pages

__all__ = ["Pages"]
