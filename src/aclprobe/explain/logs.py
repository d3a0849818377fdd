"""The answer for a failure in a log, which seldom holds the whole call."""

from collections.abc import Iterator, Sequence

from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.statuses import PARAM_INVALID, PARAM_NULLPTR, is_internal
from aclprobe.catalog import Catalog
from aclprobe.contract.call import Call, Scalar, Tensor
from aclprobe.contract.judge import ALWAYS
from aclprobe.contract.language import compile_expression, params_in, topic_of
from aclprobe.contract.model import Contract, Rule
from aclprobe.errors import InputError
from aclprobe.explain.answer import Answer, Breach, blame_of_status
from aclprobe.explain.breaches import breach_of, cited
from aclprobe.explain.clues import Clue, clue_in
from aclprobe.explain.log_reading import Failure


def explain_failures(
    failures: Sequence[Failure], catalog: Catalog, soc: str, *, soc_is_known: bool
) -> Iterator[Answer]:
    """Workers that failed alike get one answer."""
    alike: dict[tuple[object, ...], list[Failure]] = {}
    for failure in failures:
        alike.setdefault((failure.api, failure.status, *failure.messages), []).append(failure)
    for failure, *others in alike.values():
        answer = Answer("unspecified", None, [], [], failure.api, soc, failure.line, failure.status, "unknown")
        answer.messages, answer.times = tuple(failure.messages), 1 + len(others)
        try:
            _Inquiry(answer, catalog, soc, soc_is_known).hold(failure)
        except InputError as error:
            answer.verdict, answer.error, answer.blame = "error", str(error), blame_of_status(failure.status)
        yield answer


