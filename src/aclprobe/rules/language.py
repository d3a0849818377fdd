"""The rule language: a whitelisted subset of Python expressions. A rule can neither run code nor loop without bound."""

import ast
import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from inspect import signature
from keyword import iskeyword
from math import prod
from typing import Any, Literal, NoReturn, Protocol

from aclprobe.acl.dtypes import DTYPE_SPELLINGS
from aclprobe.acl.formats import FORMAT_SPELLINGS
from aclprobe.acl.kinds import Kind
from aclprobe.errors import InputError, did_you_mean
from aclprobe.messages import Message
from aclprobe.rules.functions import FUNCTIONS
from aclprobe.rules.operators import SYMBOLS

MAX_LENGTH = 20_000
MAX_DEPTH = 60
MAX_NESTED_LOOPS = 2

# What a rule raises where it does not apply: a null argument, an index out of range, a division by zero.
NOT_APPLICABLE = (AttributeError, TypeError, LookupError, ArithmeticError, ValueError)

CONSTANTS: dict[str, Any] = FORMAT_SPELLINGS | DTYPE_SPELLINGS | {"UNDEFINED": "UNDEFINED", "inf": float("inf")}
TENSOR_ATTRIBUTES = ("shape", "rank", "numel", "dtype", "format", "contiguous", "strides", "offset", "storage")
_ATTRIBUTES = {"tensor": TENSOR_ATTRIBUTES, "scalar": ("value", "dtype"), None: (*TENSOR_ATTRIBUTES, "value")}
_COMPUTED_ATTRIBUTES = {"rank": "len({}.shape)", "numel": "prod({}.shape)", "strides": "{}.view_strides"}
_OPERATORS = SYMBOLS | {ast.Not: "not ", ast.USub: "-"}

# A name that is neither an attribute nor a function's. Strings and comments are matched only to be
# skipped. This is faster than `ast.walk`.
_WORD = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|#.*|(?<![\w.])([^\W\d]\w*)\b(?!\s*\()""")

CompiledExpression = Callable[..., Any]
Topic = Literal["null", "dtype", "format", "rank", "shape", "value"]


class Parameter(Protocol):
    """What the language needs to know of a parameter."""

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> Kind: ...


def parenthesized(expression: str) -> str:
    """As an operand of a larger expression. The line break ends a comment."""
    return f"({expression}\n)"


