"""CPU time to write the reports of invented results of three sizes. Run it as `python -m benchmarks.reports`."""

import tempfile
import time
from pathlib import Path

from aclprobe.reports import write_reports
from tests.reports.samples import large

for apis, faults in ((7, 5), (960, 300), (9600, 3000)):
    result = large(apis, faults)
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        write_reports(result, Path(out), "zh")
        seconds, size = time.process_time() - start, Path(out, "report.html").stat().st_size
    print(f"{apis:5} APIs, {faults:4} faults: {seconds:5.2f} s, report.html {size / 1e6:.2f} MB")
