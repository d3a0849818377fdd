"""What a rule or a trigger says. Ask an `Expression`, and never search a rule's text."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import permutations
from typing import Any, NamedTuple

from aclprobe.acl.dtypes import DTYPES
from aclprobe.rules.functions.registry import TRAITS, Traits
from aclprobe.rules.language import CONSTANTS, Topic, parse
from aclprobe.rules.normal_form import is_literal, key_of, normalized
from aclprobe.rules.operators import MIRRORS, links_of

LAYOUT_ATTRIBUTES = frozenset({"contiguous", "strides", "offset", "storage"})
LAYOUT_FUNCTIONS = frozenset({"is_transposed", "matrices"})  # they read strides

_RESPELT_WORDS = frozenset(
    {"and", "or", "not", "in", "is", "all", "any", "len", "prod", "same", "shape", "rank", "numel"}
)
_WORDS = re.compile(r"\b[^\W\d]\w*")
_LOOP_TARGETS = re.compile(r"\bfor\b(.*?)\bin\b", re.DOTALL)
_COMMENT = re.compile("#.*")


@lru_cache(maxsize=1 << 15)
def expression_of(text: str) -> "Expression":
    return Expression(normalized(parse(text)))


def says_the_same(first: str, second: str) -> bool:
    """Quicker than comparing the expressions: most pairs differ in their words, and need no normal form."""
    if _lasting_words(first) != _lasting_words(second):
        return False
    return first == second or expression_of(first) == expression_of(second)


@lru_cache(maxsize=1 << 15)
def _lasting_words(text: str) -> frozenset[str]:
    """The words that every spelling has."""
    text = _COMMENT.sub("", text)
    words = frozenset(_WORDS.findall(text))
    return words - CONSTANTS.keys() - _RESPELT_WORDS - set(_WORDS.findall(" ".join(_LOOP_TARGETS.findall(text))))


class Comparison(NamedTuple):
    """If only one side is a literal, that is the right one."""

    left: "Expression"
    operator: str
    right: "Expression"

    def both_ways(self) -> list["Comparison"]:
        if self.operator not in MIRRORS:
            return [self]
        return [self, Comparison(self.right, MIRRORS[self.operator], self.left)]


class ListedValues(NamedTuple):
    """The values that a rule lists for something, such as the dtypes of a tensor."""

    subject: "Expression"
    values: tuple[Any, ...]


class Bounds(NamedTuple):
    below: bool
    above: bool


class Expression:
    """A rule, a trigger or a part of one, in normal form. Two are equal if they differ only in spelling."""

    def __init__(self, tree: ast.expr) -> None:
        self.tree = tree  # shared: copy it before changing it

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and (other is self or self._key == other._key)

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"expression_of({self.text!r})"

    @cached_property
    def text(self) -> str:
        return ast.unparse(self.tree)

    @cached_property
    def _key(self) -> object:
        return key_of(self.tree)

    # Its parts.

    @cached_property
    def alternatives(self) -> tuple["Expression", ...]:
        """The operands of `or`, or just itself."""
        return self._operands(ast.Or)

    @cached_property
    def conjuncts(self) -> tuple["Expression", ...]:
        """The operands of `and`, or just itself."""
        return self._operands(ast.And)

    @property
    def demand(self) -> "Expression":
        """In `a or b or c`, c is demanded, and a and b are the exceptions."""
        return self.alternatives[-1]

    @cached_property
    def of_each_member(self) -> "Expression":
        """`t.rank == 1` for `all(t.rank == 1 for t in tensors)`. Anything else gives itself."""
        match self.tree:
            case ast.Call(ast.Name("all"), [ast.GeneratorExp(body, [ast.comprehension(ifs=[])])]):
                return Expression(body)
        return self

    @cached_property
    def comparison(self) -> Comparison | None:
        if not isinstance(self.tree, ast.Compare):
            return None
        [(left, operator, right)] = links_of(self.tree)
        return Comparison(Expression(left), operator, Expression(right))

    @cached_property
    def comparisons(self) -> tuple[Comparison, ...]:
        """All that stand in it, at any depth."""
        return tuple(filter(None, (Expression(node).comparison for node in self._all(ast.Compare))))

    # What it reads.

    @cached_property
    def names(self) -> frozenset[str]:
        """The parameters. In a part of a loop, the loop's variables too."""
        called = {id(call.func) for call in self._all(ast.Call)}
        targets = (node for loop in self._all(ast.comprehension) for node in ast.walk(loop.target))
        own = {node.id for node in targets if isinstance(node, ast.Name)}
        return frozenset(node.id for node in self._all(ast.Name) if id(node) not in called) - own - CONSTANTS.keys()

    @cached_property
    def attributes(self) -> frozenset[str]:
        return frozenset(node.attr for node in self._all(ast.Attribute))

    @cached_property
    def functions(self) -> frozenset[str]:
        return frozenset(call.func.id for call in self._all(ast.Call) if isinstance(call.func, ast.Name))

    @cached_property
    def constants(self) -> tuple[Any, ...]:
        """Its numbers, strings, dtypes and formats, in the order in which they stand."""
        return tuple(dict.fromkeys(_constants_in(self.tree)))

    @property
    def dtypes(self) -> tuple[str, ...]:
        return tuple([constant for constant in self.constants if constant in DTYPES])

    @property
    def has_index(self) -> bool:
        return bool(self._all(ast.Subscript))

    @cached_property
    def is_literal(self) -> bool:
        return is_literal(self.tree)

    @property
    def attribute(self) -> str | None:
        """The attribute that it is: "shape" for `x.shape`, but nothing for `x.shape[0]`."""
        return self.tree.attr if isinstance(self.tree, ast.Attribute) else None

    @property
    def function(self) -> str | None:
        """The function that it is a call of."""
        return self.tree.func.id if isinstance(self.tree, ast.Call) and isinstance(self.tree.func, ast.Name) else None

    @property
    def number(self) -> int | float | None:
        """The number that it is."""
        is_number = isinstance(self.tree, ast.Constant | ast.UnaryOp) and self.is_literal and len(self.constants) == 1
        return self.constants[0] if is_number and type(self.constants[0]) in (int, float) else None

    @property
    def modulus(self) -> int | None:
        """16, if it is `x.shape[0] % 16`."""
        match self.tree:
            case ast.BinOp(_, ast.Mod(), ast.Constant(int(number))):
                return number
        return None

    # What it says.

    @cached_property
    def topic(self) -> Topic:
        """What it is about. The demand decides, and not the exceptions."""
        demand = self.demand
        is_bare = not demand.attributes and demand.functions <= {"all", "any"}
        if is_bare and {each.operator for each in demand.comparisons} == {"is not"}:
            return "null"
        words = demand.attributes | {traits.topic for traits in demand._traits}
        if words & {"shape", "numel"}:
            return "shape"
        if "dtype" in words and "value" not in words:
            return "dtype"
        if "format" in words:
            return "format"
        return "rank" if demand._is_about_ranks else "value"

    @property
    def _is_about_ranks(self) -> bool:
        """A rank that only bounds a number, as in `dim < x.rank`, makes a rule on that number."""
        if not self.comparisons:
            return "rank" in self.attributes
        return any(
            (side.attribute == "rank" and each.operator == "==")
            or ("rank" in side.attributes and (other.is_literal or "rank" in other.attributes))
            for each in self.comparisons
            for side, other in ((each.left, each.right), (each.right, each.left))
        )

    @cached_property
    def is_conditional(self) -> bool:
        """Whether it has an exception or a condition anywhere."""
        return bool(
            self._all(ast.IfExp)
            or any(isinstance(node.op, ast.Or) for node in self._all(ast.BoolOp))
            or any(loop.ifs for loop in self._all(ast.comprehension))
        )

    @property
    def required_name(self) -> str | None:
        """x, if it is `x is not None`."""
        match self.tree:
            case ast.Compare(ast.Name(name), [ast.IsNot()], _):
                return name
        return None

    @property
    def null_name(self) -> str | None:
        """x, if it is `x is None`."""
        match self.tree:
            case ast.Compare(ast.Name(name), [ast.Is()], _):
                return name
        return None

    @property
    def is_empty_test(self) -> bool:
        """Whether it is `x.numel == 0`."""
        return self.comparison is not None and _tests_count(self.comparison, "==")

    @property
    def is_nonempty_test(self) -> bool:
        """Whether it is `x.numel > 0`."""
        return self.comparison is not None and _tests_count(self.comparison, ">")

    @property
    def forbids_empty(self) -> bool:
        """Whether `x.numel > 0` stands anywhere in it."""
        return any(_tests_count(each, ">") for each in self.comparisons)

    @property
    def is_about_support(self) -> bool:
        """Whether it reads a dtype or a format, whose support changes from one release to the next."""
        read = self.attributes.union(*[traits.reads or () for traits in self._traits])
        return bool(read & {"dtype", "format"})

    @cached_property
    def choices(self) -> ListedValues | None:
        """What it lists, if it is `a in (...)` or `a == literal`, for one argument or for each member of one."""
        test = self.of_each_member.comparison
        if test is None or test.operator not in ("in", "==") or not test.right.is_literal:
            return None
        return ListedValues(test.left, test.right.constants)

    @property
    def listed_dtypes(self) -> tuple[str, ...]:
        """The dtypes that it allows, if all that it does is to list those of one argument."""
        return self.choices.values if self.choices and self.choices.subject.attribute == "dtype" else ()

    def bounds_of(self, subject: "Expression") -> Bounds:
        """The sides on which it always bounds the subject by a literal. A list of values bounds both."""
        tests = (way for part in self.conjuncts if (way := part.comparison) and way.right.is_literal)
        operators = {test.operator for test in tests if test.left == subject}
        return Bounds(bool(operators & {">", ">=", "==", "in"}), bool(operators & {"<", "<=", "==", "in"}))

    def shape_sources(self, name: str) -> Iterator[frozenset[str]]:
        """For each equation that gives a tensor's whole shape, the names that it is computed from."""
        for part in self.conjuncts:
            found = [alternative._shape_equal_to(name) for alternative in part.alternatives]
            if None not in found:
                yield frozenset().union(*(other.names for other in found if other))

    def _shape_equal_to(self, name: str) -> "Expression | None":
        ways = self.comparison.both_ways() if self.comparison and self.comparison.operator == "==" else []
        match self.tree:
            case ast.Call(ast.Name("same"), [ast.List(members) | ast.Tuple(members)]):
                ways = [Comparison(left, "==", right) for left, right in permutations(map(Expression, members), 2)]
        return next((way.right for way in ways if way.left.attribute == "shape" and way.left.names == {name}), None)

    @property
    def reads_only_dtypes(self) -> bool:
        """Such as `x.dtype != FLOAT` or `is_complex(x)`."""
        by_function = len(self._traits) == len(self.functions) and all(t.reads == ("dtype",) for t in self._traits)
        return self.attributes <= {"dtype"} and by_function and bool(self.attributes or self.functions)

    @property
    def casts_or_promotes(self) -> bool:
        return any(traits.topic == "dtype" for traits in self._traits)

    @property
    def _traits(self) -> list[Traits]:
        return [TRAITS[name] for name in self.functions if name in TRAITS]

    def _operands(self, operator: type[ast.boolop]) -> tuple["Expression", ...]:
        if isinstance(self.tree, ast.BoolOp) and isinstance(self.tree.op, operator):
            return tuple(map(Expression, self.tree.values))
        return (self,)

    def _all(self, kind: type[Any]) -> list[Any]:
        return [node for node in self._nodes if type(node) is kind]

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))


def _tests_count(test: Comparison, operator: str) -> bool:
    return test.left.attribute == "numel" and test.operator == operator and test.right.number == 0


def _constants_in(node: ast.AST) -> Iterator[Any]:
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant() | ast.Name() as operand):
            yield from (-value for value in _constants_in(operand) if isinstance(value, int | float))
        case ast.Constant(value):
            yield value
        case ast.Name(name) if name in CONSTANTS:
            yield CONSTANTS[name]
        case _:
            for part in ast.iter_child_nodes(node):
                yield from _constants_in(part)
