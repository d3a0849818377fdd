"""The toolkit that a traced program runs on."""

import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from aclprobe.acl.socs import DEFAULT_SOC
from aclprobe.catalog import Sources
from aclprobe.engine.protocol import Setup
from aclprobe.engine.scheduling.pool_runner import DEFAULT_TIMEOUT
from aclprobe.engine.scheduling.providers import LocalProvider
from aclprobe.errors import TargetError
from aclprobe.messages import Message
from aclprobe.results.finding import Environment
from aclprobe.sdk.settings import Settings
from aclprobe.targets.base import CPU_REFERENCE, TargetSpec
from aclprobe.targets.native.toolkit import Toolkit
from aclprobe.trace.sdk_cache import cached_sdk


class TraceTarget(NamedTuple):
    root: Path
    environment: Environment

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        """What the CPU reference needs changed. The recorder has selected the toolkit."""
        variables = dict(given)
        if self.environment.target == "reference":  # a real toolkit's kernels and packages need a device
            variables["ASCEND_OPP_PATH"] = str(self.root / "opp")
            variables.pop("ASCEND_CUSTOM_OPP_PATH", None)
        if self.environment.hardware == CPU_REFERENCE:
            variables["TASK_QUEUE_ENABLE"] = "0"  # torch_npu then makes each call at the line that asks for it
        return variables


@contextmanager
def opened_target(
    spec: TargetSpec, socs: Sequence[str], sources: Sources, tell: Callable[[Message], None], *, refuse: bool
) -> Iterator[TraceTarget]:
    """The reference plays the first of `socs`. A toolkit has its own chip."""
    if spec.toolkit:
        yield TraceTarget(Toolkit(spec.toolkit).root, _environment_of(spec, socs, sources))
        return
    soc = socs[0] if socs else DEFAULT_SOC
    settings = Settings.of(soc, sources, strict=False, goes_on=not refuse)
    with cached_sdk(settings, lambda: tell(Message("trace_run.writing_sdk", soc=soc))) as root:
        system = f"{platform.system()} {platform.machine()}"
        yield TraceTarget(root, Environment("reference", soc, hardware=CPU_REFERENCE, system=system))


def _environment_of(spec: TargetSpec, socs: Sequence[str], sources: Sources) -> Environment:
    with closing(LocalProvider(Setup(spec, sources, DEFAULT_TIMEOUT), None, jobs=1)) as provider:
        inventory = provider.inspect()
    soc = inventory.soc or next(iter(socs), None)
    if soc is None:
        raise TargetError(Message("campaign.unknown_chip", chip=inventory.hardware))
    return Environment(
        "native",
        soc,
        hardware=inventory.hardware,
        toolkit=str(spec.toolkit),
        toolkit_version=inventory.toolkit_version,
        driver_version=inventory.driver_version,
        system=inventory.system,
        seeded_faults=inventory.seeded_faults,
    )
