"""The Python API: rounds of cases, engine and triage, kept on disk."""

from aclprobe.campaign.api import check, demo_campaign
from aclprobe.campaign.checking import Campaign, Checked
from aclprobe.campaign.folder import choose_folder, claimed
from aclprobe.campaign.options import Options
from aclprobe.campaign.publishing import publish, report

__all__ = ["Campaign", "Checked", "Options", "check", "choose_folder", "claimed", "demo_campaign", "publish", "report"]
