"""Whether a call that the library accepts has a defined result, although it breaks rules."""

from itertools import chain
from typing import TYPE_CHECKING

from aclprobe.acl.call import Call
from aclprobe.contract.judge import Judgement
from aclprobe.contract.model import Contract, Rule
from aclprobe.rules.expression import Comparison, Expression, expression_of
from aclprobe.rules.language import compile_expression

if TYPE_CHECKING:
    from aclprobe.operators import Definition

_LEAST_LIMIT = 8  # a smaller number may count something, such as the axes of a window
_LEAST_ALIGNMENT = 16  # a smaller one may be how many values are packed into an element


def rule_that_leaves_result_open(
    call: Call, judgement: Judgement, contract: Contract, definition: "Definition | None"
) -> str | None:
    for rule in judgement.meaningless_doubts:
        if definition is None or not _asks_for_optional(rule, definition):
            return rule.holds
    if not judgement.broken or definition is None:
        return None
    # A contract holds no copy of a definition's rule that the page states too, so these are asked for themselves.
    outside = (holds for holds in definition.rules if compile_expression(holds, contract.params)(*call.args) is False)
    needed = (rule.holds for rule in judgement.broken if not _formula_holds_without(rule, definition))
    return next(chain(needed, outside), None)


def _formula_holds_without(rule: Rule, definition: "Definition") -> bool:
    """It holds for other dtypes, formats, ranks and ranges, but not for sizes that do not fit, or an unknown mode."""
    demand = rule.expression.demand
    if rule.origin == "definition" or rule.topic == "null":
        return _asks_for_optional(rule, definition)
    if definition.has_complete_rules or _is_only_a_limit(demand):
        return True
    if rule.topic == "shape":
        return rule.expression.forbids_empty or _has_own_rule_for(demand.names, definition)
    return "len" not in demand.functions and not (rule.topic == "value" and demand.choices is not None)


def _asks_for_optional(rule: Rule, definition: "Definition") -> bool:
    """Whether the page always wants an argument that the definition can do without. A mode may still need it."""
    return rule.origin != "definition" and rule.expression.required_name in definition.optional


def _has_own_rule_for(names: frozenset[str], definition: "Definition") -> bool:
    """Whether the definition itself says how the shapes of these arguments must fit."""
    if names & definition.shaped_by_computes:
        return True
    broadcasts = (own for own in map(expression_of, definition.rules) if "broadcast" in own.functions)
    return definition.pointwise and len(names) > 1 and any(names <= own.names for own in broadcasts)


def _is_only_a_limit(demand: Expression) -> bool:
    """A kernel's own range or alignment, of which a formula knows nothing."""
    tests = [test for test in demand.comparisons if test.right.number is not None]
    limits = [test for test in tests if _is_upper_limit(test) or _is_alignment(test)]
    lower_bounds = [test for test in tests if test.operator in (">", ">=")]
    return bool(limits) and len(limits) + len(lower_bounds) == len(demand.comparisons)


def _is_upper_limit(test: Comparison) -> bool:
    return test.operator in ("<", "<=") and (test.right.number or 0) >= _LEAST_LIMIT


def _is_alignment(test: Comparison) -> bool:
    return test.operator == "==" and test.right.number == 0 and (test.left.modulus or 0) >= _LEAST_ALIGNMENT
