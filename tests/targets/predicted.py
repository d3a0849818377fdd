"""A target whose phase 1 answers as the bundled enforced side says that the real library does."""

from aclprobe.targets.reference.predicted import PredictedReference


class PredictedLibrary(PredictedReference):
    def __init__(self, catalog, faults=None):
        super().__init__(catalog, faults, warn=lambda message: None)
