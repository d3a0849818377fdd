"""Records the aclnn calls of another program, on any toolkit, through a preloaded library: the shim."""

from aclprobe.recorder.recorder import RecordedCall, Recorder

__all__ = ["RecordedCall", "Recorder"]
