"""The Python API: rounds of cases, engine and triage, kept on disk."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aclprobe.campaign.api import Campaign, Checked, Options, check, demo_campaign

__all__ = ["Campaign", "Checked", "Options", "check", "demo_campaign"]


def __getattr__(name: str) -> Any:
    """The engine is imported on first use, since `audit` and `report` need none of it."""
    if name not in __all__:
        raise AttributeError(name)
    from aclprobe.campaign import api

    return getattr(api, name)
