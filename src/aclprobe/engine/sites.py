"""Where stations come from: this machine, or a cluster."""

import os
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from aclprobe.contract.trial import Case
from aclprobe.engine.devices import Devices, usable_devices
from aclprobe.engine.host import Host
from aclprobe.engine.messages import Batch, BatchResult, ListOpenEnds, Setup
from aclprobe.engine.station import Station
from aclprobe.targets.base import Inventory

_MOST_JOBS_PER_DEVICE = 4


class AnyStation(Protocol):
    """Each method may raise StationLost."""

    def open(self) -> None: ...

    def open_ends(self, request: ListOpenEnds) -> list[Case]: ...

    def run(self, batch: Batch) -> BatchResult: ...

    def close(self) -> None: ...


class Seat(NamedTuple):
    """One device, with the stations that share it."""

    name: str
    device: int
    stations: Sequence[AnyStation]


class Site(Protocol):
    def inspect(self) -> Inventory: ...

    def seats(self, inventory: Inventory, notices: list[str]) -> tuple[list[Seat], list[Seat]]:
        """Those to use, and those to fall back on if all of these are lost."""

    def close(self) -> None: ...


class LocalSite:
    def __init__(self, setup: Setup, devices: Devices, jobs: int | None) -> None:
        self._devices = devices
        self._jobs = jobs
        self._host = Host(setup)

    def inspect(self) -> Inventory:
        return Station(self._host, 0).inspect()

    def seats(self, inventory: Inventory, notices: list[str]) -> tuple[list[Seat], list[Seat]]:
        devices = usable_devices(inventory, self._devices, notices)
        used = 1 if self._devices is None else len(devices)
        cores = len(os.sched_getaffinity(0))
        jobs = self._jobs or (min(cores, _MOST_JOBS_PER_DEVICE * used) if self._host.setup.target.toolkit else cores)
        seats = []
        for number, device in enumerate(devices):
            share = max(1, len(range(number % used, jobs, used)))
            seats.append(Seat(f"device {device}", device, [Station(self._host, device) for _ in range(share)]))
        return seats[:used], seats[used:]

    def close(self) -> None:
        self._host.close()
