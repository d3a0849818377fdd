"""Which of an API's fixed calls failed. Every seed runs the same ones, with the same values."""

from collections.abc import Iterable

from msgspec import Struct

FINGERPRINT = r"^[0-9a-f]+:[0-9a-f]+$"


class FixedSample(Struct, frozen=True):
    fingerprint: str  # a digest of the calls, a colon, and a bit for each that failed; in hexadecimal
    terms: tuple[str | None, ...]  # of the finding's trigger, in which enough calls failed to speak for it
    depends_on_values: bool  # some wrong result of the API has no exact trigger, or needs a style


def fingerprint_of(digest: str, failed: Iterable[int]) -> str:
    return f"{digest}:{sum(1 << position for position in failed):x}"


def failed_before(fingerprint: str, earlier: Iterable[str]) -> bool:
    """Whether each call that fails now failed then. Another page or release has other calls, which say nothing."""
    digest, _, failed = fingerprint.partition(":")
    known = 0
    for other_digest, _, other_failed in (each.partition(":") for each in earlier):
        if other_digest == digest:
            known |= int(other_failed, 16)
    return bool(known) and not int(failed, 16) & ~known
