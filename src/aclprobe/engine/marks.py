"""Where a worker is, in memory that its watchdog can read even after it dies."""

import mmap

from aclprobe.contract.trial import Phase

SIZE = 24
INDEX, STEP, STAGE = range(3)  # the cells
OWN_CODE, PHASE1, PHASE2, SYNC, SET_DEVICE = range(5)  # the stages
PHASES: dict[int, Phase] = {PHASE1: "phase1", PHASE2: "phase2", SYNC: "sync"}


def open_marks(descriptor: int) -> "memoryview[int]":
    return memoryview(mmap.mmap(descriptor, SIZE)).cast("q")