class _Inquiry:
    def __init__(self, answer: Answer, catalog: Catalog, soc: str, soc_is_known: bool) -> None:
        self._answer = answer
        self._catalog = catalog
        self._soc = soc
        self._soc_is_known = soc_is_known

    def hold(self, failure: Failure) -> None:
        answer = self._answer
        if blame := blame_of_status(failure.status):
            answer.blame = blame
            return
        if failure.api is None:
            answer.gaps = ("api",)
            return
        contract = self._catalog.contract(failure.api)
        clues = [clue_in(message, contract) for message in failure.messages]
        self._learn_soc(clues, contract)
        if self._soc not in contract.socs:
            answer.gaps, answer.blame = ("not-on-soc",), "caller" if self._soc_is_known else "unknown"
        elif not any(self._settled_by(clue, contract) for clue in clues):
            self._list_candidates(failure, clues, contract)
        if not self._soc_is_known:
            answer.gaps += ("soc",)

    def _rules(self, contract: Contract, soc: str | None = None) -> list[Rule]:
        return [rule for rule in contract.rules if rule.applies_on(soc or self._soc)]

    def _learn_soc(self, clues: Sequence[Clue], contract: Contract) -> None:
        """A list of supported dtypes may fit another chip's page than the one that we assumed."""
        for clue in clues:
            if clue.supported and len(clue.params) == 1 and not self._soc_is_known:
                fitting = [
                    soc for soc in contract.socs if self._dtypes(clue.params[0], contract, soc) == clue.supported
                ]
                if fitting and self._soc not in fitting:
                    self._soc = self._answer.soc = fitting[0]

    def _dtypes(self, name: str, contract: Contract, soc: str) -> set[str]:
        return {dtype for dtype in DTYPES if not self._refusing(_partial(contract, soc, name, dtype), name, contract)}

    def _refusing(self, call: Call, name: str, contract: Contract) -> list[Rule]:
        """The rules that this one argument breaks by its dtype alone."""
        rules = [r for r in self._rules(contract, call.soc) if params_in(r.holds, contract.params) == (name,)]
        rules = [rule for rule in rules if topic_of(rule.holds) == "dtype" and rule.unspecified_if != ALWAYS]
        return [rule for rule in rules if compile_expression(rule.holds, contract.params)(*call.args) is False]

    def _settled_by(self, clue: Clue, contract: Contract) -> bool:
        if clue.dtype and clue.params:
            return self._settled_by_dtype(clue, clue.dtype, contract)
        rules = [r for r in self._rules(contract) if r.unspecified_if != ALWAYS and topic_of(r.holds) in clue.topics]
        # A message that names the subject and all the parameters of a rule is that rule's check.
        named = [rule for rule in rules if set(params_in(rule.holds, contract.params)) == set(clue.params)]
        if not clue.params and clue.topics == ("rank",) and len({r.holds.partition(" ")[2] for r in rules}) == 1:
            named = rules
        first_topic = min((clue.topics.index(topic_of(rule.holds)) for rule in named), default=0)
        named = [rule for rule in named if clue.topics.index(topic_of(rule.holds)) == first_topic]
        if named and (len(named) == 1 or len(clue.params) != 1 or clue.is_null):
            self._convict([cited(rule, contract) for rule in named])
            return True
        return False

    def _settled_by_dtype(self, clue: Clue, dtype: str, contract: Contract) -> bool:
        breaches = []
        for name in clue.params:
            call = _partial(contract, self._soc, name, dtype)
            breaches += [breach_of(rule, call, self._catalog) for rule in self._refusing(call, name, contract)]
        if breaches:
            self._convict(breaches)
            return True
        # The page lists it and the library does not, unless another argument decides which list applies.
        rules = [r for r in self._rules(contract) if topic_of(r.holds) == "dtype" and " or " in r.holds]
        is_listed = all(self._dtypes(name, contract, self._soc) != set(DTYPES) for name in clue.params)
        if (
            clue.supported
            and is_listed
            and not any(set(clue.params) & set(params_in(r.holds, contract.params)) for r in rules)
        ):
            answer = self._answer
            answer.params, answer.gaps = list(clue.params), ("other-release",)
            answer.blame = "library" if self._soc_is_known and not contract.has_unread(self._soc) else "unknown"
            return True
        return False

    def _convict(self, breaches: Sequence[Breach]) -> None:
        answer = self._answer
        answer.verdict, answer.status, answer.blame = "illegal", breaches[0].status, "caller"
        answer.breaches, answer.rules = tuple(breaches), [breach.rule for breach in breaches]
        answer.params = list(dict.fromkeys(name for breach in breaches for name in breach.params))

    def _list_candidates(self, failure: Failure, clues: Sequence[Clue], contract: Contract) -> None:
        answer, status = self._answer, failure.status
        rules = [rule for rule in self._rules(contract) if rule.unspecified_if != ALWAYS]
        promising = [rule for rule in rules if status in (rule.status, *rule.also)]
        # Tiling refuses shapes and values with an internal status, whatever the page promises for them.
        is_refusal = status is None or status == PARAM_INVALID or is_internal(status)
        unpromised = [
            r for r in rules if is_refusal and (not r.status or not promising) and topic_of(r.holds) != "null"
        ]
        candidates = list(dict.fromkeys(promising + unpromised)) if status else rules
        for clue in clues:
            about = [rule for rule in candidates if topic_of(rule.holds) in clue.topics] or candidates
            candidates = [
                rule for rule in about if set(params_in(rule.holds, contract.params)) & set(clue.params)
            ] or about
        answer.candidates = tuple(cited(rule, contract) for rule in candidates)
        answer.rules = [rule.holds for rule in candidates]
        answer.params = list(dict.fromkeys(name for clue in clues for name in clue.params))
        answer.blame = "caller" if status in (PARAM_NULLPTR, PARAM_INVALID) and promising else "unknown"
        answer.gaps = ("arguments",) if status else ("status", "arguments")
        if failure.is_asynchronous or (status and status // 1000 == 507):
            answer.gaps += ("asynchronous",)


def _partial(contract: Contract, soc: str, name: str, dtype: str) -> Call:
    """A call of which only one argument's dtype is known."""
    tensor, scalar = Tensor((1,), dtype, "ND"), Scalar(1, dtype)
    known = {"tensor": tensor, "tensor_list": (tensor,), "scalar": scalar, "scalar_list": (scalar,), "dtype": dtype}
    return Call(contract.api, soc, tuple(known.get(p.kind) if p.name == name else None for p in contract.params))
