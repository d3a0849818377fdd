"""Counts the cases of upstream's system tests that are predicted to be refused. They pass on devices.

Run it as `python -m benchmarks.system_tests CLONE...`.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from aclprobe.acl.call import Call
from aclprobe.acl.socs import DEFAULT_SOC
from aclprobe.callfiles.reading import calls_in
from aclprobe.callfiles.text import TextStream
from aclprobe.catalog import Catalog
from aclprobe.errors import InputError

SET_BY_SCRIPT = "atk_reading.set_by_script"
OUTCOMES = ("accepted", "refused", "no prediction")


def outcome(call: Call | InputError, catalog: Catalog) -> str:
    """One of OUTCOMES, or the key of the message that says why the case does not map."""
    if isinstance(call, InputError):
        return call.reason.key
    prediction = catalog.predictor(call.api, call.soc)(call, catalog.judge(call))
    if prediction.status or prediction.crashes:
        return "refused"
    return "no prediction" if prediction.status is None else "accepted"


def outcomes(text: str | TextStream, catalog: Catalog) -> Iterator[str]:
    return (outcome(call, catalog) for _, call in calls_in(text, catalog, DEFAULT_SOC))


def print_rate(title: str, counts: Counter[str]) -> None:
    mapped = sum(counts[each] for each in OUTCOMES)
    share = counts["refused"] / max(mapped, 1)
    print(f"{title}: {mapped} map, {counts['refused']} refused ({share:.2%}), {counts['no prediction']} no prediction")


def main(clones: list[str]) -> None:
    catalog = Catalog()
    counts, as_written, refused_in = Counter[str](), Counter[str](), Counter[str]()
    files = sorted(path for clone in clones for path in Path(clone).glob("**/tests/st/**/atk_*.json"))
    for path in files:
        found = list(outcomes(TextStream.from_file(path), catalog))
        counts.update(found)
        refused_in[path.name] += found.count("refused")
        if SET_BY_SCRIPT in found:  # a text has no folder, and so no scripts
            pairs = zip(found, outcomes(path.read_text("utf-8"), catalog), strict=True)
            as_written.update(written for read, written in pairs if read == SET_BY_SCRIPT)
    print_rate(f"{counts.total()} cases in {len(files)} files", counts)
    print_rate("with those that a script decides, judged as written", counts + as_written)
    print("not mapped:", *(f"{n:7} {key}" for key, n in counts.most_common() if key not in OUTCOMES), sep="\n")
    print("refused:", *(f"{n:7} {name}" for name, n in refused_in.most_common() if n), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
