"""issue.md: a finding as a bug report that is ready to paste."""

from aclprobe.reports.issue.document import combined_issue, issue_sections, issue_text

__all__ = ["combined_issue", "issue_sections", "issue_text"]
