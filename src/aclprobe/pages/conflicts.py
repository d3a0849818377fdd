"""Statements of one page that disagree. A call that keeps to one of them is unspecified, not illegal."""

import re
from collections import defaultdict

from msgspec.structs import replace

from aclprobe.acl.promotion import can_cast, cast_is_disputed
from aclprobe.contract.judge import ALWAYS
from aclprobe.contract.model import Contradiction
from aclprobe.pages.claims import Claim
from aclprobe.pages.grammar.logic import Fact, Junction, all_of, any_of, negation
from aclprobe.pages.statuses import equated, key_of

_RANKS = range(26)


def settled(claims: list[Claim], contradictions: list[Contradiction]) -> list[Claim]:
    disputes = _Disputes(claims, contradictions)
    disputes.alternatives()
    disputes.opposites()
    disputes.ranks()
    disputes.dtype_ties()
    disputes.equal_or_compatible()
    disputes.whole_or_some_axes()
    disputes.exceptions()
    disputes.storage_shapes()
    disputes.impossible_casts()
    disputes.impossible_shapes()
    return disputes.claims


class _Disputes:
    def __init__(self, claims: list[Claim], contradictions: list[Contradiction]) -> None:
        self.claims = list(claims)
        self.contradictions = contradictions
        self.facts = [(place, claim.fact) for place, claim in enumerate(claims) if claim.fact]
        self.dtypes: dict[str, set[str]] = {}  # on any SoC
        for _, fact in self.facts:
            if fact.op == "in" and fact.left.endswith(".dtype"):
                self.dtypes.setdefault(fact.params[0], set()).update(fact.right)

    def doubt(self, place: int, condition: str) -> None:
        claim = self.claims[place]
        either = ALWAYS if ALWAYS in (condition, claim.doubt) else f"{claim.doubt} or {condition}"
        self.claims[place] = replace(claim, doubt=either if claim.doubt not in (None, condition) else condition)

    def record(self, what: str, *places: int) -> None:
        lines = tuple(sorted({self.claims[place].line for place in places}))
        found = Contradiction(what, lines, self.claims[places[0]].params)
        if found not in self.contradictions:
            self.contradictions.append(found)

    def alternatives(self) -> None:
        """Lists for one thing that share no member, such as a rank for each layout, are alternatives."""
        lists: dict[tuple[str, str, frozenset[str]], list[int]] = defaultdict(list)
        for place, fact in self.facts:
            if fact.op == "in" and fact.topic not in ("dtype", "format") and not self.claims[place].statuses:
                lists[fact.left, fact.loop, self.claims[place].socs].append(place)
        facts = dict(self.facts)
        for places in lists.values():
            if not frozenset.intersection(*(frozenset(facts[place].right) for place in places)):
                either = any_of(facts[place] for place in places)
                for place in places:
                    self.claims[place] = replace(self.claims[place], formula=either)
        self.facts = [(place, claim.fact) for place, claim in enumerate(self.claims) if claim.fact]

    def opposites(self) -> None:
        """An error row that lacks its 不 seems to forbid just what the table demands."""
        places = {key_of(fact): place for place, fact in self.facts if not self.claims[place].statuses}
        for place, fact in self.facts:
            other = places.get(key_of(negation(fact)))
            if other is not None and self.claims[place].socs & self.claims[other].socs and (self.claims[place].statuses or other < place):
                self.record(f"one line demands {self.claims[other].formula} and another forbids it", place, other)
                self.doubt(other, ALWAYS)
                self.claims[place] = replace(self.claims[place], socs=frozenset())

    def ranks(self) -> None:
        """Two ranges for one tensor, such as 1-8 in its column and 0 to 8 in its notes."""
        statements: dict[tuple[str, str], dict[tuple[int, str], list[int]]] = defaultdict(lambda: defaultdict(list))
        for place, fact in self.facts:
            claim = self.claims[place]
            if fact.left.endswith(".rank") and _ranks_of(fact) is not None and not claim.statuses and not claim.scoped:
                statements[fact.left, fact.loop][claim.line, claim.text].append(place)
        for by_sentence in statements.values():
            closed = [places for places in by_sentence.values() if self._is_closed(places)]
            allowed = [set(_RANKS).intersection(*(_ranks_of(self.claims[p].fact) or () for p in places)) for places in closed]
            if any(ranks != allowed[0] for ranks in allowed):
                fact = self.claims[closed[0][0]].fact
                assert fact
                either = replace(fact, op="in", right=tuple(map(str, sorted(set().union(*allowed)))))
                self.record(f"two statements of the rank of {fact.params[0]} differ", *(places[0] for places in closed))
                for place in (place for places in closed for place in places):
                    if not set().union(*allowed) <= (_ranks_of(self.claims[place].fact) or set()):
                        self.doubt(place, str(either))

    def _is_closed(self, places: list[int]) -> bool:
        ops = {fact.op for place in places if (fact := self.claims[place].fact)}
        return "in" in ops or bool(ops & {">", ">="} and ops & {"<", "<="})

    def dtype_ties(self) -> None:
        """`out` is tied to two inputs whose lists differ, so that some listed dtypes could never be used."""
        lists = self.dtypes
        ties = [(place, set(pair[1:])) for place, claim in enumerate(self.claims) if (pair := equated(claim)) and pair[0] == "dtype"]
        for place, pair in ties:
            first, second = sorted(pair)
            if first in lists and second in lists and not lists[first] & lists[second]:
                self.record(f"{first} and {second} must have one dtype, and their lists share none", place)
                self.claims[place] = replace(self.claims[place], socs=frozenset())
            elif self.claims[place].section == "errors" and lists.get(first) != lists.get(second):
                for other, tied in ties:
                    ends = pair ^ tied
                    if len(ends) == 2 and self.claims[other].section != "errors" and ends not in [t for _, t in ties] and len({frozenset(lists.get(name, ())) for name in tied}) == 1:
                        self.record(f"the dtype of {min(pair & tied)} is tied to both {' and '.join(sorted(ends))}", place, other)
                        self.doubt(place, str(self.claims[other].formula))
                        self.doubt(other, str(self.claims[place].formula))

    def equal_or_compatible(self) -> None:
        """One line wants two dtypes or shapes equal, and another only that they promote or broadcast."""
        looser = {"dtype": ("promotable(", "can_cast("), "shape": ("broadcastable(", "broadcasts_to(")}
        for place, claim in enumerate(list(self.claims)):
            pair = equated(claim)
            for other, fact in self.facts if pair and pair[0] in looser else ():
                assert pair
                rival = self.claims[other]
                if fact.left.startswith(looser[pair[0]]) and set(fact.params) == set(pair[1:]) and not fact.op:
                    if claim.socs & rival.socs and (claim.line, claim.text) != (rival.line, rival.text) and not claim.scoped:
                        self.record(f"{pair[1]} and {pair[2]} must have one {pair[0]}, yet may differ", place, other)
                        self.doubt(place, str(fact))

    def whole_or_some_axes(self) -> None:
        """One line wants two shapes equal, and an error row only two of their axes."""
        for place, claim in enumerate(list(self.claims)):
            pair = equated(claim)
            if pair and pair[0] == "shape" and not claim.statuses and not any(c.statuses and equated(c) == pair for c in self.claims):
                for other, fact in self.facts:
                    if self.claims[other].statuses and fact.op == "==" and ".shape[" in fact.left and set(fact.params) == set(pair[1:]):
                        self.record(f"{pair[1]} and {pair[2]} must have one shape, yet only some axes must agree", place, other)
                        self.claims[place] = replace(claim, socs=frozenset())
                        break

    def exceptions(self) -> None:
        """A line that fixes a dtype or a shape under some condition is an exception to a general equality."""
        cases = [claim for claim in self.claims if isinstance(claim.formula, Junction) and not claim.statuses and claim.cell != "combinations"]
        for place, fact in self.facts if cases else ():
            if fact.op != "==" or not re.search(r"\.(dtype|shape|rank)$", str(fact.right)):
                continue
            for case in cases:
                last = case.consequence
                if isinstance(last, Fact) and isinstance(case.formula, Junction) and last.op in ("in", "==") and "%" not in last.left:
                    is_alike = (last.topic == "dtype") == (fact.topic == "dtype") and last.topic in ("dtype", "shape", "rank")
                    if is_alike and last.params[0] == fact.params[0] and key_of(last) != key_of(fact) and case.socs & self.claims[place].socs:
                        self.doubt(place, str(all_of([*map(negation, case.formula.parts[:-1]), last])))

    def storage_shapes(self) -> None:
        """Four or five axes for a matrix in FRACTAL_NZ are those of its storage, and a call gives the view's."""
        blocked = {f.params[0] for _, f in self.facts if f.op == "in" and "FRACTAL_NZ" in f.right and not f.loop}
        ranks = [(fact.params[0], _ranks_of(fact)) for _, fact in self.facts if fact.left.endswith(".rank") and fact.op in ("in", ">=")]
        stored = {name for name, allowed in ranks if name in blocked and allowed and min(allowed) >= 4}
        for place, claim in enumerate(self.claims) if stored else ():
            for name in sorted(stored):
                if re.search(rf"\b{name}\.(rank|shape)", str(claim.consequence)):
                    self.doubt(place, f"private({name})")

    def impossible_casts(self) -> None:
        """An input's dtype that can be cast to none of the output's is not the dtype of the result."""
        for place, fact in self.facts:
            if fact.left.startswith("can_cast(") and len(fact.params) == 2 and all(name in self.dtypes for name in fact.params):
                source, target = fact.left[len("can_cast(") : -1].split(", ")[-2:]
                if target in self.dtypes and not all(any(can_cast(s, t) or cast_is_disputed(s, t) for t in self.dtypes[target]) for s in self.dtypes.get(source, ())):
                    self.record(f"some dtypes of {source} can be cast to no dtype of {target}", place)
                    self.claims[place] = replace(self.claims[place], socs=frozenset())

    def impossible_shapes(self) -> None:
        ranks: dict[str, set[int]] = defaultdict(lambda: set(_RANKS))
        for place, fact in self.facts:
            if fact.left.endswith(".rank") and not self.claims[place].scoped and not self.claims[place].doubt:
                ranks[fact.params[0]] &= _ranks_of(fact) or set(_RANKS)
        for place, claim in enumerate(self.claims):
            pair = equated(claim)
            if pair and pair[0] in ("shape", "rank") and ranks[pair[1]] and ranks[pair[2]] and not ranks[pair[1]] & ranks[pair[2]]:
                self.record(f"{pair[1]} and {pair[2]} must have one {pair[0]}, and their ranks differ", place)
                self.claims[place] = replace(claim, socs=frozenset())


def _ranks_of(fact: Fact | None) -> set[int] | None:
    members = () if fact is None else fact.right if isinstance(fact.right, tuple) else (fact.right,)
    if fact is None or not all(member.isdigit() for member in members):
        return None
    limit = int(members[0])
    tests = {"<=": limit.__ge__, "<": limit.__gt__, ">=": limit.__le__, ">": limit.__lt__}
    test = tests.get(fact.op, lambda rank: (str(rank) in members) == (fact.op in ("in", "==")))
    return set(filter(test, _RANKS))
