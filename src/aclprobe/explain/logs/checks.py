"""Finds the check in the library's source that printed a message."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from aclprobe.contract.enforced import UNREACHABLE, EnforcedRule
from aclprobe.contract.fingerprint import likeness, word_count
from aclprobe.explain.logs.clues import Clue
from aclprobe.explain.logs.known import PartialCall
from aclprobe.rules.expression import expression_of

_INFERS_SHAPES = re.compile(r"infer_?shape|_proto\.")
_LEAST_LIKENESS = 0.7
_FEWEST_WORDS_REWORDED = 4  # a shorter message must fit word for word
_FEWEST_WORDS_ALONE = 5  # a shorter one may name no parameter but those of its check


def checks_that_print(
    message: str, file: str | None, clue: Clue, known: PartialCall, checks: Sequence[EnforcedRule], soc: str
) -> list[EnforcedRule]:
    """Those that fit equally well. There are several where one line of source serves several arguments or cases."""
    # The library's newer macros put a sentence of their own before the check's words.
    texts = {message, message.rpartition("Reason: ")[2]}
    prints = {check.fingerprint for check in checks if check.fingerprint}
    fit = {each: max(likeness(each, text) for text in texts) for each in prints}
    fitting = [check for check in checks if check.fingerprint and _is_credible(check, fit[check.fingerprint], clue)]
    # Shape inference and tiling often make one demand in nearly the same words.
    fitting = [check for check in fitting if fit[str(check.fingerprint)] == 1 or _may_be_same_stage(file, check.file)]

    def merit(check: EnforcedRule) -> tuple[float, ...]:
        return (
            fit[str(check.fingerprint)],
            word_count(str(check.fingerprint)),
            len(set(check.params) & set(clue.params)),
            _may_have_failed(check, known),
            check.applies_on(soc),
            file is not None and PurePath(file).stem == PurePath(check.file).stem,
        )

    best = max(map(merit, fitting), default=None)
    return [check for check in fitting if merit(check) == best]


def standard_check(clue: Clue, known: PartialCall, checks: Sequence[EnforcedRule], soc: str) -> EnforcedRule | None:
    """The check behind a wording that all operators share. It has no fingerprint, but the facts break it."""
    for check in checks:
        if check.holds and check.status and not check.fingerprint and not check.crashes and check.applies_on(soc):
            said = expression_of(check.holds)
            is_about_it = said.topic in clue.topics[:1] and said.names == set(clue.params)
            if is_about_it and known.truth(check.holds) is False and _may_have_failed(check, known):
                return check
    return None


def _is_credible(check: EnforcedRule, fit: float, clue: Clue) -> bool:
    printed_by = str(check.fingerprint)
    words = word_count(printed_by)
    if fit < (_LEAST_LIKENESS if words >= _FEWEST_WORDS_REWORDED else 1):
        return False
    if not set(check.params).isdisjoint(clue.params) or (fit == 1 and not clue.params):
        return True
    # Two checks may differ in nothing but the name of their argument.
    return words >= _FEWEST_WORDS_ALONE and (not clue.params or (fit == 1 and not clue.facts))


def _may_be_same_stage(logged: str | None, file: str) -> bool:
    return logged is None or not (_INFERS_SHAPES.search(logged) and "tiling" in PurePath(file).name)


def _may_have_failed(check: EnforcedRule, known: PartialCall) -> bool:
    is_reached = all(known.truth(step) is not False for step in check.path if step != UNREACHABLE)
    return is_reached and not (check.holds and known.truth(check.holds))
