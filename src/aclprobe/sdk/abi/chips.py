"""The chip that stands for each SoC, as the runtime's platform files describe it."""

from typing import NamedTuple


class Chip(NamedTuple):
    name: str
    capabilities: tuple[int, int, int]  # in the order of aclDeviceInfo: AI cores, vector cores, bytes of L2 cache


CHIPS = {
    "A2": Chip("Ascend910B2", (24, 48, 192 << 20)),
    "A3": Chip("Ascend910_9391", (24, 48, 192 << 20)),
    "A5": Chip("Ascend950PR_9599", (36, 72, 128 << 20)),
    "910": Chip("Ascend910A", (32, 0, 32 << 20)),
    "310P": Chip("Ascend310P3", (8, 7, 16 << 20)),
    "310B": Chip("Ascend310B1", (1, 1, 4 << 20)),
}
