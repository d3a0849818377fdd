"""Putting triggers together and taking them apart."""

import ast
from collections.abc import Hashable, Iterable
from functools import lru_cache

from aclprobe.rules.expression import LAYOUT_ATTRIBUTES, Expression, expression_of
from aclprobe.rules.language import parse
from aclprobe.rules.normal_form import key_of, normalized, opposite
from aclprobe.rules.operators import OPPOSITES, compared, links_of

_NEVER_NAN = ("shape", "rank", "numel", "dtype", "format")


@lru_cache(maxsize=1 << 12)
def negated(expression: str) -> str:
    return _written(_negated(parse(expression)))


def _negated(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return node.operand
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        [(left, operator, right)] = links_of(node)
        return compared(left, OPPOSITES[operator], right)
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or):
        return ast.BoolOp(ast.And(), [_negated(value) for value in node.values])
    return ast.UnaryOp(ast.Not(), node)


def all_of(parts: Iterable[str]) -> str | None:
    """None stands for no condition."""
    return _joined(ast.And, tuple(piece for part in parts for piece in parts_of(part)))


def any_of(terms: Iterable[str]) -> str | None:
    return _joined(ast.Or, tuple(piece for term in terms for piece in terms_of(term)))


@lru_cache(maxsize=1 << 10)
def _joined(operator: type[ast.boolop], operands: tuple[str, ...]) -> str | None:
    nodes = [parse(operand) for operand in dict.fromkeys(operands)]
    if len(nodes) < 2:
        return _written(nodes[0]) if nodes else None
    return _written(ast.BoolOp(operator(), nodes))


def _written(node: ast.expr) -> str:
    """Without the parentheses that Python adds to later operands, and to a loop that is a function's only argument."""
    if isinstance(node, ast.BoolOp):
        pieces = [f"({_written(v)})" if isinstance(v, ast.BoolOp | ast.IfExp) else _written(v) for v in node.values]
        return f" {type(node.op).__name__.lower()} ".join(pieces)
    text = ast.unparse(node)
    for call in ast.walk(node):
        if isinstance(call, ast.Call) and len(call.args) == 1 and isinstance(call.args[0], ast.GeneratorExp):
            loop = ast.unparse(call.args[0])
            text = text.replace(f"({loop})", loop)
    return text


def parts_of(expression: str | None) -> list[str]:
    return list(_operands(expression, ast.And))


def terms_of(expression: str | None) -> list[str]:
    return list(_operands(expression, ast.Or))


@lru_cache(maxsize=1 << 10)
def _operands(expression: str | None, operator: type[ast.boolop]) -> list[str]:
    if expression is None:
        return []
    node = parse(expression)
    operands = node.values if isinstance(node, ast.BoolOp) and isinstance(node.op, operator) else [node]
    return [_written(operand) for operand in operands]


def simplified(condition: str) -> str | None:
    """For display: `(a or b) and a and (not a or c)` is `a and c`. None if it always holds."""
    left = _unsettled(normalized(parse(condition)), frozenset())
    return None if left is True else "False" if left is False else _written(normalized(left))


def _unsettled(node: ast.expr, known: frozenset[Hashable]) -> ast.expr | bool:
    """What is left of a normal form where the tests with the `known` keys are true."""
    if not isinstance(node, ast.BoolOp):
        return key_of(node) in known or (key_of(opposite(node)) not in known and node)
    is_or = isinstance(node.op, ast.Or)
    # An operand of `and` matters only where the others are true, and one of `or` only where they are false.
    tests = [value for value in node.values if not isinstance(value, ast.BoolOp)]
    beside = known | {key_of(opposite(test) if is_or else test) for test in tests}
    operands = [_unsettled(value, known if value in tests else beside) for value in node.values]
    left = [operand for operand in operands if not isinstance(operand, bool)]
    if is_or in operands:
        return is_or
    return ast.BoolOp(node.op, left) if len(left) > 1 else left[0] if left else not is_or


def always_holds(expression: str) -> bool:
    """Whether it only compares a thing with itself, as a check of two tensors does where both are one."""
    node = parse(expression)
    match node:
        case ast.Call(ast.Name("all"), [ast.GeneratorExp(body, _)]):
            node = body
    match node:
        case ast.Compare(left, [ast.Eq()], [right]):
            return key_of(left) == key_of(right) and not expression_of(expression).attributes.isdisjoint(_NEVER_NAN)
    return False


def alternatives_of(term: str) -> list[str]:
    """One for each member of each list in it: `x in (1, 2) and y` gives `x == 1 and y` and `x == 2 and y`."""
    parts, found = parts_of(term), []
    for number, node in enumerate(map(parse, parts)):
        links = list(links_of(node)) if isinstance(node, ast.Compare) else []
        for left, operator, right in links if len(links) == 1 else ():
            if operator == "in" and isinstance(right, ast.Tuple | ast.List):
                pinned = (_written(compared(left, "==", member)) for member in right.elts)
                found += [str(all_of([*parts[:number], part, *parts[number + 1 :]])) for part in pinned]
    return found or [term]


def tightened(broken: str, parts: list[str]) -> list[str]:
    """A negated rule and further parts, without what is redundant: `n != 1` and `n > 0` become `n > 1`."""
    test = expression_of(broken).comparison
    if test is None or not test.right.is_literal or test.operator in ("==", "in", "is", "is not"):
        return [broken, *parts]
    if any((choices := expression_of(part).choices) and choices.subject == test.left for part in parts):
        return parts
    number = test.right.number
    if test.operator == "!=" and type(number) is int:
        for side, step in ((">", -1), ("<", 1)):
            bounds = ((side, number), (side, number + step), (f"{side}=", number), (f"{side}=", number - step))
            implied = {expression_of(f"{test.left.text} {operator} {bound}") for operator, bound in bounds}
            rest = [part for part in parts if expression_of(part) not in implied]
            if rest != parts:
                return [f"{test.left.text} {side} {number}", *rest]
    return [broken, *parts]


def subject_of(part: str) -> Expression:
    """What a part speaks of: `x.numel` for `x.numel % 16 != 0`, and `x.contiguous` for anything of x's layout."""
    node = parse(part)
    for inner in ast.walk(node):
        if isinstance(inner, ast.Attribute) and inner.attr in LAYOUT_ATTRIBUTES:
            return Expression(ast.Attribute(inner.value, "contiguous"))
    if isinstance(node, ast.UnaryOp):
        node = node.operand
    if isinstance(node, ast.Compare):
        node = node.left
    return Expression(node.left if _is_remainder(node) else node)  # type: ignore[attr-defined]


def _is_remainder(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod)


def needs_only_work(part: str) -> bool:
    """Whether a part says only that a size is above 0 or 1, as nearly every fault of a kernel needs."""
    test = expression_of(part).comparison
    is_above = test is not None and test.operator == ">" and test.right.number in (0, 1)
    return is_above and not expression_of(part).attributes.isdisjoint({"numel", "shape"})


def is_point(parts: Iterable[str]) -> bool:
    """Whether it pins several sizes or values to arbitrary numbers, as one slice of a wider condition does."""
    return sum(map(pins_a_number, parts)) > 1


def pins_a_number(part: str) -> bool:
    test = expression_of(part).comparison
    if test is None or test.operator != "==" or abs(test.right.number or 0) <= 1:
        return False
    # These have few values, so that one of them is a condition in its own right.
    has_few_values = "rank" in test.left.attributes or test.left.functions & {"bits", "len"}
    return not has_few_values and not _is_remainder(test.left.tree)
