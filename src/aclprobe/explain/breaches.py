"""Says what a broken rule was given, and what it would take instead."""

import ast
from copy import deepcopy
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from aclprobe.acl.call import Call, Scalar, Tensor
from aclprobe.catalog import Catalog
from aclprobe.contract.call_text import argument_text
from aclprobe.contract.enforced import EnforcedRule
from aclprobe.contract.model import Contract, Param, Rule
from aclprobe.explain.answer import Breach
from aclprobe.rules.conditions import all_of
from aclprobe.rules.expression import expression_of
from aclprobe.rules.language import compile_expression, params_in, parse


@lru_cache(maxsize=1 << 14)
def _demand(holds: str) -> str:
    """The consequence of `not CONDITION or DEMAND`, or the whole rule: any row of a table of dtypes will do."""
    expression = expression_of(holds)
    is_table = all(len(row.conjuncts) > 1 for row in expression.alternatives)
    return holds if is_table or len(expression.alternatives) == 1 else expression.demand.text


def params_of(rule: Rule, contract: Contract) -> tuple[str, ...]:
    """Those that the rule constrains come before those of its condition."""
    return tuple(
        dict.fromkeys(params_in(_demand(rule.holds), contract.params) + params_in(rule.holds, contract.params))
    )


def cited(rule: Rule, contract: Contract) -> Breach:
    page = contract.page if rule.line else None
    return Breach(rule.holds, params_of(rule, contract), rule.status, page=page, line=rule.line, text=rule.text)


def cited_check(check: EnforcedRule, api: str, catalog: Catalog) -> Breach:
    """Its rule is empty where the check's condition was not understood, or is too long to show."""
    enforcement, contract = catalog.enforced(api), catalog.contract(api)
    assert enforcement is not None
    params = params_of(Rule(check.holds), contract) if check.holds else ()
    place = enforcement.place_of(check)
    return Breach(check.holds or "", params or check.params, check.status, source=place, commit=enforcement.commit)


def with_values(breach: Breach, call: Call, contract: Contract) -> Breach:
    """A copy that says what the rule was given, and what it needs."""
    if not breach.rule:
        return breach
    rule = _failing_part(breach.rule, call, contract.params) if breach.source else breach.rule
    atoms = _atoms(rule, contract.params)
    given = tuple(f"{atom} = {_shown(compile_expression(atom, contract.params)(*call.args))}" for atom in atoms)
    return replace(breach, rule=rule, given=given, allowed=_filled_in(_demand(rule), call, contract.params))


def _failing_part(holds: str, call: Call, params: tuple[Param, ...]) -> str:
    """A check from source covers every mode at once. This leaves only the branch and the part that the call fails."""

    def value_of(node: ast.expr) -> Any:
        return compile_expression(ast.unparse(node), params)(*call.args)

    class Branches(ast.NodeTransformer):
        def visit_IfExp(self, node: ast.IfExp) -> Any:
            return self.visit(node.body if value_of(node.test) else node.orelse)

        def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
            return node  # a test in it may read the loop's variable

    tree = Branches().visit(deepcopy(parse(holds)))
    while isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And):
        tree = next((part for part in tree.values if not value_of(part)), tree.values[-1])
    return str(all_of([ast.unparse(tree)]))


def breach_of(rule: Rule, call: Call, catalog: Catalog) -> Breach:
    contract = catalog.contract(call.api)
    breach = with_values(cited(rule, contract), call, contract)
    if rule.socs:
        breach.other_socs = tuple(soc for soc in contract.socs if _allows(soc, breach, call, catalog))
    return breach


def _allows(soc: str, breach: Breach, call: Call, catalog: Catalog) -> bool:
    judge = catalog.judge_of(call.api, soc)
    failed = [judge.rules[number] for number in judge.failed(call.args)]
    return not any(
        breach.params[0] in params_in(rule.holds, judge.contract.params) and rule.origin != "implied" for rule in failed
    )


def _atoms(holds: str, params: tuple[Param, ...]) -> list[str]:
    """The parts of the arguments that a rule reads, such as `x.shape` and `dim`."""
    names, atoms = params_in(holds, params), []
    pending: list[ast.AST] = [parse(holds)]
    while pending:
        node = pending.pop()
        owner = node.value if isinstance(node, ast.Attribute) else node
        if isinstance(owner, ast.Name) and owner.id in names:
            atoms.append(ast.unparse(node))
        else:
            pending += reversed(node.args if isinstance(node, ast.Call) else list(ast.iter_child_nodes(node)))
    return list(dict.fromkeys(atoms))


def _filled_in(demand: str, call: Call, params: tuple[Param, ...]) -> str:
    """`out.shape == reduced(...)` becomes `out.shape == [2,1]`."""
    tree = parse(demand)
    if not isinstance(tree, ast.Compare) or len(tree.ops) > 1 or not params_in(ast.unparse(tree.left), params):
        return demand
    right = ast.unparse(tree.comparators[0])
    value = compile_expression(right, params)(*call.args) if params_in(right, params) else None
    if value is None:
        return demand
    return ast.unparse(ast.Compare(tree.left, tree.ops, [ast.Name(_shown(value))]))


def _shown(value: Any) -> str:
    return argument_text(value) if isinstance(value, Tensor | Scalar | tuple | str | int | float | None) else str(value)
