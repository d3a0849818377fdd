"""Where contracts come from: the bundle, pages, the user's files, and the operators' definitions."""

from aclprobe.catalog.catalog import Catalog, Sources

__all__ = ["Catalog", "Sources"]
