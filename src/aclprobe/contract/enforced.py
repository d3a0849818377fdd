"""The enforced side of a contract: what the library's source checks, as facts with none of its text."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Literal

from msgspec.structs import replace

from aclprobe.acl.kinds import POINTER_KINDS, Kind
from aclprobe.contract.model import Data, Param, Rule
from aclprobe.contract.shared_terms import SharedTerm
from aclprobe.rules.conditions import any_of, negated
from aclprobe.rules.language import rename

Stage = Literal["phase1", "def", "tiling"]
UNKNOWN = "True"  # the `may_fail_if` of a check of which nothing was understood
UNREACHABLE = "False"  # in the `path` of a check that is never surely reached


class EnforcedRule(Data, frozen=True, cache_hash=True):
    """One check. It surely refuses a call of which all of `path` is true and `holds` is false."""

    holds: str | None  # None where no part of the check's condition was understood
    status: int | None  # that the caller gets; 0 for an early success; None for a crash, or where it is not known
    file: str  # relative to the repository
    line: int
    reads: tuple[str, ...] = ()  # what its condition reads, such as "x.dtype", "x.null" or "x" for all of x
    path: tuple[str, ...] = ()  # the conditions under which the check is reached
    may_fail_if: str | None = None  # where it was not fully understood: it may also refuse a call of which this is true
    stage: Stage = "phase1"
    socs: tuple[str, ...] = ()  # none means all of the API's
    fingerprint: str | None = None  # of the message that it prints
    crashes: bool = False
    fails_if: int | None = None  # the shared term that decides, where `path` and `holds` say only a part of it

    @property
    def params(self) -> tuple[str, ...]:
        return _params_of(self.reads)

    @property
    def is_sure(self) -> bool:
        """Whether there are calls that it is known to refuse."""
        return self.holds is not None and UNREACHABLE not in self.path

    def as_rule(self) -> Rule:
        """With its path as its exceptions. Where the path is not written out, it has none. It needs `holds`."""
        holds = any_of([*map(negated, self.path if self.is_sure else ()), str(self.holds)])
        return Rule(str(holds), self.status, socs=self.socs, origin="source", line=self.line)

    def applies_on(self, soc: str) -> bool:
        return not self.socs or soc in self.socs


def reads_of(names: Collection[str], aspect: str) -> set[str]:
    """How `reads` can say that a check looks at this aspect of one of these arguments."""
    return {*names, *(f"{name}.{aspect}" for name in names)}


@lru_cache(maxsize=1 << 12)
def _params_of(reads: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.partition(".")[0] for each in reads))


class Enforcement(Data, frozen=True):
    """All checks of one API, in the order in which they run."""

    api: str
    repository: str
    params: tuple[tuple[str, Kind], ...]  # the names that its rules use
    socs: tuple[str, ...]  # on which phase 1 was followed
    rules: tuple[EnforcedRule, ...] = ()
    supported: tuple[str, ...] = ()  # the SoCs for which the source is known to build a kernel
    commit: str | None = None
    terms: tuple[SharedTerm, ...] = ()  # see `shared_terms`

    def place_of(self, rule: EnforcedRule) -> str:
        return f"{self.repository}/{rule.file}:{rule.line}"

    def for_params(self, params: Sequence[Param]) -> "Enforcement | None":
        """In another page's names for the parameters. None if that page has another prototype."""
        theirs = tuple([(param.name, param.kind) for param in params])
        if theirs == self.params:
            return self
        kinds = [[kind if kind in POINTER_KINDS else None for _, kind in each] for each in (theirs, self.params)]
        if kinds[0] != kinds[1]:
            return None
        names = {old: new for (old, _), (new, _) in zip(self.params, theirs, strict=True)}
        terms = tuple([rename(term, names) if term and isinstance(term, str) else term for term in self.terms])
        return replace(self, params=theirs, terms=terms, rules=tuple(_renamed(rule, names) for rule in self.rules))


def _renamed(rule: EnforcedRule, names: dict[str, str]) -> EnforcedRule:
    reads = (each.partition(".") for each in rule.reads)
    return replace(
        rule,
        holds=rule.holds and rename(rule.holds, names),
        reads=tuple(names[name] + dot + aspect for name, dot, aspect in reads),
        path=tuple(rename(condition, names) for condition in rule.path),
        may_fail_if=rule.may_fail_if and rename(rule.may_fail_if, names),
    )
