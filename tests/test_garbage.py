import gc
import weakref

from aclprobe.garbage import lasting_survivors


class Cycle:
    def __init__(self):
        self.itself = self


def test_a_job_frees_its_cycles_and_hides_what_it_keeps_from_later_searches():
    thresholds = gc.get_threshold()
    try:
        with lasting_survivors():
            kept, dropped = Cycle(), weakref.ref(Cycle())
        assert dropped() is None
        assert not any(one is kept for one in gc.get_objects())
        assert gc.get_threshold() == thresholds
    finally:
        gc.unfreeze()
