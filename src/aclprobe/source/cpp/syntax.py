"""Turns tree-sitter's nodes into tuples whose first member names the construct. What is not known becomes UNREAD."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from aclprobe.source.cpp.macros import LOG_NAME

Syntax = tuple[Any, ...]
UNREAD: Syntax = ("unread",)
NOTHING: Syntax = ("block", (), 0)
_CASTS = frozenset({"static_cast", "const_cast", "reinterpret_cast", "dynamic_cast"})
_ERROR_LOG = re.compile(r"OPS?_LOG_?E|\w*REPORT")
_TEMPLATE = re.compile(r"<.*>", re.S)
_LESS_BEFORE_GREATER = re.compile(r"<(?:(?<=\w <)(?= )|(?<=\w<)(?=-))(?=[^;<>{}]*(?:\|\||&&)[^;<>{}]*>)")
_FUNCTION_POINTER = re.compile(r"\(\s*\*\s*(\w+)\s*\)\s*\(")
_PARSER = Parser(Language(tree_sitter_cpp.language()))


class Type(NamedTuple):
    name: str  # without namespace and template arguments
    arguments: str = ""
    pointer: bool = False
    reference: bool = False
    const: bool = False  # of a pointer: what it points to is const
    scopes: tuple[str, ...] = ()  # those written before its name
    references: tuple[bool, ...] = ()  # of a std::tuple: which of its members are references

    @property
    def is_writable_reference(self) -> bool:
        return self.reference and (self.pointer or not self.const)


class Variable(NamedTuple):
    name: str | tuple[str, ...]  # several in a structured binding
    type: Type
    value: Syntax | None = None  # or a parameter's default
    arguments: tuple[Syntax, ...] | None = None  # of a constructor
    length: Syntax | None = None  # of an array
    is_pack: bool = False  # a parameter that takes all the remaining arguments


def parse(code: str) -> Node:
    return _PARSER.parse(code.encode()).root_node


def without_false_templates(code: str) -> str:
    """The parser takes `a < -n || a >= n` for a template. So that `<` is spelled `<=>`, which C++17 does not use."""
    return _LESS_BEFORE_GREATER.sub("<=>", code)


def text_of(node: Node | None) -> str:
    return "" if node is None else (node.text or b"").decode(errors="replace")


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


@lru_cache(maxsize=1 << 14)
def split_name(spelling: str) -> tuple[str, str, str]:
    """The innermost scope, the name and the template arguments of `a::scope::name<arguments>`."""
    arguments = _TEMPLATE.search(spelling)
    *scopes, name = "".join(_TEMPLATE.sub("", spelling).split()).split("::")
    return scopes[-1] if scopes else "", name, arguments[0][1:-1].strip() if arguments else ""


def parts_of(spelling: str) -> tuple[str, ...]:
    """The names in `a::scope::name<arguments>`."""
    return tuple(filter(None, "".join(_TEMPLATE.sub("", spelling).split()).split("::")))


@lru_cache(maxsize=1 << 12)
def type_named(spelling: str) -> Type:
    bare = re.sub(r"\b(const|struct|typename|enum)\b|[*&]", "", spelling)
    _, name, arguments = split_name(bare)
    outer = _TEMPLATE.sub("", spelling)
    references = tuple(["&" in member for member in split_name(spelling)[2].split(",")]) if name == "tuple" else ()
    return Type(name, arguments, "*" in outer, "&" in outer, "const" in outer, parts_of(bare)[:-1], references)


def inner_declarator(node: Node) -> Node | None:
    return node.child_by_field_name("declarator") or (node.named_children[-1] if node.named_child_count else None)


def declared(owner: Node, declarator: Node | None) -> tuple[Type, Node | None]:
    """The type that a declarator gives, and what is left of it inside its * and &."""
    kind = type_named(text_of(owner.child_by_field_name("type")))
    if any(child.type == "type_qualifier" for child in owner.children):
        kind = kind._replace(const=True)
    while declarator is not None and declarator.type.endswith(("pointer_declarator", "reference_declarator")):
        kind = kind._replace(pointer=True) if "pointer" in declarator.type else kind._replace(reference=True)
        declarator = inner_declarator(declarator)
    return kind, declarator


def variable(owner: Node, declarator: Node | None) -> Variable:
    given = owner.child_by_field_name("default_value")
    if declarator is not None and declarator.type == "init_declarator":
        given, declarator = declarator.child_by_field_name("value"), declarator.child_by_field_name("declarator")
    kind, declarator = declared(owner, declarator)
    length = arguments = None
    while declarator is not None and declarator.type == "array_declarator":
        size = declarator.child_by_field_name("size")
        length = UNREAD if length else expression(size) if size else ("constant", 0)
        declarator = declarator.child_by_field_name("declarator")
    if length and (reference := re.fullmatch(r"\(\s*&\s*(\w+)\s*\)", text_of(declarator))):  # to an array
        return Variable(reference[1], kind, given and expression(given), None, length)
    if declarator is not None and (pointer := _FUNCTION_POINTER.match(text_of(declarator))):
        return Variable(pointer[1], Type("auto"), given and expression(given))
    if declarator is not None and declarator.type == "function_declarator":
        # `Shape copy(other);` parses as a function.
        names = text_of(declarator.child_by_field_name("parameters"))[1:-1].split(",")
        arguments = tuple(_name(name) if re.fullmatch(r"[\w:\s]+", name) else UNREAD for name in names if name)
        declarator = declarator.child_by_field_name("declarator")
    if given is not None and given.type == "argument_list":
        given, arguments = None, _each(given)
    if declarator is not None and declarator.type == "structured_binding_declarator":
        return Variable(tuple(map(text_of, declarator.named_children)), kind, expression(given))
    return Variable(split_name(text_of(declarator))[1], kind, given and expression(given), arguments, length)


def parameters(declarator: Node | None) -> tuple[Variable, ...]:
    listed = declarator and declarator.child_by_field_name("parameters")
    nodes = [node for node in listed.named_children if text_of(node) != "void"] if listed else []
    return tuple(map(_parameter, nodes))


def _parameter(node: Node) -> Variable:
    if "variadic" in node.type:
        return Variable(text_of(node).rpartition("...")[2].strip(), Type("auto"), is_pack=True)
    return variable(node, node.child_by_field_name("declarator"))


def _each(node: Node | None) -> tuple[Syntax, ...]:
    return tuple([expression(child) for child in node.named_children]) if node else ()


def _field(node: Node, name: str) -> Syntax:
    return expression(node.child_by_field_name(name))


def _operator(node: Node) -> str:
    operator = node.child_by_field_name("operator")
    spelling = operator.type if operator else ""
    return {"and": "&&", "or": "||", "not": "!", "<=>": "<"}.get(spelling, spelling)


def _name(spelling: str) -> Syntax:
    return ("name", *split_name(spelling))


def _number(node: Node) -> Syntax:
    digits = text_of(node).lower().replace("'", "")
    try:
        if "x" not in digits and re.search(r"[.e]", digits):
            return ("constant", float(digits.rstrip("fl")))
        digits = digits.rstrip("ul")
        return ("constant", int(digits, 8 if re.fullmatch(r"0\d+", digits) else 0))
    except ValueError:
        return UNREAD


def _string(node: Node) -> Syntax:
    return ("constant", "".join(re.findall(r'"((?:[^"\\]|\\.)*)"', text_of(node))))


def _call(node: Node) -> Syntax:
    function, given = _field(node, "function"), node.child_by_field_name("arguments")
    if function[0] == "name":
        name = function[2]
        if name in _CASTS:
            return ("cast", type_named(function[3]), (*_each(given), UNREAD)[0])
        if name == "aclprobe_refusal":
            return ("log", None, line_of(node))
        if LOG_NAME.fullmatch(name):
            return ("log", (name, given), line_of(node)) if _ERROR_LOG.match(name) else ("constant", 0)
    return ("call", function, _each(given), line_of(node))


def _pointer(node: Node) -> Syntax:
    operator, operand = _operator(node), _field(node, "argument")
    if operator == "*" and operand[:2] == ("binary", "+"):
        return ("index", operand[2], operand[3], line_of(node))
    return (operator, operand, line_of(node))


def _assignment(operator: str, target: Syntax, value: Syntax) -> Syntax:
    """`(test ? a : b) = value` assigns to one of the two."""
    if target[0] == "choice":
        return ("choice", target[1], *(_assignment(operator, arm, value) for arm in target[2:]))
    return ("assign", operator, target, value)


def _lambda(node: Node) -> Syntax:
    return ("lambda", parameters(node.child_by_field_name("declarator")), statement(node.child_by_field_name("body")))


def _construction(node: Node) -> Syntax:
    given = node.child_by_field_name("value") or node.child_by_field_name("arguments")
    kind = type_named(text_of(node.child_by_field_name("type")))
    if given is not None and given.type == "initializer_list":
        return ("cast", kind, expression(given))
    return ("call", ("name", "".join(kind.scopes[-1:]), kind.name, kind.arguments), _each(given), line_of(node))


def _size_of(node: Node) -> Syntax:
    operand = text_of(node).removeprefix("sizeof").strip()
    name = operand.strip("(). ")
    return ("member count", name, ("sizeof", "")) if operand.startswith("...") else ("sizeof", name)


def _binary(node: Node) -> Syntax:
    """`sizeof(array) / sizeof(member)` counts the members."""
    operator, left, right = _operator(node), _field(node, "left"), _field(node, "right")
    lowered = ("binary", operator, left, right)
    is_count = operator == "/" and left[0] == right[0] == "sizeof" and left[1].isidentifier()
    return ("member count", left[1], lowered) if is_count else lowered


def _designated(node: Node) -> Syntax:
    return ("designated", text_of(node.child_by_field_name("designator")).lstrip("."), _field(node, "value"))


_EXPRESSIONS: dict[str, Callable[[Node], Syntax]] = {
    **dict.fromkeys(
        ("identifier", "qualified_identifier", "template_function", "primitive_type", "this"),
        lambda node: _name(text_of(node)),
    ),
    "number_literal": _number,
    "string_literal": _string,
    "concatenated_string": _string,
    "char_literal": lambda node: ("constant", text_of(node)[1:-1]),
    "delete_expression": lambda node: ("constant", 0),
    "true": lambda node: ("constant", True),
    "false": lambda node: ("constant", False),
    "null": lambda node: ("constant", None),
    "call_expression": _call,
    "lambda_expression": _lambda,
    "compound_literal_expression": _construction,
    "new_expression": _construction,
    "initializer_pair": _designated,
    "initializer_list": lambda node: ("list", _each(node)),
    "parenthesized_expression": lambda node: expression(node.named_child(0)),
    "condition_clause": lambda node: UNREAD if node.has_error or node.named_child_count > 1 else _field(node, "value"),
    "comma_expression": lambda node: ("comma", _field(node, "left"), _field(node, "right")),
    "binary_expression": _binary,
    "unary_expression": lambda node: ("unary", _operator(node), _field(node, "argument")),
    "pointer_expression": _pointer,
    "assignment_expression": lambda node: _assignment(
        _operator(node)[:-1], _field(node, "left"), _field(node, "right")
    ),
    "update_expression": lambda node: (
        "step",
        _operator(node)[0],
        _field(node, "argument"),
        node.children[0].is_named,  # postfix
    ),
    "conditional_expression": lambda node: (
        "choice",
        *(_field(node, part) for part in ("condition", "consequence", "alternative")),
    ),
    "field_expression": lambda node: (
        "member",
        _field(node, "argument"),
        *split_name(text_of(node.child_by_field_name("field")))[1:],
        line_of(node),
    ),
    "subscript_expression": lambda node: (
        "index",
        _field(node, "argument"),
        (*_each(node.child_by_field_name("indices")), UNREAD)[0],
        line_of(node),
    ),
    "cast_expression": lambda node: (
        "cast",
        type_named(text_of(node.child_by_field_name("type"))),
        _field(node, "value"),
    ),
    "sizeof_expression": _size_of,
    "parameter_pack_expansion": lambda node: ("expansion", _field(node, "pattern")),
}


def expression(node: Node | None) -> Syntax:
    lower = node and _EXPRESSIONS.get(node.type)
    return lower(node) if node and lower else UNREAD


def _block(nodes: list[Node], line: int) -> Syntax:
    return ("block", _with_else(tuple([each for node in nodes if (each := statement(node)) is not NOTHING])), line)


def _with_else(statements: tuple[Syntax, ...]) -> tuple[Syntax, ...]:
    """After `if (Run() == SUCCESS) { ...; return SUCCESS; }`, a plain `return` is the arm that reports a failure."""
    at = len(statements) - 2
    while at >= 0 and statements[at][0] == "do":
        at -= 1
    match statements[at] if at >= 0 and statements[-1][0] == "return" else None:
        case ("if", ("binary", "==", ("call", *_), _) as test, ("block", (*_, ("return", *_)), _) as then, other, line):
            if other is NOTHING:
                return (*statements[:at], ("if", test, then, ("block", statements[at + 1 :], line), line))
    return statements


def _part(node: Node, name: str) -> Syntax:
    return statement(node.child_by_field_name(name))


def _for(node: Node) -> Syntax:
    test, step = node.child_by_field_name("condition"), node.child_by_field_name("update")
    start = node.child_by_field_name("initializer")
    first = statement(start) if start is None or start.type == "declaration" else ("do", expression(start), 0)
    holds = expression(test) if test else ("constant", True)
    return ("for", first, holds, step and expression(step), _part(node, "body"), line_of(node))


def _do_while(node: Node) -> Syntax:
    body, holds = _part(node, "body"), _field(node, "condition")
    if holds[0] == "constant" and not holds[1]:
        return ("once", body, line_of(node))
    return ("for", ("once", body, 0), holds, None, body, line_of(node))


def _switch(node: Node) -> Syntax:
    cases = []
    for case in node.children[-1].named_children:
        value = case.child_by_field_name("value")
        cases.append((value and expression(value), _block(case.named_children[bool(value) :], line_of(case))))
    return ("switch", _field(node, "condition"), tuple(cases), line_of(node))


def _expression_statement(node: Node) -> Syntax:
    lowered = expression(node.named_child(0)) if node.named_child_count else ("constant", 0)
    if lowered is UNREAD:
        return ("unread", line_of(node))
    return NOTHING if lowered[0] == "constant" else ("do", lowered, line_of(node))


def _if(node: Node) -> Syntax:
    arms, clause = (_part(node, "consequence"), _part(node, "alternative")), node.child_by_field_name("condition")
    if clause and not clause.has_error and (start := clause.child_by_field_name("initializer")):  # `if (start; test)`
        return ("block", (statement(start.named_child(0)), ("if", _field(clause, "value"), *arms, line_of(node))), 0)
    return ("if", expression(clause), *arms, line_of(node))


_STATEMENTS: dict[str, Callable[[Node], Syntax]] = {
    "compound_statement": lambda node: _block(node.named_children, line_of(node)),
    "else_clause": lambda node: statement(node.named_child(0)),
    "try_statement": lambda node: _part(node, "body"),
    "expression_statement": _expression_statement,
    "if_statement": _if,
    "for_statement": _for,
    "do_statement": _do_while,
    "switch_statement": _switch,
    "while_statement": lambda node: (
        ("for", NOTHING, _field(node, "condition"), None, _part(node, "body"), line_of(node))
    ),
    "for_range_loop": lambda node: (
        "each",
        variable(node, node.child_by_field_name("declarator")),
        _field(node, "right"),
        _part(node, "body"),
        line_of(node),
    ),
    "declaration": lambda node: (
        "declare",
        tuple([variable(node, declarator) for declarator in node.children_by_field_name("declarator")]),
        line_of(node),
    ),
    "return_statement": lambda node: ("return", (*_each(node), ("constant", None))[0], line_of(node)),
    "break_statement": lambda node: ("jump", "break", line_of(node)),
    "continue_statement": lambda node: ("jump", "continue", line_of(node)),
    **dict.fromkeys(
        ("using_declaration", "alias_declaration", "type_definition", "static_assert_declaration", "struct_specifier"),
        lambda node: NOTHING,
    ),
}


def statement(node: Node | None) -> Syntax:
    """The last member of a statement is its line."""
    if node is None:
        return NOTHING
    lower = _STATEMENTS.get(node.type)
    if lower is None or (node.has_error and node.type in ("expression_statement", "declaration", "return_statement")):
        return ("unread", line_of(node))
    if node.has_error and node.type != "compound_statement" and any(child.is_error for child in node.children):
        return ("unread", line_of(node))
    return lower(node)


@lru_cache(maxsize=1 << 10)
def expression_in(code: str) -> Syntax:
    lowered = statement(parse(f"return {code};").named_child(0))
    return lowered[1] if lowered[0] == "return" else UNREAD
