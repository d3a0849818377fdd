"""Which of an API's fixed calls failed. Every seed runs the same ones, with the same values."""

from collections.abc import Iterable

from msgspec import Struct

FINGERPRINT = r"^[0-9a-f]+:[0-9a-f]+$"
LEAST_FAILURES = 3  # that say something; fewer may be chance


class FixedSample(Struct, frozen=True):
    fingerprint: str  # a digest of the calls, a colon, and a bit for each that failed; in hexadecimal
    terms: tuple[str | None, ...]  # of the finding's trigger, in which enough calls failed to speak for it
    depends_on_values: bool  # some wrong result of the API has no exact trigger, or needs a style
    repeats: bool = False  # every call that failed did so again


def fingerprint_of(digest: str, failed: Iterable[int]) -> str:
    return f"{digest}:{sum(1 << position for position in failed):x}"


def added_failures(fingerprint: str, earlier: Iterable[str]) -> int | None:
    """How many calls fail that did not before. None if no earlier failure is of these calls, as after a page edit."""
    digest, _, failed = fingerprint.partition(":")
    known = 0
    for other_digest, _, other_failed in (each.partition(":") for each in earlier):
        if other_digest == digest:
            known |= int(other_failed, 16)
    return (int(failed, 16) & ~known).bit_count() if known else None


def are_of_the_same_calls(fingerprints: Iterable[str]) -> bool:
    return len({each.partition(":")[0] for each in fingerprints}) == 1
