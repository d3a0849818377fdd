"""One call, or the log of a failed one, to an answer."""

from aclprobe.explain.answer import Answer, Breach
from aclprobe.explain.api import explain, explain_text

__all__ = ["Answer", "Breach", "explain", "explain_text"]
