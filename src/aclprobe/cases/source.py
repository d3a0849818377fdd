"""The stream of cases of one API."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice
from random import Random
from zlib import crc32

from aclprobe.acl.call import Call
from aclprobe.acl.socs import soc_named
from aclprobe.cases.bases import BASES, varied_bases
from aclprobe.cases.legal import LegalCalls
from aclprobe.cases.nonfinite import NonFiniteSeeds
from aclprobe.cases.open_ends import may_be_open, open_ends
from aclprobe.cases.violations import Violations, is_hard, is_undocumented_null
from aclprobe.catalog import Catalog
from aclprobe.contract.judge import LEGAL
from aclprobe.results.trial import Case
from aclprobe.solver.draw.tensors import contiguous_copy
from aclprobe.solver.model.terms import Args
from aclprobe.solver.solver import Solver

# The strategies of successive cases: Legal, Violation, Relation. The opening lasts until each rule has had its turns.
_OPENING = "LVLVLVLVRV"
_OPENING_TURNS = 3
_STEADY = "LVLLRLVLLV"
_SOFT_EVERY = 12  # after the first round, one violation in this many only makes the call unspecified
# What successive relations compare a call with. If there is no contiguous copy that differs, a sibling is taken.
_TWINS = ("sibling", "contiguous", "itself", "contiguous")
_FIRST_ORDINARY = 1000  # the number of a legal call that comes after all the first turns

_STREAMS = "LVROB"  # of random numbers: the three strategies above, Open ends and Bases
_API_BITS, _NUMBER_BITS, _STREAM_BITS = 32, 48, 3  # the fields of a stream's seed
_BLOCK = 8  # legal calls that share one seeding, which costs as much as a quarter of a call
_EARLY_CALLS = 96  # legal calls, among which each floating dtype is given inf and NaN


class CaseSource:
    """A case depends on the seed and its index alone, so any process can make any of them."""

    def __init__(self, catalog: Catalog, api: str, soc: str, seed: int) -> None:
        self.catalog = catalog
        judge = catalog.judge_of(api, soc_named(soc))
        definition = catalog.definition(api)
        self.solver = Solver(judge, definition is not None, definition.sampler if definition else None)
        self._nonfinite = NonFiniteSeeds(judge.contract, definition) if definition else None
        self._early: list[Call | None] = []
        self._legal = LegalCalls(self.solver)
        self._key = seed << _API_BITS | crc32(judge.contract.api.encode())
        self._rng = Random(0)
        self._bases = lru_cache(maxsize=1)(self._new_bases)
        self._block = lru_cache(maxsize=1)(self._draw_block)
        violations = [Violations(self.solver, number) for number in range(len(judge.rules))]
        self.violations = [one for one in violations if is_hard(one.rule)]
        self._soft = [one for one in violations if not is_hard(one.rule) and not is_undocumented_null(one.rule)]
        self._opening = -(-_OPENING_TURNS * len(self.violations) // _OPENING.count("V"))

    @cached_property
    def has_legal_calls(self) -> bool:
        return self.solver.example is not None

    def legal(self, index: int) -> Call | None:
        """None if the API has no legal call that the solver can find."""
        if not self.has_legal_calls:
            return None
        if self._nonfinite is None or index >= _EARLY_CALLS:
            return self._drawn(index)
        for number in range(len(self._early), index + 1):
            call = self._drawn(number)
            self._early.append(self._nonfinite.reseeded(call) if call and number else call)
        return self._early[index]

    def _drawn(self, index: int) -> Call | None:
        return self._block(index // _BLOCK)[index % _BLOCK]

    def _draw_block(self, block: int) -> list[Call | None]:
        rng = self._seeded("L", block)
        return [self._legal.call(rng, block * _BLOCK + at) for at in range(_BLOCK)]

    def case(self, index: int) -> Case | None:
        """None if the API has no legal call that the solver can find."""
        if not self.has_legal_calls:
            return None
        strategy, number = self._strategy_of(index)
        if strategy == "L":
            call = self.legal(number)
        else:
            case = self._violation(number) if strategy == "V" else self._relation(number)
            if case is not None:
                return case
            call = self._legal.call(self._seeded(strategy, number), _ordinary(number))
        return Case(call, LEGAL, "legal") if call else None

    def _strategy_of(self, index: int) -> tuple[str, int]:
        """The letter of a case's strategy, and how many earlier cases have that strategy."""
        row, column = divmod(index, len(_OPENING))
        pattern = _OPENING if row < self._opening else _STEADY
        strategy = pattern[column]
        opening, steady = min(row, self._opening), max(row - self._opening, 0)
        return strategy, opening * _OPENING.count(strategy) + steady * _STEADY.count(strategy) + pattern.count(
            strategy, 0, column
        )

    def open_ends(self) -> list[Case]:
        has_any = any(map(may_be_open, self.solver.params)) and self.has_legal_calls
        return open_ends(self.solver, self._seeded("O", 0)) if has_any else []

    def _seeded(self, stream: str, number: int) -> Random:
        self._rng.seed(self._seed(stream, number))
        return self._rng

    def _seed(self, stream: str, number: int) -> int:
        return (self._key << _NUMBER_BITS | number) << _STREAM_BITS | _STREAMS.index(stream)

    def _violation(self, number: int) -> Case | None:
        first_round = len(self.violations)
        base = self._base(self._round_of(number) - 1) if number >= first_round else None
        rng = self._seeded("V", number)
        if number >= first_round and self._soft:
            softs, place = divmod(number - first_round, _SOFT_EVERY)
            if place == 0:
                turn, at = divmod(softs, len(self._soft))
                case = self._soft[at].case(rng, turn, base)
                return case if case and case.judgement.verdict == "unspecified" else None
            number -= softs + 1
        if not self.violations:
            return None
        turn, at = divmod(number, first_round)
        return self.violations[at].case(rng, turn, base)

    def _round_of(self, number: int) -> int:
        first_round = len(self.violations)
        softs = (number - first_round) // _SOFT_EVERY + 1 if self._soft else 0
        return (number - softs) // first_round if first_round else number

    def _base(self, turn: int) -> Args | None:
        """A short run needs only the first bases of a set, so each is drawn when its turn comes."""
        number, at = divmod(turn, BASES)
        drawn, rest = self._bases(number)
        drawn += islice(rest, max(at + 1 - len(drawn), 0))
        return drawn[at]

    def _new_bases(self, number: int) -> tuple[list[Args | None], Iterator[Args | None]]:
        return [], varied_bases(self.solver, Random(self._seed("B", number)).random)

    def _relation(self, number: int) -> Case | None:
        if not self.solver.defined:
            return None
        turn, place = divmod(number, len(_TWINS))
        kind = _TWINS[place]
        call = self._legal.call(self._seeded("R", number), _ordinary(number), as_view=kind == "contiguous")
        if call is None:
            return None
        twin = call if kind == "itself" else contiguous_copy(call)
        if kind == "sibling" or (kind == "contiguous" and twin == call):
            siblings = [one for one in self.catalog.siblings(call) if self._is_legal(one)]
            twin = siblings[turn % len(siblings)] if siblings else twin
        return Case(call, LEGAL, "relation", twin=twin if self._is_legal(twin) else call)

    def _is_legal(self, call: Call) -> bool:
        return call.soc in self.catalog.contract(call.api).socs and self.catalog.judge(call).verdict == "legal"


def _ordinary(number: int) -> int:
    """The number of a legal call that is neither large nor at a corner. Those have odd numbers."""
    return _FIRST_ORDINARY + 2 * number
