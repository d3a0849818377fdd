"""The header under aclnnop/ that declares each API."""

import re
from functools import cache
from pathlib import Path

import msgspec


@cache
def _irregular() -> dict[str, str]:
    return msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=dict[str, str])


def regular_header(api: str) -> str:
    """The name in snake case. An in-place form shares the header of its base."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", api.replace("Inplace", "")).lower() + ".h"


def header_of(api: str) -> str:
    return _irregular().get(api) or regular_header(api)