@lru_cache(maxsize=1 << 15)
def parse(expression: str) -> ast.expr:
    """The syntax tree, shared between callers: copy it before changing it."""
    if len(expression) > MAX_LENGTH:
        raise InputError(Message("rule_error.too_long", length=len(expression), limit=MAX_LENGTH))
    try:
        return ast.parse(parenthesized(expression), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", error)
        raise InputError(Message("rule_error.syntax", rule=_quoted(expression), cause=cause)) from None


def _quoted(expression: str) -> str:
    return f"{expression!r:.200}"


def _error_in(expression: str, cause: Message) -> InputError:
    return InputError(Message("rule_error.at", rule=_quoted(expression), cause=cause))


@lru_cache(maxsize=1 << 15)
def _words(expression: str) -> tuple[str, ...]:
    parse(expression)
    return tuple(dict.fromkeys(word for word in _WORD.findall(expression) if word and not iskeyword(word)))


def params_in(expression: str, params: Sequence[Parameter]) -> tuple[str, ...]:
    """The parameters that an expression reads, in the order of their first mention."""
    known = {param.name for param in params}
    return tuple([word for word in _words(expression) if word in known])


def python_source(expression: str, params: Sequence[Parameter]) -> str:
    """Checks an expression and translates it. Parameter `x` becomes `p_x`; run the result in `namespace()`."""
    kinds = {param.name: param.kind for param in params}
    try:
        return _translate(expression, tuple([(word, kinds[word]) for word in _words(expression) if word in kinds]))
    except _UnknownName as unknown:
        hint = did_you_mean(unknown.args[0], [*kinds, *CONSTANTS])
        raise _error_in(expression, Message("rule_error.unknown_name", name=repr(unknown.args[0]), hint=hint)) from None


def namespace() -> dict[str, Any]:
    return {"__builtins__": {}, "len": len, "prod": prod, "NOT_APPLICABLE": NOT_APPLICABLE} | {
        f"_{name}": function for name, function in FUNCTIONS.items()
    }


_NAMESPACE = namespace()


def define(params: Sequence[Parameter], body: Sequence[str], more: Sequence[str] = ()) -> CompiledExpression:
    """A function of all the arguments in prototype order and then of `more`, from lines built on `python_source`."""
    for param in params:
        if not (param.name.isascii() and param.name.isidentifier()):
            raise InputError(Message("rule_error.bad_parameter_name", name=f"{param.name!r:.60}"))
    return _function(", ".join([*(f"p_{param.name}" for param in params), *more]), "\n ".join(body))


@lru_cache(maxsize=1 << 14)
def _function(parameters: str, body: str) -> CompiledExpression:
    """Many APIs have the same rules, and share the function."""
    scope: dict[str, CompiledExpression] = {}
    exec(f"def evaluate({parameters}):\n {body}", _NAMESPACE, scope)
    return scope["evaluate"]


def compile_condition(expression: str, params: Sequence[Parameter]) -> CompiledExpression:
    """A function of the tuple of a call's arguments. It raises NOT_APPLICABLE where it cannot be evaluated."""
    words = _words(expression)
    read = [(position, param) for position, param in enumerate(params) if param.name in words]
    lines = [f"p_{param.name} = args[{position}]" for position, param in read]
    return _function("args", "\n ".join([*lines, f"return {python_source(expression, params)}"]))


@lru_cache(maxsize=1 << 12)
def compile_expression(expression: str, params: tuple[Parameter, ...]) -> CompiledExpression:
    """A function of a call's arguments. It returns None where the expression cannot be evaluated."""
    return define(params, [f"try: return {python_source(expression, params)}", "except NOT_APPLICABLE: return None"])


def rename(expression: str, new_names: dict[str, str]) -> str:
    """The same expression over other parameter names."""
    return _WORD.sub(lambda found: new_names.get(found[1], found[0]), _normalized(expression))


@lru_cache(maxsize=1 << 12)
def _normalized(expression: str) -> str:
    return ast.unparse(parse(expression))


class _UnknownName(Exception):
    pass


@lru_cache(maxsize=1 << 15)
def _translate(expression: str, kinds: tuple[tuple[str, str], ...]) -> str:
    return _Translator(expression, dict(kinds)).source(parse(expression))


@cache
def _takes(function: str, count: int) -> bool:
    try:
        signature(FUNCTIONS[function]).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # some builtins publish no signature
        return count > 0
    return True


class _Translator:
    """Writes out only the nodes that it knows, so nothing else can reach `exec`."""

    def __init__(self, expression: str, kinds: dict[str, str]) -> None:
        self.expression = expression
        self.kinds = kinds
        self.loop_variables: list[set[str]] = []
        self.depth = 0

    def refuse(self, cause: Message) -> NoReturn:
        raise _error_in(self.expression, cause)

    def source(self, node: ast.AST) -> str:
        write = getattr(self, f"_{type(node).__name__}", None)
        if write is None:
            self.refuse(Message("rule_error.not_allowed", part=f"{ast.unparse(node)!r:.60}"))
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.refuse(Message("rule_error.too_deep", limit=MAX_DEPTH))
        text: str = write(node)
        self.depth -= 1
        return text

    def operator(self, node: ast.AST) -> str:
        return _OPERATORS.get(type(node)) or self.refuse(Message("rule_error.operator", operator=type(node).__name__))

    def is_loop_variable(self, name: str) -> bool:
        return any(name in names for names in self.loop_variables)

    def _Constant(self, node: ast.Constant) -> str:
        if not isinstance(node.value, int | float | str | None):
            self.refuse(Message("rule_error.not_allowed", part=f"{node.value!r:.60}"))
        return repr(node.value) if type(node.value) is int else ast.unparse(node)

    def _Name(self, node: ast.Name) -> str:
        if node.id in self.kinds or self.is_loop_variable(node.id):
            return f"p_{node.id}"
        if node.id not in CONSTANTS:
            raise _UnknownName(node.id)
        value = CONSTANTS[node.id]
        return repr(value) if isinstance(value, str) else ast.unparse(ast.Constant(value))

    def _Attribute(self, node: ast.Attribute) -> str:
        owner = node.value.id if isinstance(node.value, ast.Name) else None
        kind = None if owner is None or self.is_loop_variable(owner) else self.kinds.get(owner)
        base = self.source(node.value)
        allowed = _ATTRIBUTES.get(kind, ())
        if node.attr not in allowed:
            written, hint = f"{ast.unparse(node.value):.60}", did_you_mean(node.attr, allowed)
            self.refuse(Message("rule_error.attribute", owner=written, name=repr(node.attr), hint=hint))
        return _COMPUTED_ATTRIBUTES.get(node.attr, f"{{}}.{node.attr}").format(f"({base})")

    def _Subscript(self, node: ast.Subscript) -> str:
        return f"({self.source(node.value)})[{self.source(node.slice)}]"

    def _Slice(self, node: ast.Slice) -> str:
        return ":".join(self.source(part) if part else "" for part in (node.lower, node.upper, node.step))

    def _Tuple(self, node: ast.Tuple | ast.List) -> str:
        return f"({''.join(self.source(member) + ', ' for member in node.elts)})"

    _List = _Tuple

    def _BoolOp(self, node: ast.BoolOp) -> str:
        return f"({f' {self.operator(node.op)} '.join(map(self.source, node.values))})"

    def _UnaryOp(self, node: ast.UnaryOp) -> str:
        return f"({self.operator(node.op)}{self.source(node.operand)})"

    def _BinOp(self, node: ast.BinOp) -> str:
        # Unary plus refuses tuples and strings, which * and % could blow up to any size.
        sign = "+" if isinstance(node.op, ast.Mult | ast.Mod) else ""
        return f"({sign}{self.source(node.left)} {self.operator(node.op)} {sign}{self.source(node.right)})"

    def _Compare(self, node: ast.Compare) -> str:
        operands = [node.left, *node.comparators]
        if any(isinstance(operand, ast.Attribute) and operand.attr in ("dtype", "format") for operand in operands):
            for member in (m for operand in operands for m in getattr(operand, "elts", [operand])):
                if isinstance(member, ast.Constant) and isinstance(member.value, str):
                    self.refuse(Message("rule_error.quoted", text=f"{member.value!r:.60}"))
        parts = [self.source(node.left)]
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            is_none = isinstance(operand, ast.Constant) and operand.value is None
            if isinstance(operator, ast.Is | ast.IsNot) and not is_none:
                self.refuse(Message("rule_error.is_needs_none"))
            parts += [self.operator(operator), self.source(operand)]
        return f"({' '.join(parts)})"

    def _IfExp(self, node: ast.IfExp) -> str:
        return f"({self.source(node.body)} if {self.source(node.test)} else {self.source(node.orelse)})"

    def _Call(self, node: ast.Call) -> str:
        name = node.func.id if isinstance(node.func, ast.Name) else ast.unparse(node.func)
        if name not in FUNCTIONS:
            self.refuse(
                Message("rule_error.unknown_function", name=f"{name!r:.60}", hint=did_you_mean(name, FUNCTIONS))
            )
        if node.keywords or not _takes(name, len(node.args)):
            self.refuse(Message("rule_error.arguments", name=name))
        return f"_{name}({', '.join(map(self.source, node.args))})"

    def _GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp) -> str:
        loop = node.generators[0]
        targets = loop.target.elts if isinstance(loop.target, ast.Tuple) else [loop.target]
        names = {target.id for target in targets if isinstance(target, ast.Name)}
        if len(node.generators) > 1 or loop.is_async or len(names) != len(targets):
            self.refuse(Message("rule_error.loop_form"))
        if len(self.loop_variables) == MAX_NESTED_LOOPS:
            self.refuse(Message("rule_error.loops_too_deep", limit=MAX_NESTED_LOOPS))
        members = self.source(loop.iter)
        self.loop_variables.append(names)
        conditions = "".join(f" if {self.source(condition)}" for condition in loop.ifs)
        # A tuple, not a generator, so that it compares with a shape and can be indexed.
        text = f"_tuple([{self.source(node.elt)} for {self.source(loop.target)} in {members}{conditions}])"
        self.loop_variables.pop()
        return text

    _ListComp = _GeneratorExp
